package strictjson

import (
	"strconv"
	"strings"
	"unicode/utf16"
)

func (p *parser) literal(word string) *Error {
	if !strings.HasPrefix(p.src[p.pos:], word) {
		return p.fail("expected a JSON value")
	}
	p.pos += len(word)
	p.add(p.pos-len(word), 1)
	return nil
}

func (p *parser) number() *Error {
	start := p.pos
	p.accept('-', '-')
	if !p.accept('0', '0') && p.digits() == 0 {
		return p.fail("expected a JSON value")
	}
	if p.accept('.', '.') && p.digits() == 0 {
		return p.fail("expected a digit")
	}
	if p.accept('e', 'E') {
		p.accept('+', '-')
		switch n := p.digits(); {
		case n == 0:
			return p.fail("expected a digit")
		case n > p.limits.ExponentDigits:
			return p.exceed("an exponent with more digits", p.limits.ExponentDigits, "limits.exponentDigits")
		}
	}
	if p.pos-start > p.limits.NumberLength {
		return p.exceed("a number with more characters", p.limits.NumberLength, "limits.numberLength")
	}
	p.add(start, 1)
	return nil
}

func (p *parser) accept(a, b byte) bool {
	if p.pos < len(p.src) && (p.src[p.pos] == a || p.src[p.pos] == b) {
		p.pos++
		return true
	}
	return false
}

func (p *parser) digits() int {
	rest, n := p.src[p.pos:], 0
	for n < len(rest) && rest[n]-'0' <= 9 {
		n++
	}
	p.pos += n
	return n
}

func (p *parser) text() *Error {
	start, span := p.pos, int32(1)
	for p.pos = skipPlain(p.src, p.pos+1); !p.accept('"', '"'); p.pos = skipText(p.src, p.pos) {
		if !p.accept('\\', '\\') {
			return p.fail("unescaped control character in a string")
		}
		if err := p.escape(); err != nil {
			return err
		}
		span = escapedString
	}
	p.add(start, span)
	return nil
}

// escape reads what follows a backslash.
func (p *parser) escape() *Error {
	if p.pos < len(p.src) {
		switch p.src[p.pos] {
		case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
			p.pos++
			return nil
		}
	}
	first, ok := p.codeUnit()
	if !ok {
		return p.fail("invalid escape in a string")
	}
	if !utf16.IsSurrogate(first) {
		p.escapesLetters = p.escapesLetters || first >= '_' && first <= 'z'
		return nil
	}
	if p.accept('\\', '\\') {
		if second, ok := p.codeUnit(); ok && utf16.DecodeRune(first, second) > 0xFFFF {
			return nil
		}
	}
	return p.fail(causeUnpaired)
}

func (p *parser) codeUnit() (rune, bool) {
	if p.pos+5 > len(p.src) || p.src[p.pos] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(p.src[p.pos+1:p.pos+5], 16, 16)
	if err != nil {
		return 0, false
	}
	p.pos += 5
	return rune(unit), true
}
