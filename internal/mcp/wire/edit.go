package wire

import (
	"toolpin/internal/pii"
	"toolpin/internal/strictjson"
)

// Edit is a message that toolpin may change.
type Edit struct {
	Message
	Patch   strictjson.Patch
	changed bool
	// kept holds the JSON texts of the members that must reach the client as they are.
	kept map[string]bool
}

// Apply makes the changes so far part of the message, for later steps to read.
func (e *Edit) Apply() {
	if !e.Patch.Empty() {
		m, _ := Read(e.Patch.Reparse(e.Value))
		*e = Edit{Message: m, changed: true, kept: e.kept}
	}
}

// Keep spares members that were approved as they are from being sealed.
func (e *Edit) Keep(members ...strictjson.Value) {
	if e.kept == nil {
		e.kept = map[string]bool{}
	}
	for _, member := range members {
		e.kept[member.Raw()] = true
	}
}

// Layout is [Layout] with what the message keeps.
func (e *Edit) Layout() pii.Layout {
	if e.kept == nil {
		return Layout
	}
	return keeping(e.kept, Layout)
}

func keeping(kept map[string]bool, layout pii.Layout) pii.Layout {
	if layout == nil {
		return nil
	}
	return func(object strictjson.Value, key string, member strictjson.Value) (pii.Role, pii.Layout) {
		if kept[member.Raw()] {
			return pii.Kept, nil
		}
		role, inner := layout(object, key, member)
		return role, keeping(kept, inner)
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
