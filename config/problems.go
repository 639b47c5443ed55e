package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Pos is a place in a config file.
type Pos struct {
	File string
	Line int
	keys map[string]int
	// borrowed holds the places of keys that come from another mapping.
	borrowed map[string]Pos
}

// At returns the place of a key in the mapping at p, or p if the key was omitted.
func (p Pos) At(key string) Pos {
	if elsewhere, ok := p.borrowed[key]; ok {
		return elsewhere
	}
	return Pos{File: p.File, Line: cmp.Or(p.keys[key], p.Line)}
}

func (p Pos) has(key string) bool { return p.keys[key] != 0 || p.borrowed[key].Line != 0 }

func (p *Pos) borrow(key string, at Pos) {
	// Copies of a Pos share the map.
	borrowed := map[string]Pos{key: at}
	maps.Copy(borrowed, p.borrowed)
	p.borrowed = borrowed
}

// Where returns the place as file:line.
func (p Pos) Where() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Errorf returns a [Problems] with one problem at p.
func (p Pos) Errorf(format string, args ...any) error {
	var problems Problems
	problems.add(p, "", format, args...)
	return problems
}

func (p *Pos) locate(at Pos) { *p = at }

// Problem is one fault in a config.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// Problems is the error for a config that cannot be used.
type Problems []Problem

func (ps *Problems) add(at Pos, hint, format string, args ...any) {
	*ps = append(*ps, Problem{File: at.File, Line: at.Line, Message: fmt.Sprintf(format, args...), Hint: hint})
}

// err returns nil for no problems. It orders them by place, and drops the repeats that aliases cause.
func (ps Problems) err() error {
	if len(ps) == 0 {
		return nil
	}
	slices.SortFunc(ps, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(ps)
}

func (ps Problems) Error() string {
	var lines []string
	for _, p := range ps {
		lines = append(lines, Pos{File: p.File, Line: p.Line}.Where()+": "+p.Message)
		if p.Hint != "" {
			lines = append(lines, "hint: "+p.Hint)
		}
	}
	return strings.Join(lines, "\n")
}

// Suggest names the known word nearest to got, or all of them if none is near.
func Suggest(got string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	distance := func(word string) int {
		return levenshtein.ComputeDistance(strings.ToLower(got), strings.ToLower(word))
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= max(2, len(nearest)/2) {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "expected one of " + strings.Join(known, ", ")
}
