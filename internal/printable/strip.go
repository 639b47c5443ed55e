package printable

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	zeroWidthSpace    = '\u200b'
	nonJoiner         = '\u200c'
	joiner            = '\u200d'
	leftToRightMark   = '\u200e'
	rightToLeftMark   = '\u200f'
	arabicLetterMark  = '\u061c'
	textStyle         = '\ufe0e'
	emojiStyle        = '\ufe0f'
	keycap            = '\u20e3'
	blackFlag         = '\U0001f3f4'
	tagOffset, tagEnd = 0xe0000, "\U000e007f"
)

// flagTags are the only tag sequences that Unicode recommends: England, Scotland and Wales.
var flagTags = []string{AsTags("gbeng"), AsTags("gbsct"), AsTags("gbwls")}

// AsTags spells ASCII text in tag characters, as a flag does.
func AsTags(code string) string {
	return strings.Map(func(r rune) rune { return r + tagOffset }, code) + tagEnd
}

// FromTag returns the ASCII character that r stands for, if r is a tag.
func FromTag(r rune) (ascii rune, isTag bool) {
	return r - tagOffset, r >= tagOffset && r < tagOffset+utf8.RuneSelf
}

// Strip removes what a model reads but a person does not see. It keeps the
// invisible characters that emoji and scripts need, singly and where they have an effect.
func Strip(text string) string {
	var out strings.Builder
	kept := 0
	for at, r := range unneeded(text) {
		out.WriteString(text[kept:at])
		if isLineBreak(r) {
			out.WriteByte('\n')
		}
		kept = at + utf8.RuneLen(r)
	}
	if kept == 0 {
		return text
	}
	return out.String() + text[kept:]
}

// Concealed yields the offset of each character that gives cause for suspicion. That is
// what [Strip] removes, but for single direction marks in right-to-left text, which
// writers also put beside punctuation and digits. Then come the carriage returns after which a terminal writes over the line.
func Concealed(text string) iter.Seq2[int, rune] {
	return func(yield func(int, rune) bool) {
		var rightToLeft, known bool
		for at, r := range unneeded(text) {
			if !known {
				rightToLeft, known = strings.ContainsFunc(text, isRightToLeft), true
			}
			previous, _ := utf8.DecodeLastRuneInString(text[:at])
			ordinary := isLineBreak(r) || rightToLeft && isDirectionMark(r) && !isHidden(previous)
			if !ordinary && !yield(at, r) {
				return
			}
		}
		for at := 1; at < len(text); at++ {
			overwrites := text[at-1] == '\r' && text[at] != '\r' && text[at] != '\n'
			if overwrites && !yield(at-1, '\r') {
				return
			}
		}
	}
}

// unneeded yields the hidden characters that no emoji or script needs, with their offsets.
func unneeded(text string) iter.Seq2[int, rune] {
	return func(yield func(int, rune) bool) {
		var previous rune
		flagEnd := 0
		for at, r := range text {
			if at < flagEnd || !isHidden(r) {
				previous = r
				continue
			}
			switch flag := flagTag(previous, text[at:]); {
			case flag != "":
				flagEnd, previous = at+len(flag), r
			case isNeeded(previous, r, text[at+utf8.RuneLen(r):]):
				previous = r
			case !yield(at, r):
				return
			case isLineBreak(r):
				previous = '\n'
			}
		}
	}
}

func isLineBreak(r rune) bool {
	return r == '\u2028' || r == '\u2029' || r == '\u0085' || r == '\f' || r == '\v'
}

func isDirectionMark(r rune) bool {
	return r == leftToRightMark || r == rightToLeftMark || r == arabicLetterMark
}

func isHidden(r rune) bool {
	return Hidden(r) && r != '\n' && r != '\r' && r != '\t' && !isPictograph(r) && !unicode.Is(unicode.Prepended_Concatenation_Mark, r)
}

func flagTag(previous rune, text string) string {
	if previous == blackFlag {
		for _, tags := range flagTags {
			if strings.HasPrefix(text, tags) {
				return tags
			}
		}
	}
	return ""
}

// isPictograph includes the code points that are reserved for future emoji.
func isPictograph(r rune) bool { return r >= 0x1f000 && r <= 0x1faff }

func isEmoji(r rune) bool {
	return isPictograph(r) || r >= utf8.RuneSelf && unicode.IsSymbol(r) || strings.ContainsRune("‼⁉ℹ〰〽", r)
}

func isNeeded(previous, r rune, rest string) bool {
	next, _ := utf8.DecodeRuneInString(rest)
	switch r {
	case emojiStyle, textStyle:
		return isEmoji(previous) || next == keycap && strings.ContainsRune("#*0123456789", previous)
	case joiner:
		return (isEmoji(previous) || previous == emojiStyle) && isEmoji(next) || isShaped(previous)
	case nonJoiner:
		return isShaped(previous)
	case zeroWidthSpace:
		return unicode.In(previous, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan)
	case leftToRightMark, rightToLeftMark, arabicLetterMark:
		return !isHidden(previous) && (isRightToLeft(previous) || isRightToLeft(next))
	default:
		selects := unicode.Is(unicode.Variation_Selector, r) || r == '\u180e'
		return selects && unicode.IsLetter(previous) && unicode.In(previous, unicode.Han, unicode.Mongolian, unicode.Myanmar)
	}
}

// isShaped reports whether r is in a script whose letters join, such as Arabic or Devanagari.
func isShaped(r rune) bool {
	return unicode.In(r, unicode.L, unicode.M) && (r >= 0x0600 && r <= 0x109f || r >= 0x1780 && r <= 0x18af) && !isHidden(r)
}

func isRightToLeft(r rune) bool {
	return !isHidden(r) && unicode.In(r, unicode.Arabic, unicode.Hebrew, unicode.Syriac, unicode.Thaana, unicode.Nko)
}
