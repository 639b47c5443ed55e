package main

import (
	"regexp"
	"slices"
	"strings"

	"toolpin/internal/admin"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
)

const (
	// A value that is longer than maxRun is broken into its members, down to maxBreaks levels.
	maxRun    = 4 * textWidth
	maxBreaks = 8
)

// showBriefly is [showChange] in fewer lines. It leaves out nothing that the new definition says.
func showBriefly(p *page, c admin.Change) {
	label := "  " + string(c.Class)
	c.Sentence = strings.Replace(c.Sentence, "new optional argument `", "new argument `", 1)
	before, after := structured(c.Before), structured(c.After)
	value := bare(before) + bare(after)
	switch {
	case c.Told || c.IsImage():
		showChange(p, c)
	case c.Class == pinning.Text:
		showProse(p, c)
	case c.Class == pinning.Whitespace || before.Exists() != (c.Before != "") || after.Exists() != (c.After != ""):
		showChange(p, c)
	case c.After == "" && removedArgument.MatchString(c.Sentence), namesEveryValue(c, before, after):
		showRow(p, label, c.Sentence)
	case (c.Before == "" || c.After == "") && len(value) <= maxRun:
		showRow(p, label, c.Sentence+": "+value)
	default:
		showRow(p, label, c.Sentence)
		showValue(p, "- ", "", before, 0)
		showValue(p, "+ ", "", after, 0)
	}
}

var removedArgument = regexp.MustCompile("^(required|optional) argument `.*` removed$")

// namesEveryValue reports whether the sentence on an enum has each value that it gains or loses.
func namesEveryValue(c admin.Change, before, after strictjson.Value) bool {
	if !strings.HasSuffix(c.Path, ".enum") || after.Kind() != strictjson.Array {
		return false
	}
	sides := map[string]int{}
	for v := range before.Elements() {
		sides[v.Raw()]--
	}
	for v := range after.Elements() {
		sides[v.Raw()]++
	}
	for value, side := range sides {
		if side != 0 && !strings.Contains(c.Sentence, " "+value) {
			return false
		}
	}
	return true
}

func showProse(p *page, c admin.Change) {
	const label, lastWords = "  " + string(pinning.Text), 3
	tail, extends := strings.CutPrefix(c.After, c.Before)
	switch text := c.Before + c.After; {
	case (c.Before == "" || c.After == "") && !strings.Contains(text, "\n"):
		showRow(p, label, c.Sentence+": "+quoted(text))
	case extends && strings.HasSuffix(c.Sentence, " at the end") && !strings.Contains(c.After, "\n"):
		words := strings.SplitAfter(c.Before, " ")
		if len(words) > lastWords {
			words = append([]string{"… "}, words[len(words)-lastWords:]...)
		}
		showRow(p, label, c.Sentence+": "+quoted(strings.Join(words, ""))+" + "+quoted(tail))
	case isRewritten(c):
		showRow(p, label, c.Sentence+" throughout; `pins diff SERVER NAME` has the old text too")
		for line := range strings.Lines(c.After) {
			if line = strings.TrimSuffix(line, "\n"); line != "" {
				showWrapped(p, "", "+ ", line)
			}
		}
	default:
		showChange(p, c)
	}
}

// isRewritten reports whether a long text keeps so little that a diff is harder to read than the new text.
func isRewritten(c admin.Change) bool {
	var kept int
	for _, span := range c.Words {
		kept += len(span.Same)
	}
	return c.After != "" && len(c.Before) > 10*textWidth && 3*kept < len(c.Before)
}

func quoted(text string) string { return `"` + strings.ReplaceAll(text, `"`, `\"`) + `"` }

// structured returns the object or array that a text spells, if it spells one.
func structured(text string) strictjson.Value {
	v, err := strictjson.ParseString(text, strictjson.Ceiling)
	if err != nil || v.Kind() != strictjson.Object && v.Kind() != strictjson.Array {
		return strictjson.Value{}
	}
	return v
}

func showValue(p *page, sign, label string, v strictjson.Value, depth int) {
	if !v.Exists() {
		return
	}
	indent, text := strings.Repeat("  ", depth), flow(v)
	if len(text) <= maxRun || depth == maxBreaks || isFlat(v) {
		showWrapped(p, "", sign, indent+label+text)
		return
	}
	brackets := "{}"
	if v.Kind() == strictjson.Array {
		brackets = "[]"
	}
	showWrapped(p, "", sign, indent+label+brackets[:1])
	for key, member := range v.Members() {
		showValue(p, sign, keyed(key), member, depth+1)
	}
	for element := range v.Elements() {
		showValue(p, sign, "", element, depth+1)
	}
	showWrapped(p, "", sign, indent+brackets[1:])
}

// isFlat reports whether breaking a value would part only scalars, and lists of them.
func isFlat(v strictjson.Value) bool {
	for _, member := range v.Members() {
		if member.Kind() == strictjson.Object || !isFlat(member) {
			return false
		}
	}
	return !slices.ContainsFunc(slices.Collect(v.Elements()), func(element strictjson.Value) bool { return element.Nodes() > 1 })
}

var (
	plainKey  = regexp.MustCompile(`^[\w$-]+$`)
	typeWords = []string{"array", "boolean", "integer", "number", "object", "string"}
)

func keyed(key string) string {
	if plainKey.MatchString(key) {
		return key + ": "
	}
	return strictjson.Quote(key) + ": "
}

// flow spells JSON on one line. In an object, a bare word is its `type`, and a string with no key its `description`.
func flow(v strictjson.Value) string {
	switch {
	case v.Kind() == strictjson.Array:
		var elements []string
		for element := range v.Elements() {
			elements = append(elements, flow(element))
		}
		return "[" + strings.Join(elements, ", ") + "]"
	case v.Kind() != strictjson.Object:
		return v.Raw()
	case v.Len() == 1 && slices.Contains(typeWords, v.Get("type").Text()):
		return v.Get("type").Text()
	default:
		return "{" + strings.Join(membersOf(v), ", ") + "}"
	}
}

// bare is [flow] without an object's outer braces.
func bare(v strictjson.Value) string {
	if v.Kind() == strictjson.Object && v.Len() > 0 {
		return strings.Join(membersOf(v), ", ")
	}
	return flow(v)
}

func membersOf(object strictjson.Value) []string {
	var first, middle, last []string
	for key, member := range object.Members() {
		switch {
		case key == "type" && slices.Contains(typeWords, member.Text()):
			first = append(first, member.Text())
		case key == "description" && member.Kind() == strictjson.String:
			last = append(last, member.Raw())
		default:
			middle = append(middle, keyed(key)+flow(member))
		}
	}
	return slices.Concat(first, middle, last)
}
