package config

import (
	"slices"
	"strings"
)

// Glob is a pattern in which * stands for any run of characters, slashes too.
// Everything else is literal, and case counts.
type Glob string

// Match reports whether the whole of name fits the pattern.
func (g Glob) Match(name string) bool {
	prefix, rest, wild := strings.Cut(string(g), "*")
	if !wild {
		return name == prefix
	}
	name, ok := strings.CutPrefix(name, prefix)
	for ok {
		var part string
		part, rest, wild = strings.Cut(rest, "*")
		if !wild {
			return strings.HasSuffix(name, part)
		}
		_, name, ok = strings.Cut(name, part)
	}
	return false
}

// Globs is a list of patterns. It is nil only if its key was omitted.
type Globs []Glob

// Match reports whether name fits any of the patterns.
func (gs Globs) Match(name string) bool {
	return slices.ContainsFunc(gs, func(g Glob) bool { return g.Match(name) })
}
