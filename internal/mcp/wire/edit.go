package wire

import "toolpin/internal/strictjson"

// Edit is a message that toolpin may change.
type Edit struct {
	Message
	Patch   strictjson.Patch
	changed bool
}

// Apply makes the changes so far part of the message, for later steps to read.
func (e *Edit) Apply() {
	if !e.Patch.Empty() {
		m, _ := Read(e.Patch.Reparse(e.Value))
		*e = Edit{Message: m, changed: true}
	}
}

// Changed reports whether the message differs from the one that was read.
func (e *Edit) Changed() bool { return e.changed || !e.Patch.Empty() }

// Text returns the message with all changes made.
func (e *Edit) Text() string {
	if e.Patch.Empty() {
		return e.Value.Raw()
	}
	return strictjson.View(e.Patch.Apply(e.Value))
}
