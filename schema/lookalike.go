package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"toolpin/internal/printable"
	"toolpin/internal/strictjson"
)

// LookAlikeError reports a key that the schema does not declare, but that a
// decoder that ignores case would take for a property that it does declare.
type LookAlikeError struct {
	// Path locates the object. Key and Declared are cut short if they are long.
	Path, Key, Declared string
}

func (e *LookAlikeError) Error() string {
	return fmt.Sprintf("%s: property %q differs only by case from %q; use that exact name", e.Path, e.Key, e.Declared)
}

// under restates e, which was found in the member or item at child, for the value that holds it.
func (e *LookAlikeError) under(child *path) *LookAlikeError {
	e.Path = printable.Clip(child.String()+strings.TrimPrefix(e.Path, rootPath), maxPath)
	return e
}

// findLookAlike searches v under the subschemas x.applicable[from:], and pops them.
// It follows every branch, taken or not, since the server may read v by any of them.
func (x *validator) findLookAlike(from int, v strictjson.Value) (found *LookAlikeError) {
	switch {
	case len(x.applicable) == from:
	case v.Kind() == strictjson.Object:
		found = x.findInObject(x.withInPlace(from), v)
	case v.Kind() == strictjson.Array:
		found = x.findInArray(x.withInPlace(from), v)
	}
	x.applicable = x.applicable[:from]
	return found
}

// withInPlace returns the set of x.applicable[from:] and their in-place subschemas, which it leaves on the stack.
func (x *validator) withInPlace(from int) []*node {
	given, start := x.applicable[from:], len(x.applicable)
	if len(given) == 1 && len(given[0].inPlace) == 0 {
		return given
	}
	x.join(given)
	for i := start; i < len(x.applicable); i++ {
		x.join(x.applicable[i].inPlace)
	}
	for _, n := range x.applicable[start:] {
		delete(x.joined, n)
	}
	return x.applicable[start:]
}

// join adds nodes to the newest set. A metaschema's keywords are not the server's properties, so it stays out.
func (x *validator) join(nodes []*node) {
	x.spend(len(nodes) / 4)
	for _, n := range nodes {
		mayDeclare := len(n.rules) > 0 && !n.inMetaschema
		if mayDeclare && !x.joined[n] {
			x.joined[n] = true
			x.applicable = append(x.applicable, n)
		}
	}
}

func (x *validator) findInObject(set []*node, v strictjson.Value) *LookAlikeError {
	for key, member := range v.Members() {
		x.spend(len(set) * (1 + len(key)/bytesPerValue) / 4)
		declared := slices.ContainsFunc(set, func(n *node) bool { return n.object.declares(key) })
		if !declared {
			if found := x.lookAlikeOf(set, key); found != nil {
				return found
			}
		}
		if !isContainer(member) {
			continue
		}
		from := len(x.applicable)
		for _, n := range set {
			before := len(x.applicable)
			x.applicable = n.object.appendFor(x.applicable, &x.budget, key)
			if len(x.applicable) == before {
				x.applicable = appendPresent(x.applicable, n.object.unevaluated)
			}
		}
		if found := x.findLookAlike(from, member); found != nil {
			return found.under(x.memberPath(key, declared))
		}
	}
	return nil
}

// lookAlikeOf takes a key that the set does not declare, and picks the first name that it could be taken for.
func (x *validator) lookAlikeOf(set []*node, key string) *LookAlikeError {
	var names []string
	folded := strictjson.Fold(key)
	for _, n := range set {
		if name, confusable := n.object.folded.find(folded); confusable {
			names = append(names, name)
		}
	}
	if names == nil {
		return nil
	}
	if x.masked {
		key = "*"
	}
	return &LookAlikeError{Path: rootPath, Key: printable.Clip(key, maxName), Declared: printable.Clip(slices.Min(names), maxName)}
}

func (x *validator) findInArray(set []*node, v strictjson.Value) *LookAlikeError {
	for index, item := range v.Numbered() {
		if !isContainer(item) {
			continue
		}
		x.spend(len(set) / 4)
		from := len(x.applicable)
		for _, n := range set {
			x.applicable = appendPresent(x.applicable, cmp.Or(n.array.at(index), n.array.unevaluated))
			x.applicable = appendPresent(x.applicable, n.array.contains)
		}
		if found := x.findLookAlike(from, item); found != nil {
			return found.under(itemPath(index))
		}
	}
	return nil
}
