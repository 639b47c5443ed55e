package audit

import (
	"fmt"
	"reflect"
	"slices"

	"toolpin/internal/codec"
	"toolpin/internal/printable"
)

// Callers and servers choose much of a record's text, so it is bounded.
const (
	maxText  = 8 << 10
	maxItems = 256
)

// opening starts every line, and can stand nowhere else in one.
const opening = `{"time":"`

// appendBody appends r as a JSON object that is still open.
func appendBody(b []byte, r *Record) []byte {
	start := len(b)
	b = codec.Append(b, r)
	if len(b)-start > maxText || len(r.Approvers)+len(r.SideEffects)+len(r.Changes) > maxItems {
		b = codec.Append(b[:start], clipped(*r))
	}
	b = b[:len(b)-1]
	if slices.Max(b[start:]) > '~' {
		return append(b[:start], printable.Line(string(b[start:]))...)
	}
	return b
}

func clipped(r Record) Record {
	for _, field := range reflect.ValueOf(&r).Elem().Fields() {
		switch value := field.Addr().Interface().(type) {
		case *string:
			*value = printable.Clip(*value, maxText)
		case *[]string:
			*value = clippedList(*value)
		}
	}
	return r
}

func clippedList(list []string) (kept []string) {
	for _, item := range list[:min(len(list), maxItems)] {
		kept = append(kept, printable.Clip(item, maxText))
	}
	if more := len(list) - maxItems; more > 0 {
		kept = append(kept, fmt.Sprintf("… and %d more", more))
	}
	return kept
}

// hasOneSpelling reports whether a text stands in every line as it is, with no escape.
func hasOneSpelling(text string) bool {
	return string(codec.MustMarshal(text)) == `"`+text+`"` && printable.Line(text) == text
}
