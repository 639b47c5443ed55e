package schema

import (
	"slices"
	"strings"

	"toolpin/internal/strictjson"
)

// RelaxInput returns an input schema that also admits, within scope, any string
// that matches the pattern token, and gives those properties their siblings. A number
// admits one only under a name that numeric accepts. It returns "" if nothing changes.
func RelaxInput(doc strictjson.Value, token string, scope Scope, numeric func(name string) bool) string {
	r := newRelaxer(doc, token, numeric)
	r.visit(doc, scope, false)
	if countProperties(doc) > MaxSiblings {
		clear(r.siblings)
	}
	return r.result()
}

// RelaxInputWithoutSiblings is [RelaxInput] for a server that is sent no siblings.
func RelaxInputWithoutSiblings(doc strictjson.Value, token string, scope Scope, numeric func(name string) bool) string {
	r := newRelaxer(doc, token, numeric)
	r.visit(doc, scope, false)
	clear(r.siblings)
	return r.result()
}

// RelaxOutput returns an output schema that a valid result still fits once any of its strings,
// numbers and undeclared keys match the pattern token. It returns "" if nothing changes.
func RelaxOutput(doc strictjson.Value, token string) string {
	r := newRelaxer(doc, token, func(string) bool { return true })
	r.visit(doc, NewScope(nil), true)
	if !r.inexact {
		clear(r.siblings)
		return r.result()
	}
	// toolpin has validated the result, so a schema that says less loses nothing but documentation.
	kept := slices.DeleteFunc(doc.SortedMembers(), func(m strictjson.Member) bool {
		isAnnotation := m.Key == "$schema" || m.Key == "title" || m.Key == "description"
		survivesTokens := m.Key == "type" && !isNumeric(doc)
		return !isAnnotation && !survivesTokens
	})
	return string(strictjson.AppendObject(nil, kept, func(dst []byte, m strictjson.Member) []byte { return append(dst, m.Value.Raw()...) }))
}

// A relaxer edits subschemas where they lie, so references to them still hold.
type relaxer struct {
	*resolver
	// token is the pattern that a token matches.
	token       string
	numericName func(name string) bool
	visited     map[relaxVisit]bool
	// widened holds the subschemas that take a token, and whether they do so in place of a number.
	widened map[strictjson.Value]bool
	// loosened holds the subschemas whose oneOf becomes anyOf, since a token can fit several branches.
	loosened map[strictjson.Value]bool
	// siblings lists, for each `properties`, the names that get one.
	siblings map[strictjson.Value][]string
	// inexact says that a keyword could still refuse a value for the tokens in it.
	inexact bool
}

type relaxVisit struct {
	subschema        strictjson.Value
	rest             string
	covered, numeric bool
}

func newRelaxer(doc strictjson.Value, token string, numeric func(string) bool) *relaxer {
	return &relaxer{
		resolver: newResolver(doc), token: token, numericName: numeric,
		visited: map[relaxVisit]bool{}, widened: map[strictjson.Value]bool{}, loosened: map[strictjson.Value]bool{},
		siblings: map[strictjson.Value][]string{},
	}
}

// visit reports whether the value that v describes, or an item of it, may be a token.
func (r *relaxer) visit(v strictjson.Value, scope Scope, numeric bool) (takes bool) {
	outOfScope := !scope.covered && len(scope.rest) == 0
	if v.Kind() != strictjson.Object || outOfScope {
		return v.IsTrue() && scope.covered
	}
	key := relaxVisit{v, strings.Join(scope.rest, "\x00"), scope.covered, numeric}
	if takes, seen := r.visited[key]; seen {
		return takes
	}
	r.visited[key] = false
	hasInPlace := false
	for keyword, member := range v.Members() {
		for _, next := range r.appendInPlace(nil, keyword, member) {
			hasInPlace, r.inexact = true, r.inexact || !next.Exists()
			takes = r.visit(next, scope, numeric) || takes
		}
		takes = r.descend(v, keyword, member, scope, numeric) || takes
	}
	// A header's value must have one primitive type.
	forNumber := numeric && isNumeric(v) && !isHeader(v)
	untyped := !v.Get("type").IsSet() && !v.Get("properties").Exists() && (!hasInPlace || v.HasAny(textKeywords...))
	isText := hasType(v, "string")
	if scope.covered && (forNumber || untyped || isText) {
		r.widened[v] = r.widened[v] || forNumber && !isText
		takes = true
	}
	r.visited[key] = takes
	return takes
}

func (r *relaxer) descend(parent strictjson.Value, keyword string, v strictjson.Value, scope Scope, numeric bool) (takes bool) {
	switch keyword {
	case "properties":
		for name, property := range v.Members() {
			if !IsSibling(name) && r.visit(property, scope.Below(name), r.numericName(name)) {
				r.siblings[v] = append(r.siblings[v], name)
			}
		}
	case "patternProperties":
		r.inexact = true
		for _, property := range v.Members() {
			r.visitUnnamed(property, scope)
		}
	case "additionalProperties", "unevaluatedProperties":
		r.visitUnnamed(v, scope)
	case "propertyNames":
		r.inexact = r.inexact || v.Len() > 1 || !hasType(v, "string")
	case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains":
		takes = r.visit(v, scope, numeric)
		for item := range v.Elements() {
			takes = r.visit(item, scope, numeric) || takes
		}
	case "oneOf":
		r.loosened[parent] = r.loosened[parent] || v.Len() > 0
	case "not", "if", "maxContains", "$dynamicRef", "$recursiveRef":
		r.inexact = r.inexact || v.Raw() != "{}"
	case "$id":
		r.inexact = r.inexact || parent != r.root
	case "enum", "const":
		listsContainer := keyword == "const" && isContainer(v) || slices.ContainsFunc(slices.Collect(v.Elements()), isContainer)
		r.inexact = r.inexact || listsContainer || hasType(parent, "object") || hasType(parent, "array")
	}
	return takes
}

// visitUnnamed visits the subschema of members that `properties` does not list.
func (r *relaxer) visitUnnamed(v strictjson.Value, scope Scope) {
	if scope.covered {
		r.visit(v, scope, r.numericName(""))
	}
	for _, key := range scope.nextKeys() {
		r.visit(v, scope.Below(key), r.numericName(key))
	}
}

func countProperties(doc strictjson.Value) (n int) {
	eachMember(doc, func(_ strictjson.Value, key string, v strictjson.Value) {
		if key == "properties" {
			n += v.Len()
		}
	})
	return n
}
