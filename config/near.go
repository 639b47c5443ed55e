package config

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// maxNearBytes keeps a server's long names from making the search slow.
const maxNearBytes = 128

// Words splits a name at its marks and where its case changes, and gives the words in lower case.
func Words(name string) []string {
	var spaced strings.Builder
	var last rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		last = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// Nearest returns the name that the pattern was most likely meant for, or "" if none is near.
func (g Glob) Nearest(names []string) (nearest string) {
	var best float64
	for _, name := range names {
		if likeness := g.Likeness(name); likeness >= 0.5 && likeness > best {
			nearest, best = name, likeness
		}
	}
	return nearest
}

// Likeness says from 0 to 1 how nearly a name fits the pattern, whatever their case, marks and order of words.
func (g Glob) Likeness(name string) float64 {
	if len(g) > maxNearBytes || len(name) > maxNearBytes {
		return 0
	}
	wanted, words := Words(string(g)), Words(name)
	if !g.IsWild() {
		return max(likeness(wanted, words), likeness(slices.Sorted(slices.Values(wanted)), slices.Sorted(slices.Values(words))), kinship(wanted, words))
	}
	// A star stands for the other words, and a part of a name is alike by chance more easily than the whole.
	var best float64
	for i := range words {
		best = max(best, likeness(wanted, words[i:min(i+len(wanted), len(words))]))
	}
	return best * best
}

func likeness(a, b []string) float64 {
	one, other := strings.Join(a, ""), strings.Join(b, "")
	longer := max(len([]rune(one)), len([]rune(other)))
	if longer == 0 {
		return 0
	}
	return 1 - float64(levenshtein.ComputeDistance(one, other))/float64(longer)
}

// kinship is how much of their words two names share, if one starts with all of the other's, and else 0.
func kinship(a, b []string) float64 {
	shared := min(len(a), len(b))
	if shared == 0 || !slices.Equal(a[:shared], b[:shared]) {
		return 0
	}
	return float64(2*shared) / float64(len(a)+len(b))
}
