package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"toolpin/internal/printable"
)

const maxViolations = 10

// Violation is one way in which a value breaks its schema.
type Violation struct {
	// Path is a JSONPath such as $.files[0].name.
	Path string
	// Message says what was expected.
	Message string
}

// Violations lists the first violations by path, and counts the rest in More.
type Violations struct {
	List []Violation
	More int
}

// Error returns one line for each violation, written for a model to act on.
func (v *Violations) Error() string {
	lines := make([]string, len(v.List))
	for i, violation := range v.List {
		lines[i] = violation.Path + ": " + violation.Message
	}
	if v.More > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", v.More))
	}
	return strings.Join(lines, "\n")
}

// report holds a bounded number of findings about one value. A nil report is a pass.
type report struct {
	findings []finding
	more     int
	// wanted is set if the value has the wrong type.
	wanted typeSet
	// offChoice is set if the value misses an enum or a const, and offTag if one of its members does.
	offChoice, offTag bool
}

type finding struct {
	at      *path
	message string
}

func reportOf(message string) *report { return new(report).add(nil, message) }

func reportUnless(passes bool, message string) *report {
	if passes {
		return nil
	}
	return reportOf(message)
}

func (r *report) add(at *path, message string) *report {
	if r == nil {
		r = &report{}
	}
	r.findings = append(r.findings, finding{at, message})
	if len(r.findings) > 4*maxViolations {
		r.trim()
	}
	return r
}

// merge adds the findings of another report about the same value, and may return that report.
func (r *report) merge(other *report) *report {
	if r == nil || other == nil {
		return cmp.Or(r, other)
	}
	r.addAll(nil, other)
	r.offChoice, r.offTag = r.offChoice || other.offChoice, r.offTag || other.offTag
	r.wanted = cmp.Or(r.wanted, other.wanted)
	return r
}

// mergeBelow adds the findings about the member or item at child, and leaves their report as it is.
func (r *report) mergeBelow(child *path, other *report) *report {
	if other == nil {
		return r
	}
	r = r.addAll(child, other)
	r.offTag = r.offTag || other.offChoice
	return r
}

func (r *report) addAll(prefix *path, other *report) *report {
	for _, f := range other.findings {
		r = r.add(prefix.then(f.at), f.message)
	}
	r.more += other.more
	return r
}

// trim orders the findings and keeps the first, which are the same in whatever order they came.
func (r *report) trim() *report {
	if r == nil {
		return nil
	}
	order := func(a, b finding) int { return cmp.Or(comparePaths(a.at, b.at), strings.Compare(a.message, b.message)) }
	slices.SortFunc(r.findings, order)
	r.findings = slices.CompactFunc(r.findings, func(a, b finding) bool { return order(a, b) == 0 })
	if extra := len(r.findings) - maxViolations; extra > 0 {
		r.findings, r.more = r.findings[:maxViolations], r.more+extra
	}
	return r
}

// summary puts the first findings on one line, with paths from the value itself.
func (r *report) summary() string {
	var parts []string
	for _, f := range r.findings[:min(len(r.findings), 3)] {
		if f.at == nil {
			parts = append(parts, f.message)
		} else {
			parts = append(parts, strings.TrimPrefix(f.at.String(), rootPath)+": "+f.message)
		}
	}
	return printable.Clip(strings.Join(parts, " and "), maxPhrase)
}

func (r *report) violations() *Violations {
	v := &Violations{More: r.more}
	for _, f := range r.findings {
		v.List = append(v.List, Violation{Path: f.at.String(), Message: printable.Clip(f.message, maxMessage)})
	}
	return v
}
