package drive

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// An Expected step has an answer that holds some text.
type Expected struct {
	Step
	text string
}

// Holds expects this text in the step's answer, as JSON with sorted keys and no spaces.
func (s Step) Holds(text string) Expected { return Expected{s, text} }

// A Script is one session.
type Script struct {
	Revision string
	// Instructed says that the server has instructions for the client.
	Instructed bool
	Steps      []Expected
}

// Compare requires that a script gets the same answers from two base URLs. The session with the second stays open.
func (c Client) Compare(t *testing.T, direct, through string, script Script) {
	t.Helper()
	want, got := c.Play(t, direct, script), c.Play(t, through, script)
	for i := range want {
		if want[i] != got[i] {
			t.Errorf("in %s, directly:\n%.3000s\nthrough toolpin:\n%.3000s", script.Revision, want[i], got[i])
		}
	}
}

// Play opens a session with the server at base, and takes the steps. It returns the answers, with keys sorted.
func (c Client) Play(t *testing.T, base string, script Script) (answers []string) {
	t.Helper()
	opening := Expected{Step: Connect(base, script.Revision, true)}
	if script.Instructed {
		opening.text = `"instructions":"`
	}
	for _, s := range slices.Concat([]Expected{opening}, script.Steps) {
		a := c.Must(t, s.Step)
		a.Result = json.RawMessage(Sorted(t, a.Result))
		answers = append(answers, a.String())
		if !strings.Contains(a.String(), s.text) {
			t.Errorf("%s %s at %s in %s lacks %q: %.3000s", s.Op, s.Name, base, script.Revision, s.text, a)
		}
	}
	return answers
}
