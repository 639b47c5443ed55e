package vary

import (
	"maps"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A load measures text that a server chooses. What a pattern spells out itself, and numbers, have no letters or words.
type load struct{ letters, words, values int }

var (
	// textLoad is what may be new in all the texts of one definition, and so in one match.
	textLoad = load{letters: 40, words: 3, values: maxMatches}
	// enumLoad is what may be new in all its enums.
	enumLoad = load{letters: 400, words: 32, values: 1000}
)

// maxMatches is how many of a pattern's matches count in one text. Any after those are fixed.
const maxMatches = 32

// wordScripts write words with no spaces between them, so each of their characters counts as one.
var wordScripts = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}

func (m match) load() load {
	words := len(strings.Fields(m.text))
	for _, r := range m.text {
		if unicode.In(r, wordScripts...) {
			words++
		}
	}
	return load{letters: min(utf8.RuneCountInString(m.text), m.rule.most.letters), words: min(words, m.rule.most.words), values: 1}
}

// An allowance keeps many short matches from adding up to a sentence. The same text in several places counts once.
type allowance struct {
	left  load
	taken map[string]bool
}

// take takes all of the matches, or none.
func (a *allowance) take(matches []match) bool {
	left, taken := a.left, map[string]bool{}
	for _, m := range matches {
		if !a.taken[m.text] && !taken[m.text] {
			l := m.load()
			left, taken[m.text] = load{left.letters - l.letters, left.words - l.words, left.values - l.values}, true
		}
	}
	if min(left.letters, left.words, left.values) < 0 {
		return false
	}
	maps.Copy(taken, a.taken)
	a.left, a.taken = left, taken
	return true
}
