//go:build full

package sdks_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/e2e/rig/drive"
	"toolpin/internal/decision"
)

var wires = []wire{
	{revision: drive.Oldest},
	{revision: "2025-03-26", duplex: true},
	{revision: "2025-06-18", json: true},
	{revision: "2025-11-25", elicits: true},
	{revision: drive.Newest, elicits: true},
	{revision: drive.Newest, duplex: true},
	{revision: drive.Newest, json: true},
}

// A story is one session with the crm, in which the client meets all that toolpin can do to it.
type story struct {
	session
	wire    wire
	crm     *crm
	toolpin *rig.Toolpin
	tap     *tap
	spans   *rig.Output
}

var chapters = []func(*story){
	(*story).refusedCalls,
	(*story).withheldResults,
	(*story).operatorDecisions,
	(*story).configChanges,
	(*story).confirmation,
	(*story).approval,
	(*story).repeats,
	(*story).timeouts,
	(*story).personalData,
}

func TestClientsReadEachDenialAndCarryOn(t *testing.T) {
	t.Parallel()
	for _, sdk := range drive.SDKs {
		t.Run(sdk.Name, func(t *testing.T) {
			t.Parallel()
			for _, w := range wires {
				if w.revision <= sdk.Newest {
					t.Run(w.String(), func(t *testing.T) { newStory(t, sdk, w).tell() })
				}
			}
		})
	}
}

func newStory(t *testing.T, sdk drive.SDK, w wire) *story {
	s := &story{wire: w, crm: newCRM(t, w)}
	// The contracts come by a reload. With their timeouts, `run` would start in full duplex.
	options := rig.Options{Config: rig.Config("limits: {requestBytes: 65536}", ""), Flags: []string{fmt.Sprint("--full-duplex=", w.duplex)}}
	options.Env, s.spans = collectSpans(t)
	s.toolpin = rig.Run(t, s.crm.URL, options)
	if !s.toolpin.Reconfigure(configWith("", "")) {
		t.Fatal("the config is refused")
	}
	s.tap = newTap(t, s.toolpin.URL)
	s.session = session{t: t, client: sdk.Start(t), server: s.crm.Server, revision: w.revision}
	return s
}

func configWith(top, server string) string {
	return rig.Config("limits: {requestBytes: 65536}\n"+top, crmConfig+"\n"+server)
}

func (s *story) tell() {
	s.client.Must(s.t, drive.Connect(s.tap.url, s.revision, s.wire.elicits))
	s.lists("echo", "forbidden")
	s.carriesOn()
	for _, chapter := range chapters {
		chapter(s)
		s.carriesOn()
	}
	s.client.Must(s.t, drive.Step{Op: "close"})
	s.leftNoTrace()
	s.metEveryReason()
}

// lists requires that the client's list of tools has one, and lacks some others.
func (s *story) lists(shown string, hidden ...string) {
	s.t.Helper()
	var names []string
	for _, tool := range s.client.Must(s.t, drive.Step{Op: "list"}).Read().Tools {
		names = append(names, tool.Name)
	}
	if !slices.Contains(names, shown) || slices.ContainsFunc(hidden, func(name string) bool { return slices.Contains(names, name) }) {
		s.t.Fatalf("want a list with %s and without %v, got %v", shown, hidden, names)
	}
}

func (s *story) carriesOn() {
	s.t.Helper()
	if a, _ := s.allows(drive.Call("echo", `{"text":"still here"}`)); a.Read().StructuredContent["text"] != "still here" {
		s.t.Fatalf("after %v, a call got: %s", s.reasons, a)
	}
}

// sameJSON requires that two JSON texts have the same value.
func (s *story) sameJSON(got json.RawMessage, want string) {
	s.t.Helper()
	if drive.Sorted(s.t, got) != drive.Sorted(s.t, []byte(want)) {
		s.t.Errorf("got %s, want %s", got, want)
	}
}

var exemptRow = regexp.MustCompile("(?m)^\\| `([a-z_]+)` \\| Not tested")

// metEveryReason fails once toolpin gains a reason that neither the story provokes nor the docs exempt.
func (s *story) metEveryReason() {
	page, err := os.ReadFile("../../../docs/spec/compatibility.md")
	rig.Must(s.t, err)
	met := s.reasons
	for _, row := range exemptRow.FindAllStringSubmatch(string(page), -1) {
		met = append(met, row[1])
	}
	for _, reason := range decision.Reasons {
		if !slices.Contains(met, string(reason)) && (reason != decision.HeaderMismatch || s.revision == drive.Newest) {
			s.t.Errorf("the client never met %s, only %s", reason, strings.Join(s.reasons, ", "))
		}
	}
}
