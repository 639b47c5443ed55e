package schema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"toolpin/internal/strictjson"
)

// linkInPlace links the keywords that apply further subschemas to the same value.
func (l *linker) linkInPlace(n *node, s *jsonschema.Schema) {
	link := func(subschema *jsonschema.Schema) *node {
		next := l.link(subschema)
		n.inPlace = appendPresent(n.inPlace, next)
		return next
	}
	for _, name := range slices.Sorted(maps.Keys(s.Dependencies)) {
		dependent, _ := s.Dependencies[name].(*jsonschema.Schema)
		n.addDependent(name, link(dependent))
	}
	for _, name := range slices.Sorted(maps.Keys(s.DependentSchemas)) {
		n.addDependent(name, link(s.DependentSchemas[name]))
	}
	l.linkReference(n, link(s.Ref), "")
	l.linkReference(n, link(s.RecursiveRef), recursiveAnchorOf(s.RecursiveRef))
	l.linkReference(n, link(s.DynamicRef), l.anchorOfDynamicRef(s))
	if s.Not != nil {
		not := link(s.Not)
		n.add(anyKind, func(e evaluation) *report {
			return reportUnless(e.alsoAgainst(not) != nil, `matches what the schema rules out with "not"`)
		})
	}
	for _, part := range linkEach(s.AllOf, link) {
		n.add(anyKind, func(e evaluation) *report { return e.alsoAgainst(part) })
	}
	anyOf, oneOf := linkEach(s.AnyOf, link), linkEach(s.OneOf, link)
	if len(anyOf) > 0 {
		n.add(anyKind, func(e evaluation) *report {
			if n.bareTypes.has(e.value) {
				return nil
			}
			return e.checkAlternatives(anyOf, false)
		})
	}
	if len(oneOf) > 0 {
		n.add(anyKind, func(e evaluation) *report { return e.checkAlternatives(oneOf, true) })
	}
	if s.If != nil {
		condition, then, otherwise := link(s.If), link(s.Then), link(s.Else)
		n.add(anyKind, func(e evaluation) *report {
			if e.alsoAgainst(condition) == nil {
				return e.alsoAgainst(then)
			}
			return e.alsoAgainst(otherwise)
		})
	}
	onlyAnyOf := len(n.inPlace) == len(anyOf)
	for _, alternative := range anyOf {
		if onlyAnyOf && alternative.isTypeOnly() {
			n.bareTypes |= alternative.types &^ (typeObject | typeArray)
		}
	}
}

func (n *node) addDependent(name string, dependent *node) {
	if dependent == nil {
		return
	}
	n.add(strictjson.Object, func(e evaluation) *report {
		if !e.value.Get(name).Exists() {
			return nil
		}
		return e.alsoAgainst(dependent)
	})
}

func appendPresent(nodes []*node, n *node) []*node {
	if n == nil {
		return nodes
	}
	return append(nodes, n)
}

// alsoAgainst evaluates the same value against n, which may be nil. What n evaluated counts only if the value passes.
func (e evaluation) alsoAgainst(n *node) *report {
	if n == nil {
		return nil
	}
	if e.evaluated == nil {
		return e.against(n)
	}
	inner := evaluation{e.validator, e.value, map[strictjson.Value]bool{}}
	found := inner.against(n)
	if found == nil {
		maps.Copy(e.evaluated, inner.evaluated)
	}
	return found
}

// checkAlternatives goes on after a match, so that their order decides neither what is evaluated nor whether a limit is met.
func (e evaluation) checkAlternatives(alternatives []*node, exactlyOne bool) *report {
	var failures []*report
	matched := -1
	for i, n := range alternatives {
		switch found := e.alsoAgainst(n); {
		case found != nil:
			failures = append(failures, found)
		case matched >= 0 && exactlyOne:
			return reportOf(fmt.Sprintf("expected exactly one alternative to match, but it is valid against schemas at indexes %d and %d", matched, i))
		default:
			matched = i
		}
	}
	if matched >= 0 {
		return nil
	}
	return e.explainAlternatives(failures)
}

const maxAlternatives = 4

// explainAlternatives speaks of the alternatives that the caller most likely meant:
// those of the right type and, among them, those whose tag matches.
func (e evaluation) explainAlternatives(failures []*report) *report {
	var wanted typeSet
	for _, r := range failures {
		wanted |= r.wanted
	}
	likely := slices.DeleteFunc(failures, func(r *report) bool { return r.wanted != 0 })
	if slices.ContainsFunc(likely, func(r *report) bool { return !r.offTag }) {
		likely = slices.DeleteFunc(likely, func(r *report) bool { return r.offTag })
	}
	switch len(likely) {
	case 0:
		return wanted.mismatch(e.value)
	case 1:
		return likely[0]
	}
	slices.SortStableFunc(likely, func(a, b *report) int { return cmp.Compare(len(a.findings)+a.more, len(b.findings)+b.more) })
	text := "no alternative matches:"
	for i, r := range likely[:min(len(likely), maxAlternatives)] {
		text += fmt.Sprintf(" (%d) %s", i+1, r.summary())
	}
	if extra := len(likely) - maxAlternatives; extra > 0 {
		text += fmt.Sprintf(" (and %d more)", extra)
	}
	e.spend(len(text) / 16)
	return reportOf(text)
}
