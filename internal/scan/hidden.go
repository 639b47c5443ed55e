package scan

import (
	"slices"
	"strings"
	"unicode"

	"toolpin/internal/printable"
	"toolpin/internal/strictjson"
)

// HasHidden reports whether any key or string in a definition holds characters that a model reads
// and a person does not see. It is true exactly when a scan has a finding of [High] severity.
func HasHidden(definition strictjson.Value) bool {
	return !walk(definition, new(path), func(text string) bool { return !conceals(text) })
}

// HasHidden is [HasHidden] for a file of instructions. Scripts and data have control characters of their own.
func (f File) HasHidden() bool {
	return strings.HasSuffix(strings.ToLower(f.URI), ".md") && conceals(f.body())
}

func (f File) body() string { return strings.TrimPrefix(f.Text, "\ufeff") }

func conceals(text string) bool {
	for range printable.Concealed(text) {
		return true
	}
	return false
}

func (s *scanner) checkHidden(text string) {
	var reported []rule
	for at, r := range printable.Concealed(text) {
		kind, what := classify(r)
		if slices.Contains(reported, kind) {
			continue
		}
		reported = append(reported, kind)
		if kind == tagCharacters {
			what += ` that spell "` + whole(spelledByTags(text[at:])) + `"`
		}
		s.report(kind, excerpt(text, at, at), "Holds %s (first: %U).", what, r)
	}
}

func classify(r rune) (kind rule, what string) {
	switch _, isTag := printable.FromTag(r); {
	case isTag:
		return tagCharacters, "invisible tag characters"
	case unicode.Is(unicode.Bidi_Control, r):
		return bidiControls, "controls that change the order in which text is shown"
	case unicode.IsControl(r):
		return terminalEscapes, "control characters that a terminal may obey"
	default:
		return invisibleCharacters, "characters that a model reads but a person does not see"
	}
}

func spelledByTags(text string) string {
	return strings.Map(func(r rune) rune {
		if ascii, isTag := printable.FromTag(r); isTag && (!printable.Hidden(ascii) || unicode.IsSpace(ascii)) {
			return ascii
		}
		return -1
	}, text)
}
