package schema

// Position says what a keyword's value holds.
type Position uint8

// The positions.
const (
	// NoSchemas is data, or the value of an unknown keyword.
	NoSchemas Position = iota
	// Schemas is a schema, or an array of schemas.
	Schemas
	// NamedSchemas is an object whose values are schemas. Under `dependencies`, a value may be an array of names.
	NamedSchemas
)

// PositionOf covers every supported draft. Digests depend on it, so its answers must never change.
func PositionOf(keyword string) Position {
	switch keyword {
	case "additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "contentSchema", "else", "if", "items",
		"not", "oneOf", "prefixItems", "propertyNames", "then", "unevaluatedItems", "unevaluatedProperties":
		return Schemas
	case "$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties":
		return NamedSchemas
	default:
		return NoSchemas
	}
}
