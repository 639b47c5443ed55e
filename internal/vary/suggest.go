package vary

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"toolpin/internal/strictjson"
)

// Entry is a `varies` entry as the config spells it.
type Entry struct {
	Path    string `json:"path"`
	Pattern string `json:"pattern"`
}

// String returns the entry as YAML, on one line.
func (e Entry) String() string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
	path := e.Path
	if strings.Contains(path, "[") {
		path = quote(path)
	}
	return fmt.Sprintf("{path: %s, pattern: %s}", path, quote(e.Pattern))
}

const (
	// maxPlaces is how many places may differ between definitions for a suggestion to be worked out.
	maxPlaces = 8
	// maxValues bounds the work of looking for them.
	maxValues = 5000
)

// commonPatterns are tried in order, before one is made from the texts.
var commonPatterns = []string{
	`\d{4}-\d\d-\d\d`,
	`\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?`,
	`\d\d?:\d\d(:\d\d)?`,
	`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
}

// Suggest returns entries for the places where the others differ from a definition, and their
// rules. It leaves out a place that no pattern fits, so the caller must see whether the rules are enough.
func Suggest(definition strictjson.Value, others []strictjson.Value) (entries []Entry, rules Rules) {
	if definition.Nodes() > maxValues {
		return nil, nil
	}
	places := differingPlaces("", definition, others)
	if len(places) > maxPlaces {
		return nil, nil
	}
	for _, path := range places {
		values := []strictjson.Value{path.find(definition)}
		for _, other := range others {
			values = append(values, path.find(other))
		}
		for _, pattern := range patternsFor(path, values) {
			if r, err := Compile(path, pattern); err == nil && r.explains(definition, others) {
				entries, rules = append(entries, Entry{path.text, pattern}), append(rules, r)
				break
			}
		}
	}
	return entries, rules
}

// explains reports whether the rule lets each of the others have the definition's value at its place.
func (r *Rule) explains(definition strictjson.Value, others []strictjson.Value) bool {
	return !slices.ContainsFunc(others, func(other strictjson.Value) bool {
		return r.path.find(Rules{r}.Carry(other, definition)).Raw() != r.path.find(definition).Raw()
	})
}

// differingPlaces returns the places under a path that may vary, and at which any of the others differs from v.
func differingPlaces(at string, v strictjson.Value, others []strictjson.Value) (places []Path) {
	if !slices.ContainsFunc(others, func(other strictjson.Value) bool { return other.Exists() && other.Raw() != v.Raw() }) {
		return nil
	}
	if path, err := ParsePath(at); err == nil && v.Kind() == path.kind() {
		return []Path{path}
	}
	descend := func(s step, inner strictjson.Value) {
		if len(places) > maxPlaces {
			return
		}
		theirs := make([]strictjson.Value, len(others))
		for i, other := range others {
			theirs[i] = s.find(other)
		}
		places = append(places, differingPlaces(s.spell(at), inner, theirs)...)
	}
	for key, member := range v.Members() {
		descend(step{key, noIndex}, member)
	}
	for i, element := range v.Numbered() {
		descend(step{index: i}, element)
	}
	return places
}

func patternsFor(path Path, values []strictjson.Value) []string {
	if path.isEnum() {
		return append(slices.Clone(commonPatterns), enumPattern(values))
	}
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = value.Text()
	}
	return append(slices.Clone(commonPatterns), spanPattern(texts))
}

// enumPattern fits the values that are not in every enum.
func enumPattern(enums []strictjson.Value) string {
	counts := map[string]int{}
	for _, enum := range enums {
		for value := range enum.Elements() {
			counts[value.Text()]++
		}
	}
	var changing []string
	for text, count := range counts {
		if count < len(enums) {
			changing = append(changing, text)
		}
	}
	if len(changing) == 0 {
		return ""
	}
	before, middles, after := trimCommon(changing)
	return regexp.QuoteMeta(before) + shapeOf(middles) + regexp.QuoteMeta(after)
}

// leadIn matches the last two words of a text.
var leadIn = regexp.MustCompile(`(?:\w{1,20}[ -/:-@]{1,3}){1,2}$`)

// spanPattern fits the one stretch in which the texts differ, with the words that lead to it.
func spanPattern(texts []string) string {
	before, middles, after := trimCommon(texts)
	start := regexp.QuoteMeta(leadIn.FindString(before))
	if before == "" {
		start = "^"
	}
	// What follows ends the match, which could otherwise run on into the next word.
	end := "$"
	if after != "" {
		next, _ := utf8.DecodeRuneInString(after)
		end = regexp.QuoteMeta(string(next))
	}
	return start + shapeOf(middles) + end
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// trimCommon takes off the whole words that all texts start and end with.
func trimCommon(texts []string) (before string, middles []string, after string) {
	shared := func(same func(text string) bool) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return !same(text) })
	}
	first, start, tail := texts[0], 0, 0
	for shared(func(text string) bool { return start < len(text) && text[start] == first[start] }) {
		start++
	}
	for shared(func(text string) bool {
		return start+tail < len(text) && text[len(text)-1-tail] == first[len(first)-1-tail]
	}) {
		tail++
	}
	// A character that is cut in half reads as an error.
	isCut := func(r rune) bool { return inWord(r) || r == utf8.RuneError }
	before, after = strings.TrimRightFunc(first[:start], isCut), strings.TrimLeftFunc(first[len(first)-tail:], isCut)
	for _, text := range texts {
		middles = append(middles, text[len(before):len(text)-len(after)])
	}
	return before, middles, after
}

// shapeOf returns a pattern for words like these, with room for longer ones.
func shapeOf(texts []string) string {
	all, words, class := strings.Join(texts, ""), 1, ""
	for _, text := range texts {
		words = max(words, len(strings.Fields(text)))
	}
	for _, set := range []string{"A-Z", "a-z", "0-9", "_", ".", ",", ":", "/", "@", "+", "-"} {
		if strings.ContainsFunc(all, func(r rune) bool { return rune(set[0]) <= r && r <= rune(set[len(set)-1]) }) {
			class += set
		}
	}
	longest := 20
	for word := range strings.FieldsSeq(strings.Join(texts, " ")) {
		longest = max(longest, len(word)+4)
	}
	word := fmt.Sprintf("[%s]{1,%d}", class, min(longest, textLoad.letters/words))
	if words == 1 {
		return word
	}
	return fmt.Sprintf("%s( %s){0,%d}", word, word, words-1)
}
