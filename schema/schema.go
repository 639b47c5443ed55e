// Package schema compiles the JSON Schemas that servers send, and validates
// arguments and results against them within a budget.
//
// Both the schema and the value are untrusted. A schema is prepared (repaired and
// measured), compiled by the jsonschema library, which checks it against its
// metaschema and resolves its references, and then linked into nodes. This package
// evaluates every keyword on those nodes, and pays for the work from the budget.
package schema

import (
	"time"

	"toolpin/internal/strictjson"
)

// Options adjusts and bounds one schema. A zero limit stands for its default.
type Options struct {
	// AssertFormats makes `format` a constraint instead of an annotation.
	AssertFormats bool
	// UnicodePatterns has \w and \d match beyond ASCII, as they do in Python and Rust.
	UnicodePatterns bool
	// Expansion is limits.schemaExpansion.
	Expansion int
	// StepsPerValue is limits.validationSteps.
	StepsPerValue int
	// PatternTimeout is limits.patternTimeout, for all timed matches of one validation together.
	PatternTimeout time.Duration
}

// Schema is a compiled schema. It never changes, so any number of validations can share it.
type Schema struct {
	opts  Options
	root  *node
	bytes int
}

// Size is about how many bytes the schema takes, however it is used.
func (s *Schema) Size() int { return s.bytes }

// Validate returns nil, a [*Violations], a [*LookAlikeError] or a [*LimitError].
// No error holds a value from v, or shares memory with it.
func (s *Schema) Validate(v strictjson.Value) error { return s.validate(v, false) }

// ValidateMasked is [Schema.Validate] whose errors have * for each key that the schema does not declare.
// They then hold no text from v at all.
func (s *Schema) ValidateMasked(v strictjson.Value) error { return s.validate(v, true) }

// unverifiable is the verdict after a panic, whose own words could quote the value.
func unverifiable() error {
	return &Violations{List: []Violation{{Path: rootPath, Message: "the schema cannot be evaluated for this value"}}}
}

// A refusal travels as a panic, so that `not` and `anyOf` cannot take it for a mismatch.
type refusal struct{ err error }

func refuse(err error) { panic(refusal{err}) }

// catch is deferred. It turns a refusal into its error, and any other panic into fallback's.
func catch(err *error, fallback func() error) {
	switch cause := recover().(type) {
	case nil:
	case refusal:
		*err = cause.err
	default:
		*err = fallback()
	}
}
