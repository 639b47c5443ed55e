package strictjson

import (
	"math/bits"
	"strings"
)

// The scans here test eight bytes at a time. A mask has the high bit of each byte that it selects.
const (
	ones  = 0x0101010101010101
	highs = 0x80 * ones
	lows  = 0x7f * ones
)

func word(s string, i int) uint64 {
	b := s[i : i+8]
	return uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
		uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
}

// equal masks the bytes of w that are the ASCII character c.
func equal(w, c uint64) uint64 { return ^((w&lows ^ c*ones) + lows | w) & highs }

// controls masks the first control character of w, and possibly bytes after it.
func controls(w uint64) uint64 { return (w - ' '*ones) &^ w & highs }

// skipPlain returns the index of the first quote, backslash or control character from i on.
func skipPlain(s string, i int) int {
	for long := i + 64; i+8 <= len(s); {
		w := word(s, i)
		// Flipping bit 1 moves the quote to 0x20, next to the control characters.
		if hit := (((w ^ ones*2) - ones*0x21) | ((w ^ ones*'\\') - ones)) &^ w & highs; hit != 0 {
			return i + bits.TrailingZeros64(hit)/8
		}
		if i += 8; i == long {
			i = skipBlocks(s, i)
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

// skipBlocks skips whole blocks of plain text, with the vector search of IndexByte.
func skipBlocks(s string, i int) int {
	const size = 512
	for ; i+size <= len(s); i += size {
		block := s[i : i+size]
		if strings.IndexByte(block, '"') >= 0 || strings.IndexByte(block, '\\') >= 0 {
			break
		}
		for ; len(block) >= 32; block = block[32:] {
			if controls(word(block, 0))|controls(word(block, 8))|controls(word(block, 16))|controls(word(block, 24)) != 0 {
				return i
			}
		}
	}
	return i
}

// skipText is [skipPlain], but may also pass \" and \n, which crowd JSON or code
// inside a string. Neither i nor the result is in the middle of an escape.
func skipText(s string, i int) int {
	var carried uint64 // Masks the first byte if the word before it ends in a backslash.
	for quiet := 0; i+8 <= len(s) && quiet < 16; i += 8 {
		w := word(s, i)
		quotes, backslashes := equal(w, '"'), equal(w, '\\')
		escaped := backslashes<<8 | carried
		if stop := quotes&^escaped | escaped&^(quotes|equal(w, 'n')) | controls(w); stop != 0 {
			first := bits.TrailingZeros64(stop)
			return i + first/8 - int(escaped>>first&1)
		}
		carried, quiet = backslashes>>56, quiet+1
		if backslashes != 0 {
			quiet = 0
		}
	}
	if carried != 0 {
		return i - 1
	}
	return skipPlain(s, i)
}
