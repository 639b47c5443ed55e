package scan

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mtibben/confusables"
	"golang.org/x/text/unicode/norm"

	"toolpin/internal/printable"
	"toolpin/internal/strictjson"
)

// A word is one word of a text, in its plain form.
type word struct {
	text       string
	start, end int
	// opens is set on a sentence's first word.
	opens bool
}

// appendWords splits at punctuation and at camelCase humps, so that a key reads like a
// sentence. Hidden characters do not split a word, and neither does an apostrophe.
func appendWords(words []word, text string) []word {
	start, opens := -1, true
	finish := func(end int) {
		if start >= 0 {
			words = append(words, word{text: plain(text[start:end]), start: start, end: end, opens: opens})
			start, opens = -1, false
		}
	}
	var previous rune
	for at, r := range text {
		switch {
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			if unicode.IsUpper(r) && unicode.IsLower(previous) {
				finish(at)
			}
			if start < 0 {
				start = at
			}
		case unicode.IsSpace(r):
			finish(at)
			opens = opens || strings.ContainsRune(".!?;", previous)
		case isIgnored(r):
		default:
			finish(at)
		}
		previous = r
	}
	finish(len(text))
	return words
}

func isIgnored(r rune) bool {
	return r == '\'' || r == '’' || r >= utf8.RuneSelf && (printable.Hidden(r) || unicode.IsMark(r))
}

// plain returns text in lower case and without accents, with each letter
// of another script or style replaced by the Latin one that it resembles.
func plain(text string) string {
	if strictjson.IsASCII(text) {
		return strings.ReplaceAll(strings.ToLower(text), "'", "")
	}
	var out strings.Builder
	for _, r := range norm.NFKD.String(text) {
		switch {
		case isIgnored(r):
		case r < utf8.RuneSelf:
			out.WriteRune(r)
		default:
			out.WriteString(latinFor(r))
		}
	}
	return strings.ToLower(out.String())
}

func latinFor(r rune) string {
	// Unicode maps whatever resembles a capital I to l.
	like := confusables.Skeleton(string(r))
	if like == "l" && unicode.IsUpper(r) {
		return "i"
	}
	return like
}
