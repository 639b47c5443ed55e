package schema

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"toolpin/internal/strictjson"
)

var (
	textKeywords = []string{"pattern", "format", "enum", "const", "minLength", "maxLength"}
	// typeKeywords go together, since Ajv refuses a schema that has `nullable` without `type`.
	typeKeywords   = []string{"type", "nullable"}
	scalarKeywords = slices.Concat(typeKeywords, textKeywords, []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"})
)

const siblingSchema = `{"type":"string","description":"Set by the gateway. Leave it out."}`

// result writes the relaxed schema, or "" if it is the same.
func (r *relaxer) result() string {
	if text := r.write(r.root); text != r.root.Raw() {
		return text
	}
	return ""
}

func (r *relaxer) write(v strictjson.Value) string {
	var patch strictjson.Patch
	r.edit(v, &patch)
	if patch.Empty() {
		return v.Raw()
	}
	return strictjson.View(patch.Apply(v))
}

func (r *relaxer) edit(v strictjson.Value, patch *strictjson.Patch) {
	if !isContainer(v) {
		return
	}
	for item := range v.Elements() {
		r.edit(item, patch)
	}
	var alternatives []string
	for keyword, member := range v.Members() {
		switch {
		case keyword == "oneOf" && r.loosened[v]:
			alternatives = append(alternatives, r.write(member))
			patch.Remove(member)
		case keyword == "allOf" && member.Kind() == strictjson.Array: // require writes it.
		case keyword == "$ref" && strings.Contains(member.Text(), "/oneOf/"):
			patch.Replace(member, strictjson.Quote(r.redirect(member.Text())))
		default:
			r.edit(member, patch)
		}
	}
	for _, name := range r.siblings[v] {
		if sibling := Sibling(name); !v.Get(sibling).Exists() {
			patch.Set(v, sibling, siblingSchema)
		}
	}
	switch {
	case r.splits(v):
		alternatives = append(alternatives, r.split(v, patch))
	case r.refusesToken(v):
		r.widenHeader(v, patch)
	}
	r.require(v, alternatives, patch)
}

func isHeader(v strictjson.Value) bool { return v.Get("x-mcp-header").Exists() }

// refusesToken reports whether v is to take a token, and has a keyword that a token would break.
func (r *relaxer) refusesToken(v strictjson.Value) bool {
	forNumber, widened := r.widened[v]
	return widened && (forNumber || v.HasAny(textKeywords...))
}

// splits reports whether v becomes two alternatives. A header cannot, since clients drop a tool whose header has no `type`.
func (r *relaxer) splits(v strictjson.Value) bool { return r.refusesToken(v) && !isHeader(v) }

// split takes what v says of a scalar out of it, and returns that and the token as two alternatives.
func (r *relaxer) split(v strictjson.Value, patch *strictjson.Patch) string {
	var keywords []string
	for keyword, member := range v.Members() {
		if slices.Contains(scalarKeywords, keyword) {
			keywords = append(keywords, strictjson.Quote(keyword)+":"+member.Raw())
			patch.Remove(member)
		}
	}
	return "[{" + strings.Join(keywords, ",") + `},{"type":"string","pattern":` + strictjson.Quote(r.token) + "}]"
}

// widenHeader puts the alternatives into one pattern, and drops the keywords that no pattern can stand for.
func (r *relaxer) widenHeader(v strictjson.Value, patch *strictjson.Patch) {
	own := patternOfText(v)
	for _, keyword := range textKeywords {
		patch.Remove(v.Get(keyword))
	}
	if own != "" {
		patch.Set(v, "pattern", strictjson.Quote(own+"|"+r.token))
	}
}

// patternOfText returns a pattern that every string valid under v matches, or "".
func patternOfText(v strictjson.Value) string {
	var listed []string
	for _, value := range append(slices.Collect(v.Get("enum").Elements()), v.Get("const")) {
		if value.Kind() == strictjson.String {
			listed = append(listed, regexp.QuoteMeta(value.Text()))
		}
	}
	if len(listed) == 0 {
		return v.Get("pattern").Text()
	}
	return "^(?:" + strings.Join(listed, "|") + ")$"
}

// takesAnyOf reports whether v can be given an anyOf. Anthropic's strict mode refuses one beside `type`, so that must be able to go.
func (r *relaxer) takesAnyOf(v strictjson.Value) bool {
	if v.Get("anyOf").IsSet() {
		return false
	}
	if !v.Get("type").Exists() || r.splits(v) {
		return true
	}
	for branch := range v.Get("oneOf").Elements() {
		if !branch.HasAny("type", "const", "enum", "$ref") {
			return false
		}
	}
	// MCP wants `type` at the root.
	return v != r.root && !isHeader(v)
}

// require makes v demand one of each list of alternatives. allOf, which OpenAI's
// strict mode refuses, is used only where anyOf cannot be.
func (r *relaxer) require(v strictjson.Value, lists []string, patch *strictjson.Patch) {
	if len(lists) > 0 && r.takesAnyOf(v) {
		for _, keyword := range typeKeywords {
			patch.Remove(v.Get(keyword))
		}
		patch.Set(v, "anyOf", lists[0])
		lists = lists[1:]
	}
	if len(lists) == 0 {
		if all := v.Get("allOf"); all.Kind() == strictjson.Array {
			r.edit(all, patch)
		}
		return
	}
	var all []string
	for existing := range v.Get("allOf").Elements() {
		all = append(all, r.write(existing))
	}
	for _, alternatives := range lists {
		all = append(all, `{"anyOf":`+alternatives+"}")
	}
	patch.Set(v, "allOf", "["+strings.Join(all, ",")+"]")
}

// redirect returns a reference that follows the branches of each oneOf that moved.
func (r *relaxer) redirect(ref string) string {
	original := strings.Split(ref, "/")
	moved := slices.Clone(original)
	for i, segment := range original {
		if segment != "oneOf" {
			continue
		}
		holder := r.resolve(strings.Join(original[:i], "/"))
		if !holder.Exists() {
			break
		}
		if r.loosened[holder] {
			moved[i] = "anyOf"
			if !r.takesAnyOf(holder) {
				moved[i] = "allOf/" + strconv.Itoa(holder.Get("allOf").Len()) + "/anyOf"
			}
		}
	}
	return strings.Join(moved, "/")
}
