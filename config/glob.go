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

// IsWild reports whether the pattern has a star, and so is more than a name.
func (g Glob) IsWild() bool { return strings.Contains(string(g), "*") }

// commonName returns a name that fits two wild patterns, if there is one. Only their two ends can keep them apart.
func (g Glob) commonName(other Glob) (name string, found bool) {
	a, b := strings.Split(string(g), "*"), strings.Split(string(other), "*")
	longer := func(one, other string) string {
		if len(one) < len(other) {
			return other
		}
		return one
	}
	name = longer(a[0], b[0]) + strings.Join(slices.Concat(a[1:len(a)-1], b[1:len(b)-1]), "") + longer(a[len(a)-1], b[len(b)-1])
	return name, g.Match(name) && other.Match(name)
}

// Globs is a list of patterns. It is nil only if its key was omitted.
type Globs []Glob

// Match reports whether name fits any of the patterns.
func (gs Globs) Match(name string) bool {
	return slices.ContainsFunc(gs, func(g Glob) bool { return g.Match(name) })
}
