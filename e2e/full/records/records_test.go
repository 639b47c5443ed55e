//go:build full

// Package records_test floods the audit log of the real binary, behind real Envoy.
package records_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/internal/audit"
)

func TestMain(m *testing.M) { rig.Main(m) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// linesOf returns the size of the audit lines about a server, without the repeats that a mirror can have.
func linesOf(text, server string) (size int) {
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(text))) {
		if strings.Contains(line, `"server":"`+server+`"`) {
			size += len(line)
		}
	}
	return size
}

func auditText(n rig.Neighbours) (text string) {
	rig.Must(n.T, filepath.WalkDir(filepath.Join(n.State, "audit"), func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".jsonl") {
			lines, err := os.ReadFile(path)
			text += string(lines)
			return err
		}
		return err
	}))
	return text
}

func TestFloodOfDenialsIsCountedAndCostsNobodyElse(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"enforce", "observe"} {
		t.Run(mode, func(t *testing.T) {
			n := rig.NewNeighbours(t, "audit: {stdout: true}\nidentity: {headers: {user: x-user}}", "mode: "+mode, "owner: ops")
			const batches, each, share = 50, 100, 16 << 20
			var sent int
			flood := func() {
				for range batches {
					var calls []string
					for range each {
						sent++
						calls = append(calls, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"%01000[1]d"}}`, sent))
					}
					rig.Must(t, n.Noisy.Post("["+strings.Join(calls, ",")+"]").Err)
				}
			}
			n.Undisturbed(func() { flood(); flood() })
			n.Summary("noisy")
			n.Kill()
			n.Restart()
			rig.Eventually(t, "Envoy has found toolpin again", func() bool { return n.Quiet.Call("read", "{}").Text() == "ok" })
			n.Undisturbed(flood)

			for _, c := range []rig.Client{n.Quiet, n.Noisy.With("x-user", "ann")} {
				c.Call("missing", "{}")
			}
			n.Audited("the other server's denial", func(r *audit.Record) bool { return r.Server == "quiet" && r.Tool == "missing" })
			n.Audited("the other caller's denial", func(r *audit.Record) bool { return r.User == "ann" && r.Tool == "missing" })
			s := n.Summary("noisy")
			equal(t, "the denials", map[string]int{"enforce": s.Denied, "observe": s.WouldDeny}[mode], sent+1)
			n.Stop()
			if logged, mirrored := linesOf(auditText(n), "noisy"), linesOf(n.Stdout.String(), "noisy"); max(logged, mirrored) > share || mirrored == 0 {
				t.Errorf("the flood takes %d bytes of the log, and %d of the mirror", logged, mirrored)
			}
			n.Do("audit", "verify")
			for _, seen := range n.Upstream.Seen() {
				if mode == "enforce" && strings.HasPrefix(seen.Body, "[") {
					t.Fatal("a denied batch reached the server")
				}
			}
		})
	}
}

func TestServerThatKeepsChangingWritesBoundedRecordsAndLines(t *testing.T) {
	t.Parallel()
	n := rig.NewNeighbours(t, "", "owner: ops", "owner: ops")
	list := n.Churn()
	const rounds = 110
	n.Undisturbed(func() {
		for range rounds {
			list(true)
			list(false)
		}
		list(true)
		n.Quiet.List()
	})
	n.Stop()
	moves, counted, last := 0, 0, map[string]string{}
	_, err := audit.Read(filepath.Join(n.State, "audit"), func(r *audit.Record) {
		switch {
		case r.Event != audit.Pin || r.Action == "baseline":
		case r.Count > 0:
			counted += r.Count
		default:
			moves, last[r.Server+" "+r.Tool] = moves+1, r.To
		}
	})
	rig.Must(t, err)
	equal(t, "the changes on record", moves+counted, (rounds+1)*len(rig.ManyTools)+1)
	equal(t, "some are only counted", counted > 0, true)
	equal(t, "the pins with a record", len(last), len(rig.ManyTools)+1)
	for pin, state := range last {
		equal(t, "the last word on "+pin, state, "drifted")
	}
	equal(t, "the quiet server's line is logged", strings.Contains(n.Stderr.String(), `awaits review" server=quiet`), true)
	equal(t, "the lines are few", strings.Count(n.Stderr.String(), `awaits review" server=noisy`) < 110, true)
}
