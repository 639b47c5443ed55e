package strictjson

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
)

// Java and .NET equate the Turkish forms of i with the Latin one; Unicode folding does not.
var turkishI = strings.NewReplacer("İ", "i", "ı", "i")

// Fold maps keys that a case-insensitive decoder could confuse to one string.
func Fold(key string) string {
	if IsASCII(key) {
		return strings.ToLower(key)
	}
	// cases.Fold swaps the two cases of Cherokee instead of joining them.
	return strings.ToLower(cases.Fold().String(turkishI.Replace(key)))
}

// LookAlike finds a key of the object v that differs only by case from one of
// names, which are ASCII. A decoder that ignores case would take it for that name.
func (v Value) LookAlike(names ...string) (key, name string, found bool) {
	for key := range v.Members() {
		folded := key
		if !IsASCII(key) {
			folded = Fold(key)
		}
		for _, name := range names {
			if len(folded) == len(name) && key != name && strings.EqualFold(folded, name) {
				return key, name, true
			}
		}
	}
	return "", "", false
}

// IsASCII reports whether every byte of s is ASCII.
func IsASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
