package pinning

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"toolpin/internal/strictjson"
	"toolpin/schema"
)

// Digest identifies a definition: "tp1:" and the hex SHA-256 of its canonical
// form. docs/spec/digest.md specifies it.
type Digest string

// formula starts every digest. It changes whenever the canonical form does.
const formula = "tp1:"

// DigestOf returns the digest of a whole definition, unknown fields included.
func DigestOf(kind Kind, definition strictjson.Value) Digest {
	sum := sha256.Sum256(Canonical(kind, definition))
	return Digest(formula + hex.EncodeToString(sum[:]))
}

// Canonical returns a definition without what can carry neither meaning nor text.
func Canonical(kind Kind, definition strictjson.Value) []byte {
	return shapes[kind].append(make([]byte, 0, len(definition.Raw())), definition)
}

// A shape lists the optional fields that MCP defines for an object. Null in one equals its absence.
type shape map[string]field

type field struct {
	// silent lists canonical values that equal the field's absence too.
	silent []string
	// write is nil for a plain value.
	write func([]byte, strictjson.Value) []byte
}

var (
	icon        = shape{"mimeType": {}, "sizes": {}, "theme": {}}
	argument    = shape{"title": {}, "description": {}, "required": {}}
	execution   = shape{"taskSupport": {silent: []string{`"forbidden"`, `"optional"`, `"required"`}}}
	annotations = shape{
		"title":           {},
		"readOnlyHint":    {silent: []string{"false"}},
		"destructiveHint": {silent: []string{"true"}},
		"idempotentHint":  {silent: []string{"false"}},
		"openWorldHint":   {silent: []string{"true"}},
	}
	shapes = map[Kind]shape{
		Tool: {
			"title": {}, "description": {}, "_meta": {},
			"icons":        {write: icon.appendEach},
			"inputSchema":  {write: appendSchema},
			"outputSchema": {write: appendSchema},
			"annotations":  {write: annotations.append, silent: []string{"{}"}},
			"execution":    {write: execution.append, silent: []string{"{}"}},
		},
		Skill: {"_meta": {}, "resources": {write: appendFiles}},
		Prompt: {
			"title": {}, "description": {}, "_meta": {},
			"icons":     {write: icon.appendEach},
			"arguments": {write: argument.appendEach},
		},
	}
)

func (s shape) append(dst []byte, v strictjson.Value) []byte {
	if v.Kind() != strictjson.Object {
		return strictjson.AppendCanonical(dst, v)
	}
	members := slices.DeleteFunc(v.SortedMembers(), s.isSilent)
	return strictjson.AppendObject(dst, members, s.appendValue)
}

func (s shape) appendValue(dst []byte, m strictjson.Member) []byte {
	if write := s[m.Key].write; write != nil {
		return write(dst, m.Value)
	}
	return strictjson.AppendCanonical(dst, m.Value)
}

func (s shape) isSilent(m strictjson.Member) bool {
	f, defined := s[m.Key]
	return defined && (!m.Value.IsSet() || f.silent != nil && slices.Contains(f.silent, string(s.appendValue(nil, m))))
}

func (s shape) appendEach(dst []byte, v strictjson.Value) []byte {
	if v.Kind() != strictjson.Array {
		return strictjson.AppendCanonical(dst, v)
	}
	return strictjson.AppendArray(dst, v, s.append)
}

func appendSchema(dst []byte, v strictjson.Value) []byte {
	if v.Kind() != strictjson.Object {
		return strictjson.AppendCanonical(dst, v)
	}
	return strictjson.AppendObject(dst, v.SortedMembers(), appendKeyword)
}

func appendKeyword(dst []byte, m strictjson.Member) []byte {
	position, kind := schema.PositionOf(m.Key), m.Value.Kind()
	switch {
	case kind == strictjson.Array && (m.Key == "required" || m.Key == "enum" || m.Key == "type"):
		return appendSet(dst, m.Value)
	case position == schema.Schemas && kind == strictjson.Array:
		return strictjson.AppendArray(dst, m.Value, appendSchema)
	case position == schema.Schemas:
		return appendSchema(dst, m.Value)
	case position == schema.NamedSchemas && kind == strictjson.Object:
		return strictjson.AppendObject(dst, m.Value.SortedMembers(), func(dst []byte, named strictjson.Member) []byte {
			return appendSchema(dst, named.Value)
		})
	default:
		return strictjson.AppendCanonical(dst, m.Value)
	}
}

// appendSet sorts places in one buffer, since an enum can have millions of tiny elements.
func appendSet(dst []byte, v strictjson.Value) []byte {
	type place struct{ start, end uint32 }
	texts, places := make([]byte, 0, len(v.Raw())), make([]place, 0, v.Len())
	for element := range v.Elements() {
		start := len(texts)
		texts = strictjson.AppendCanonical(texts, element)
		places = append(places, place{uint32(start), uint32(len(texts))}) //nolint:gosec // Text is under 2 GiB, and its canonical form less than twice that.
	}
	slices.SortFunc(places, func(a, b place) int { return bytes.Compare(texts[a.start:a.end], texts[b.start:b.end]) })
	dst = append(dst, '[')
	for i, p := range places {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, texts[p.start:p.end]...)
	}
	return append(dst, ']')
}
