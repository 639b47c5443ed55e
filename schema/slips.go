package schema

import (
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"toolpin/internal/strictjson"
)

// keywords returns the members of v that constrain a value, in the form that its draft expects.
func (p *preparer) keywords(v strictjson.Value) []strictjson.Member {
	members := v.SortedMembers()
	if p.draft != jsonschema.Draft4 {
		members = exclusiveAsNumber(members, v, "minimum", "exclusiveMinimum")
		members = exclusiveAsNumber(members, v, "maximum", "exclusiveMaximum")
	}
	items := v.Get("items")
	isTuple := items.Kind() == strictjson.Array && !v.Get("prefixItems").Exists()
	draftForbidsIt := p.draft == jsonschema.Draft2020 || items.Len() == 0
	if isTuple && draftForbidsIt {
		rename(members, "items", "prefixItems")
		rename(members, "additionalItems", "items")
	}
	return slices.DeleteFunc(members, p.isInert)
}

// isInert reports whether a keyword constrains nothing, whatever the metaschema thinks of its value.
func (p *preparer) isInert(m strictjson.Member) bool {
	kind := m.Value.Kind()
	switch m.Key {
	case "const":
		return false
	case "default", "examples", "example", "$vocabulary":
		return true
	case "title", "description", "$comment", "deprecated", "readOnly", "writeOnly", "contentEncoding", "contentMediaType", "$schema", "regexProperties":
		return kind != strictjson.Object
	case "format":
		return kind != strictjson.Object && (kind != strictjson.String || !p.opts.AssertFormats)
	case "required", "allOf", "prefixItems", "properties": // PHP writes an empty object as [].
		return kind == strictjson.Null || kind == strictjson.Array && m.Value.Len() == 0
	case "$id":
		return kind == strictjson.Null || strings.HasPrefix(m.Value.Text(), "#/")
	default:
		return kind == strictjson.Null
	}
}

// exclusiveAsNumber restates the boolean form of draft 4 and OpenAPI 3.0.
func exclusiveAsNumber(members []strictjson.Member, v strictjson.Value, bound, exclusive string) []strictjson.Member {
	flag := v.Get(exclusive)
	if flag.Kind() != strictjson.Bool {
		return members
	}
	members = slices.DeleteFunc(members, func(m strictjson.Member) bool { return m.Key == exclusive })
	if flag.IsTrue() {
		rename(members, bound, exclusive)
	}
	return members
}

func rename(members []strictjson.Member, from, to string) {
	if i := slices.IndexFunc(members, func(m strictjson.Member) bool { return m.Key == from }); i >= 0 {
		members[i].Key = to
	}
}

// maxCount is above every length. The library wraps 2^63-1 round to a negative number.
const maxCount = 1 << 53

var countKeywords = []string{"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minContains", "maxContains"}

func overflowsCount(m strictjson.Member) bool {
	count, _ := strconv.ParseFloat(m.Value.Raw(), 64)
	return count > maxCount && slices.Contains(countKeywords, m.Key)
}
