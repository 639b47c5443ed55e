package schema

import (
	"cmp"
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"toolpin/internal/strictjson"
)

// arrayKeywords holds the keywords that descend into an array.
type arrayKeywords struct {
	prefix                      []*node
	rest, contains, unevaluated *node
	minContains, maxContains    int
	containsEvaluates           bool
}

func (l *linker) linkArray(n *node, s *jsonschema.Schema) {
	a := arrayKeywords{
		prefix: linkEach(s.PrefixItems, l.link), rest: l.link(s.Items2020), contains: l.link(s.Contains), unevaluated: l.link(s.UnevaluatedItems),
		minContains: s.MinContains, maxContains: s.MaxContains, containsEvaluates: s.ContainsEval,
	}
	switch items := s.Items.(type) {
	case *jsonschema.Schema:
		a.rest = l.link(items)
	case []*jsonschema.Schema:
		a.prefix, a.rest = linkEach(items, l.link), l.linkAdditional(s.AdditionalItems)
	}
	n.array = anyArray
	if len(a.prefix) > 0 || cmp.Or(a.rest, a.contains, a.unevaluated) != nil {
		n.array = new(a)
		n.add(strictjson.Array, n.array.check)
		l.bytes += 48 + 8*len(a.prefix)
	}
	if s.UniqueItems {
		n.add(strictjson.Array, checkUnique)
	}
}

// at returns the subschema for an item, or nil.
func (a *arrayKeywords) at(index int) *node {
	if index < len(a.prefix) {
		return a.prefix[index]
	}
	return a.rest
}

func (a *arrayKeywords) check(e evaluation) (found *report) {
	for i, item := range e.value.Numbered() {
		n := a.at(i)
		if n == nil {
			break
		}
		if i >= len(a.prefix) && n.forbidsAll {
			found = found.add(nil, fmt.Sprintf("expected at most %d items", i))
			break
		}
		e.markEvaluated(item)
		if bad := e.apply(n, item); bad != nil {
			found = found.mergeBelow(itemPath(i), bad)
		}
	}
	if a.contains != nil {
		found = found.merge(a.checkContains(e))
	}
	return found
}

func (a *arrayKeywords) checkContains(e evaluation) (found *report) {
	matched, hint := 0, ""
	for i, item := range e.value.Numbered() {
		if bad := e.apply(a.contains, item); bad != nil {
			if hint == "" {
				hint = fmt.Sprintf(" (item %d: %s)", i, bad.summary())
			}
			continue
		}
		matched++
		if a.containsEvaluates {
			e.markEvaluated(item)
		}
	}
	if matched < a.minContains {
		found = found.add(nil, fmt.Sprintf(`expected at least %d of the items to match "contains"%s`, a.minContains, hint))
	}
	if a.maxContains >= 0 && matched > a.maxContains {
		found = found.add(nil, fmt.Sprintf(`expected at most %d of the items to match "contains"`, a.maxContains))
	}
	return found
}

func checkUnique(e evaluation) (found *report) {
	first := make(map[string]int, e.value.Len())
	for i, item := range e.value.Numbered() {
		key := e.canonical(item)
		if earlier, repeated := first[key]; repeated {
			return found.add(itemPath(i), fmt.Sprintf("expected unique items, but this equals item %d", earlier))
		}
		first[key] = i
	}
	return nil
}
