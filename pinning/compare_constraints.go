package pinning

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"toolpin/internal/strictjson"
)

// constraint words a change to a keyword whose direction can be told, and reports whether it did.
func (c *comparison) constraint(key string, p pair, at place) bool {
	var class Class
	var sentence string
	subject := at.subject()
	switch key {
	case "type":
		class, sentence = compareTypes(p, subject)
	case "enum":
		class, sentence = compareEnums(p, subject)
	case "additionalProperties":
		class, sentence = compareSwitch(p, "false", []string{"", "true", "{}"}, subject+" no longer accepts undeclared fields", subject+" now accepts undeclared fields")
	case "uniqueItems":
		class, sentence = compareSwitch(p, "true", []string{"", "false"}, subject+" must now have unique items", subject+" may now repeat items")
	default:
		class, sentence = compareBounds(key, p, subject)
	}
	if class != "" {
		c.add(p, at.class(class), "%s", sentence)
	}
	return class != ""
}

func compareSwitch(p pair, strict string, lax []string, on, off string) (Class, string) {
	switch {
	case p.after.Raw() == strict && slices.Contains(lax, p.before.Raw()):
		return Narrowed, on
	case p.before.Raw() == strict && slices.Contains(lax, p.after.Raw()):
		return Widened, off
	default:
		return "", ""
	}
}

var bounds = map[string]struct {
	words string
	// tighter is the direction in which the bound accepts less.
	tighter int
	counts  bool
}{
	"minimum": {"minimum", 1, false}, "exclusiveMinimum": {"exclusive minimum", 1, false},
	"maximum": {"maximum", -1, false}, "exclusiveMaximum": {"exclusive maximum", -1, false},
	"minLength": {"minimum length", 1, true}, "maxLength": {"maximum length", -1, true},
	"minItems": {"minimum number of items", 1, true}, "maxItems": {"maximum number of items", -1, true},
	"minProperties": {"minimum number of fields", 1, true}, "maxProperties": {"maximum number of fields", -1, true},
}

func compareBounds(key string, p pair, subject string) (Class, string) {
	bound, known := bounds[key]
	if !known || !p.either(strictjson.Number) {
		return "", ""
	}
	var values []*big.Rat
	for _, v := range []strictjson.Value{p.before, p.after} {
		value, ok := new(big.Rat).SetString(v.Raw())
		if v.Exists() && (!ok || bound.counts && (!value.IsInt() || value.Sign() < 0)) {
			return "", ""
		}
		values = append(values, value)
	}
	switch {
	case !p.before.Exists():
		return Narrowed, fmt.Sprintf("%s of %s set to %s", bound.words, subject, brief(p.after))
	case !p.after.Exists():
		return Widened, fmt.Sprintf("%s of %s removed (was %s)", bound.words, subject, brief(p.before))
	}
	direction, class, verb := values[1].Cmp(values[0]), Widened, "lowered"
	if direction == bound.tighter {
		class = Narrowed
	}
	if direction > 0 {
		verb = "raised"
	}
	return class, fmt.Sprintf("%s of %s %s from %s to %s", bound.words, subject, verb, brief(p.before), brief(p.after))
}

var allTypes = []string{"array", "boolean", "integer", "null", "number", "object", "string"}

// typesOf returns the types that a `type` allows and their wording, or nil if it is not valid.
func typesOf(v strictjson.Value) (types []string, words string) {
	if !v.Exists() {
		return allTypes, "any"
	}
	types = []string{v.Text()}
	if v.Len() > 0 && isStrings(v) {
		types = nil
		for element := range v.Elements() {
			types = append(types, element.Text())
		}
	}
	if !isSubset(types, allTypes) {
		return nil, ""
	}
	words = strings.Join(types, " or ")
	if slices.Contains(types, "number") {
		types = append(types, "integer")
	}
	return types, words
}

func isSubset(part, whole []string) bool {
	return !slices.ContainsFunc(part, func(s string) bool { return !slices.Contains(whole, s) })
}

func compareTypes(p pair, subject string) (Class, string) {
	before, was := typesOf(p.before)
	after, is := typesOf(p.after)
	sentence := fmt.Sprintf("type of %s changed from %s to %s", subject, was, is)
	switch {
	case before == nil || after == nil || was == is:
		return "", ""
	case isSubset(after, before):
		return Narrowed, sentence
	case isSubset(before, after):
		return Widened, sentence
	default:
		return Other, sentence
	}
}

// compareEnums never calls a new list narrowed, because its values are new text.
func compareEnums(p pair, subject string) (Class, string) {
	added, removed := p.added(), p.reversed().added()
	switch {
	case !p.either(strictjson.Array) || len(added)+len(removed) == 0 || p.after.Raw() == "[]":
		return "", ""
	case !p.before.Exists():
		return Other, fmt.Sprintf("%s is now limited to %s", subject, listed(added))
	case !p.after.Exists():
		return Widened, subject + " is no longer limited to a list of values"
	case len(removed) == 0:
		return Widened, fmt.Sprintf("%s now also accepts %s", subject, listed(added))
	case len(added) > 0:
		return Other, fmt.Sprintf("%s now accepts %s, and no longer %s", subject, listed(added), listed(removed))
	case len(setOf(p.before)) != p.before.Len() || len(setOf(p.after)) != p.after.Len():
		return "", ""
	default:
		return Narrowed, fmt.Sprintf("%s no longer accepts %s", subject, listed(removed))
	}
}

func listed(values []strictjson.Value) string {
	words := make([]string, len(values))
	for i, v := range values {
		words[i] = brief(v)
	}
	return some(words)
}
