package pinning

import (
	"slices"

	"toolpin/internal/strictjson"
)

// CompareRenamed is [Compare] for definitions with different names. It leaves out the change of name.
func CompareRenamed(kind Kind, before, after strictjson.Value) []Difference {
	return slices.DeleteFunc(Compare(kind, before, after), func(d Difference) bool { return d.Path == "name" })
}

// Itemise lists a new tool or prompt part by part, as the changes to one that has a name and says nothing.
// A part that it shares with others then reads the same in each. It returns nil for other kinds.
func Itemise(kind Kind, definition strictjson.Value) []Difference {
	blank := `{}`
	switch input := definition.Get("inputSchema"); {
	case kind != Tool && kind != Prompt:
		return nil
	case kind == Prompt || input.Kind() != strictjson.Object:
	case input.Get("properties").Kind() == strictjson.Object:
		blank = `{"inputSchema":{"type":"object","properties":{}}}`
	default:
		blank = `{"inputSchema":{"type":"object"}}`
	}
	parts := CompareRenamed(kind, reparse(blank), definition)
	for i := range parts {
		if d := &parts[i]; d.Path == "inputSchema.additionalProperties" && d.After == "false" {
			d.Sentence = "input schema accepts no undeclared fields"
		}
	}
	return parts
}

// IsCut reports whether a list of changes stops short of the last.
func IsCut(changes []Difference) bool { return len(changes) > 0 && changes[len(changes)-1].IsCutMark() }

// IsCutMark reports whether the change only says that the others are not listed.
func (d *Difference) IsCutMark() bool { return d.Path == "" && d.Before == "" && d.After == "" }
