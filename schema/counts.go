package schema

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"toolpin/internal/strictjson"
)

// addCounts adds the keywords that say how many characters, items or members a value has.
func (n *node) addCounts(s *jsonschema.Schema) {
	n.addCount(strictjson.String, s.MinLength, s.MaxLength, "length must be >= %d", "length must be <= %d")
	n.addCount(strictjson.Array, s.MinItems, s.MaxItems, "expected at least %d items", "expected at most %d items")
	n.addCount(strictjson.Object, s.MinProperties, s.MaxProperties, "expected at least %d properties", "expected at most %d properties")
}

// addCount takes -1 for an open end. Its messages give the limit alone: even a length stays unsaid.
func (n *node) addCount(kind strictjson.Kind, least, most int, tooFew, tooMany string) {
	if least < 0 && most < 0 {
		return
	}
	n.add(kind, func(e evaluation) (found *report) {
		count := countOf(e.value, least, most)
		if count < least {
			found = found.add(nil, fmt.Sprintf(tooFew, least))
		}
		if most >= 0 && count > most {
			found = found.add(nil, fmt.Sprintf(tooMany, most))
		}
		return found
	})
}

// countOf counts items, members or characters. It decodes no string whose written length shows that it is within the limits.
func countOf(v strictjson.Value, least, most int) int {
	if isContainer(v) {
		return v.Len()
	}
	const longestCharacter = len(`\ud83d\ude00`)
	written := len(v.Raw()) - len(`""`)
	if written/longestCharacter >= least && (most < 0 || written <= most) {
		return written
	}
	return utf8.RuneCountInString(v.Text())
}

// requirements names the members that an object must have.
type requirements struct {
	// always is sorted.
	always []string
	// dependent lists what each member needs beside it.
	dependent []entry[[]string]
	// steps is the price of looking for all those names.
	steps int
}

// linkRequirements returns the property names in `required` and in the dependency keywords.
func (l *linker) linkRequirements(n *node, s *jsonschema.Schema) []string {
	r := &requirements{always: slices.Sorted(slices.Values(s.Required))}
	for name, required := range s.DependentRequired {
		r.dependent = append(r.dependent, entry[[]string]{name, required})
	}
	for name, field := range s.Dependencies {
		required, _ := field.([]string)
		r.dependent = append(r.dependent, entry[[]string]{name, required})
	}
	names := slices.AppendSeq(slices.Clone(s.Required), maps.Keys(s.DependentSchemas))
	for _, d := range r.dependent {
		names = append(append(names, d.name), d.value...)
	}
	for _, name := range names {
		r.steps += 1 + len(name)/16
	}
	if len(names) > 0 {
		l.addBytesOf(names...)
		l.bytes += 32 + 24*cap(r.dependent)
		n.add(strictjson.Object, r.check)
	}
	return names
}

func (r *requirements) check(e evaluation) (found *report) {
	e.spend(r.steps)
	lacking := len(r.always)
	for key := range e.value.Members() {
		if inSorted(r.always, key) {
			lacking--
		}
		if lacking == 0 && len(r.dependent) == 0 {
			return nil
		}
	}
	present := map[string]bool{}
	for key := range e.value.Members() {
		present[key] = true
	}
	if lacking > 0 {
		found = reportOf("missing required " + oneLine("properties: "+strings.Join(quoteMissing(r.always, present), ", ")))
	}
	for _, d := range r.dependent {
		if present[d.name] {
			for _, name := range quoteMissing(d.value, present) {
				found = found.add(nil, oneLine("property "+name+" is required, if "+singleQuote(d.name)+" property exists"))
			}
		}
	}
	return found
}

func quoteMissing(required []string, present map[string]bool) (quoted []string) {
	for _, name := range required {
		if !present[name] {
			quoted = append(quoted, singleQuote(name))
		}
	}
	return quoted
}
