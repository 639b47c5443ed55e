package schema

import (
	"slices"
	"strconv"
	"strings"

	"toolpin/internal/strictjson"
)

var textKeywords = []string{"pattern", "format", "enum", "const", "minLength", "maxLength"}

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
	if forNumber, widened := r.widened[v]; widened && (forNumber || v.HasAny(textKeywords...)) {
		alternatives = append(alternatives, r.widen(v, forNumber, patch))
	}
	r.require(v, alternatives, patch)
}

// widen takes the keywords that a token would break out of v, and returns them and
// the token as two alternatives. `type` stays, which keeps an x-mcp-header valid.
func (r *relaxer) widen(v strictjson.Value, forNumber bool, patch *strictjson.Patch) string {
	var keywords []string
	for keyword, member := range v.Members() {
		if slices.Contains(textKeywords, keyword) || keyword == "type" {
			keywords = append(keywords, strictjson.Quote(keyword)+":"+member.Raw())
			if keyword != "type" || forNumber {
				patch.Remove(member)
			}
		}
	}
	return "[{" + strings.Join(keywords, ",") + "}," + r.tokenSchema + "]"
}

// require makes v demand one of each list of alternatives. allOf, which OpenAI's
// strict mode refuses, is used only where anyOf is taken.
func (r *relaxer) require(v strictjson.Value, lists []string, patch *strictjson.Patch) {
	if len(lists) > 0 && !v.Get("anyOf").IsSet() {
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
			if holder.Get("anyOf").IsSet() {
				moved[i] = "allOf/" + strconv.Itoa(holder.Get("allOf").Len()) + "/anyOf"
			}
		}
	}
	return strings.Join(moved, "/")
}
