// Package vary lets text in a tool's definition change by design, as far as a pattern allows and no further.
//
// No two definitions are compared loosely. [Rules.Carry] builds a definition from the approved
// one and the matches that may differ, and the caller requires what was listed to equal that.
package vary

import (
	"regexp"
	"slices"
	"strings"

	"toolpin/internal/strictjson"
)

// A Rule is one `varies` entry, compiled.
type Rule struct {
	path    Path
	pattern *regexp.Regexp
	// whole matches what the pattern matches from end to end, and ecma is that in JSON Schema's dialect.
	whole *regexp.Regexp
	ecma  string
	// most is the most text that one match can carry.
	most load
}

// Compile refuses a pattern that could carry a sentence at this path.
func Compile(path Path, pattern string) (*Rule, error) {
	tree, most, err := parsePattern(pattern)
	if err != nil {
		return nil, err
	}
	r := &Rule{path: path, most: most, ecma: "^(?:" + ecma(tree) + ")$"}
	if r.pattern, err = regexp.Compile(pattern); err != nil {
		return nil, err
	}
	if r.whole, err = regexp.Compile(`\A(?:` + tree.String() + `)\z`); err != nil {
		return nil, err
	}
	if !path.isEnum() && matchesProse(r.pattern) {
		return nil, errProse
	}
	return r, nil
}

// Rules are those of one tool. Where two matches overlap, the earlier rule's counts.
type Rules []*Rule

// byPlace yields the rules of each path together.
func (rules Rules) byPlace(yield func(Path, Rules) bool) {
	for i, r := range rules {
		elsewhere := func(other *Rule) bool { return !slices.Equal(other.path.steps, r.path.steps) }
		isFirst := len(slices.DeleteFunc(slices.Clone(rules[:i]), elsewhere)) == 0
		if isFirst && !yield(r.path, slices.DeleteFunc(slices.Clone(rules), elsewhere)) {
			return
		}
	}
}

// Carry returns the approved definition with the listed one's value at each place where the two
// differ only as the rules allow. It returns approved itself if there is no such place.
func (rules Rules) Carry(approved, listed strictjson.Value) strictjson.Value {
	var patch strictjson.Patch
	text, enums := allowance{left: textLoad}, allowance{left: enumLoad}
	for path, own := range rules.byPlace {
		before, after := path.find(approved), path.find(listed)
		if before.Kind() != path.kind() || after.Kind() != path.kind() || before.Raw() == after.Raw() {
			continue
		}
		differing, allowed := own.differingSpans, &text
		if path.isEnum() {
			differing, allowed = own.differingValues, &enums
		}
		if fresh, varies := differing(before, after); varies && allowed.take(fresh) {
			patch.Replace(before, after.Raw())
		}
	}
	return apply(&patch, approved)
}

// apply takes any definition that was once within the limits, as a lock file's canonical numbers may not be.
func apply(patch *strictjson.Patch, definition strictjson.Value) strictjson.Value {
	if patch.Empty() {
		return definition
	}
	text := patch.Apply(definition)
	changed, err := strictjson.Parse(text, strictjson.Limits{Depth: len(text), NumberLength: len(text), ExponentDigits: len(text)})
	if err != nil {
		panic("vary: a changed definition does not parse: " + err.Error())
	}
	return changed
}

// A match is text that a rule lets differ.
type match struct {
	rule *Rule
	text string
}

// split cuts a text into its matches, and the fixed parts before, between and after them.
func (rules Rules) split(text string) (fixed []string, matches []match) {
	type span struct {
		rule       *Rule
		start, end int
	}
	var spans []span
	for _, r := range rules {
		for _, at := range r.pattern.FindAllStringIndex(text, maxMatches) {
			if !slices.ContainsFunc(spans, func(s span) bool { return s.start < at[1] && at[0] < s.end }) {
				spans = append(spans, span{r, at[0], at[1]})
			}
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	from := 0
	for _, s := range spans {
		fixed, matches, from = append(fixed, text[from:s.start]), append(matches, match{s.rule, text[s.start:s.end]}), s.end
	}
	return append(fixed, text[from:]), matches
}

// differingSpans returns the matches that are new in a text, and whether nothing else is.
func (rules Rules) differingSpans(before, after strictjson.Value) (fresh []match, varies bool) {
	fixedBefore, old := rules.split(before.Text())
	fixedAfter, current := rules.split(after.Text())
	if !slices.Equal(fixedBefore, fixedAfter) {
		return nil, false
	}
	for i, m := range current {
		if m.rule != old[i].rule {
			return nil, false
		}
		if m.text != old[i].text {
			fresh = append(fresh, m)
		}
	}
	return fresh, true
}

// differingValues returns the values that are new in an enum, and whether those that match no rule are the same.
func (rules Rules) differingValues(before, after strictjson.Value) (fresh []match, varies bool) {
	rules = rules.inEnum(before)
	if len(rules) == 0 || after.Len() > before.Len()+enumLoad.values {
		return nil, false
	}
	fixedBefore, old := rules.partition(before)
	fixedAfter, current := rules.partition(after)
	known, listed := map[string]bool{}, map[string]bool{}
	for _, m := range old {
		known[m.text] = true
	}
	for _, m := range current {
		// Repeats would let a few values spell anything.
		if listed[m.text] {
			return nil, false
		}
		listed[m.text] = true
		if !known[m.text] {
			fresh = append(fresh, m)
		}
	}
	return fresh, slices.Equal(fixedBefore, fixedAfter)
}

// inEnum returns the rules that match one of an enum's values.
func (rules Rules) inEnum(enum strictjson.Value) Rules {
	return slices.DeleteFunc(slices.Clone(rules), func(r *Rule) bool {
		for value := range enum.Elements() {
			if r.matchesValue(value) {
				return false
			}
		}
		return true
	})
}

// matchesValue is false for all but strings, since no pattern matches empty text.
func (r *Rule) matchesValue(value strictjson.Value) bool { return r.whole.MatchString(value.Text()) }

// partition divides an enum into the values that match, and the others as sorted canonical JSON.
func (rules Rules) partition(enum strictjson.Value) (fixed []string, matches []match) {
	for value := range enum.Elements() {
		if i := slices.IndexFunc(rules, func(r *Rule) bool { return r.matchesValue(value) }); i >= 0 {
			matches = append(matches, match{rules[i], value.Text()})
		} else {
			fixed = append(fixed, string(strictjson.AppendCanonical(nil, value)))
		}
	}
	slices.Sort(fixed)
	return fixed, matches
}

// Widen returns the definition that calls are checked against. In it, a varying enum
// admits its fixed values and whatever its patterns match. It returns definition itself if it has no such enum.
func (rules Rules) Widen(definition strictjson.Value) strictjson.Value {
	for path, own := range rules.byPlace {
		if !path.isEnum() {
			continue
		}
		enum, schema := path.find(definition), path.parent().find(definition)
		if own = own.inEnum(enum); len(own) == 0 {
			continue
		}
		var choices, all []string
		for _, r := range own {
			choices = append(choices, `{"type":"string","pattern":`+strictjson.Quote(r.ecma)+`}`)
		}
		if fixed, _ := own.partition(enum); len(fixed) > 0 {
			choices = append(choices, `{"enum":[`+strings.Join(fixed, ",")+`]}`)
		}
		for other := range schema.Get("allOf").Elements() {
			all = append(all, other.Raw())
		}
		admits := choices[0]
		if len(choices) > 1 {
			admits = `{"anyOf":[` + strings.Join(choices, ",") + `]}`
		}
		var patch strictjson.Patch
		patch.Remove(enum)
		patch.Set(schema, "allOf", "["+strings.Join(append(all, admits), ",")+"]")
		definition = apply(&patch, definition)
	}
	return definition
}

// Idle returns the paths of the rules that match nothing in a definition, and so let nothing differ.
func (rules Rules) Idle(definition strictjson.Value) (paths []string) {
	for _, r := range rules {
		value := r.path.find(definition)
		matches := r.pattern.MatchString(value.Text())
		if r.path.isEnum() {
			matches = len(Rules{r}.inEnum(value)) > 0
		}
		if !matches {
			paths = append(paths, r.path.text)
		}
	}
	return paths
}
