package guard

import (
	"iter"
	"slices"
	"strings"

	"toolpin/config"
	"toolpin/internal/decision"
	"toolpin/internal/printable"
	"toolpin/pinning"
)

// A pinned is one tool's definitions, under a visit's config.
type pinned struct {
	visit *Visit
	pin   *pinning.Pin
}

// callable yields those that a call or its result may fit, newest first.
// They are the approved ones, and under a posture that shows drift, what a client may have been shown.
func (t pinned) callable() iter.Seq[*definition] {
	v, pin := t.visit, t.pin
	return func(yield func(*definition) bool) {
		showsDrift := v.server.posture(pin) == config.WarnDrift
		for i := range slices.Backward(pin.Versions) {
			version := &pin.Versions[i]
			callable := version.Ruling == pinning.Accepted || showsDrift && version.IsReviewable()
			if callable && !yield(v.definition(version, v.server.schema)) {
				return
			}
		}
	}
}

// trusted returns the definition that rules may go by. An unreviewed one could claim anything in its annotations.
func (t pinned) trusted(d *definition) *definition {
	if approved := t.pin.Newest(pinning.Accepted); d.version.Ruling != pinning.Accepted && approved != nil {
		return t.visit.definition(approved, t.visit.server.schema)
	}
	return d
}

// fits runs a check on a definition. Servers' languages differ on whether \w and \d go beyond
// ASCII, so unless the config says which is meant, it is enough to pass under one reading.
func (t pinned) fits(d *definition, check func(*definition) *decision.Denial) *decision.Denial {
	v, denial := t.visit, check(d)
	mismatched := denial != nil && (denial.Reason == decision.InvalidArguments || denial.Reason == decision.InvalidResult)
	if !mismatched || !v.server.ReadsPatternsBothWays() || !slices.ContainsFunc(d.schemas[:], mayHaveClass) {
		return denial
	}
	beyondASCII := v.server.schema
	beyondASCII.UnicodePatterns = true
	if check(v.definition(d.version, beyondASCII)) == nil {
		return nil
	}
	return denial
}

func mayHaveClass(schema string) bool {
	return slices.ContainsFunc([]string{`\w`, `\W`, `\d`, `\D`}, func(class string) bool { return strings.Contains(schema, class) })
}

// maxViolations bounds the violations that an audit record lists.
const maxViolations = 400

// forRecord puts the violations of a masked validation, which hold no text of the value, on one line.
func forRecord(violations error) string {
	return printable.Clip(strings.ReplaceAll(violations.Error(), "\n", "; "), maxViolations)
}
