package pinning

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"toolpin/internal/strictjson"
	"toolpin/schema"
)

// A place says how to word and class the changes to one subschema.
type place struct {
	// noun is what a property is called, root what the whole schema is, and name the path of property names.
	noun, root, name string
	// within names the branch or keyword below that property.
	within string
	output bool
	// monotone says that if this subschema accepts less, so does the whole.
	// provable says that nothing elsewhere in the schema can upset that.
	monotone, provable bool
	// branched says that the subschema is one of several for the same value.
	branched bool
}

func (at place) subject() string {
	if at.name == "" {
		return at.root + at.within
	}
	return at.noun + " " + named(at.name) + at.within
}

// class returns the class that a change of constraint has in this place.
func (at place) class(local Class) Class {
	switch {
	case at.output:
		return Output
	case !at.monotone || local == Narrowed && !at.provable:
		return Other
	default:
		return local
	}
}

func (at place) property(name string) place {
	at.name, at.within = join(at.name, name), ""
	return at
}

// isLocal reports whether a keyword of a canonical schema, outside its
// definitions, can act only where it stands. A false alarm costs only a review.
func isLocal(s strictjson.Value) bool {
	raw := s.Raw()
	toDefinitions := strings.Count(raw, `"$ref":"#/$defs/`) + strings.Count(raw, `"$ref":"#/definitions/`)
	if strings.Contains(raw, `"unevaluated`) || strings.Contains(raw, `Ref":"`) || strings.Count(raw, `"$ref":`) != toDefinitions {
		return false
	}
	return toDefinitions == 0 || !strings.Contains(raw, `id":"`)
}

func (c *comparison) schema(p pair, at place) {
	if !p.differs() || c.isFull() {
		return
	}
	if !p.both(strictjson.Object) {
		c.add(p, at.class(Other), "%s %s", at.subject(), p.verb())
		return
	}
	reshaped := c.reshaped(p, at)
	for key, member := range p.members() {
		count := len(c.found)
		switch {
		case key == "description" || key == "title":
			c.text(member, key+" of "+at.subject())
		case reshaped:
		case key == "properties" && member.either(strictjson.Object):
			c.properties(p, at)
			if len(c.found) == count {
				c.value(member, at.class(Other), named(key)+" of "+at.subject())
			}
		case key == "required" && isStrings(member.before) && isStrings(member.after):
			c.required(p, at)
		case !c.constraint(key, member, at) && !c.subschemas(key, member, at):
			c.value(member, at.class(Other), keyword(key)+" of "+at.subject())
		}
	}
}

// reshaped words a move between a plain type and a composition as one change,
// and reports whether it did. Keyword by keyword, it would read as lost constraints.
func (c *comparison) reshaped(p pair, at place) bool {
	for _, key := range []string{"$ref", "anyOf", "oneOf", "allOf"} {
		composition, plain := p.get(key).verb(), p.get("type").verb()
		switch {
		case !p.get(key).differs() || !p.get("type").differs():
		case composition == "added" && plain == "removed":
			c.add(p, at.class(Other), "%s is now defined by %s instead of one type", at.subject(), named(key))
			return true
		case composition == "removed" && plain == "added":
			c.add(p, at.class(Other), "%s is now defined by one type instead of %s", at.subject(), named(key))
			return true
		}
	}
	return false
}

func keyword(key string) string {
	return cmp.Or(map[string]string{"default": "default", "$schema": "dialect", "enum": "list of allowed values"}[key], named(join("", key)))
}

// subschemas descends into a keyword whose two values have the same layout, and reports whether it did.
func (c *comparison) subschemas(key string, p pair, at place) bool {
	if !slices.Contains([]string{"items", "prefixItems", "additionalProperties", "allOf", "anyOf"}, key) {
		at.monotone = false
	}
	switch position, elements := schema.PositionOf(key), p.elements(); {
	case position == schema.NamedSchemas && p.both(strictjson.Object):
		for name, member := range p.members() {
			inner := at
			inner.root, inner.name, inner.within = named(join(key, name)), "", ""
			if key == "$defs" || key == "definitions" {
				inner.noun, inner.name = "shared type", join("", name)
			}
			c.schema(member, inner)
		}
	case position != schema.Schemas:
		return false
	case elements != nil:
		for i, element := range elements {
			at.within, at.branched = fmt.Sprintf(" (%s %d)", key, i+1), true
			c.schema(element, at)
		}
	case !p.both(strictjson.Object):
		return false
	case key == "items":
		at.name, at.within = at.name+"[]", ""
		c.schema(p, at)
	default:
		at.within = " (" + key + ")"
		c.schema(p, at)
	}
	return true
}
