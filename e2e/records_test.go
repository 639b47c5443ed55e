package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/internal/audit"
)

// neighbours is a gateway with a server that causes trouble, and a quiet one. They share an upstream.
type neighbours struct {
	*rig.Gateway
	noisy, quiet rig.Client
}

// manyTools are the noisy server's.
var manyTools = func() []string {
	names := []string{"pay"}
	for i := range 120 {
		names = append(names, fmt.Sprintf("%0500d", i))
	}
	return names
}()

func newNeighbours(t *testing.T, top, noisy, quiet string) neighbours {
	scenes := []rig.Scene{{Name: "quiet", Config: quiet, Tools: rig.Tools("read", "pay", "send")}, {Name: "noisy", Config: noisy, Tools: rig.Tools(manyTools...)}}
	n := neighbours{Gateway: rig.NewGateway(t, top, scenes...)}
	n.Enter(t, scenes[0])
	n.quiet = n.Client
	n.Enter(t, scenes[1])
	n.noisy = n.Client
	return n
}

// undisturbed requires that each call of a bystander on the quiet server works, from before the trouble until after it.
func (n neighbours) undisturbed(trouble func()) {
	stop, failure := make(chan struct{}), make(chan *rig.Reply, 1)
	go func() {
		defer close(failure)
		for last := false; ; {
			if reply := n.quiet.Call("read", "{}"); reply.Text() != "ok" {
				failure <- &reply
				return
			}
			if last {
				return
			}
			select {
			case <-stop:
				last = true
			default:
			}
		}
	}()
	defer func() {
		close(stop)
		if reply := <-failure; reply != nil {
			n.T.Errorf("the bystander got %s", reply)
		}
	}()
	trouble()
}

func (n neighbours) summary(server string) audit.Summary {
	return rig.JSON[audit.Summary](n.Toolpin, "audit", "summary", "--server", server)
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

func (n neighbours) auditText() (text string) {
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
			n := newNeighbours(t, "audit: {stdout: true}\nidentity: {headers: {user: x-user}}", "mode: "+mode, "owner: ops")
			const batches, each, share = 50, 100, 16 << 20
			var sent int
			flood := func() {
				for range batches {
					var calls []string
					for range each {
						sent++
						calls = append(calls, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"%01000[1]d"}}`, sent))
					}
					rig.Must(t, n.noisy.Post("["+strings.Join(calls, ",")+"]").Err)
				}
			}
			n.undisturbed(func() { flood(); flood() })
			n.summary("noisy")
			n.Kill()
			n.Restart()
			rig.Eventually(t, "Envoy has found toolpin again", func() bool { return n.quiet.Call("read", "{}").Text() == "ok" })
			n.undisturbed(flood)

			for _, c := range []rig.Client{n.quiet, n.noisy.With("x-user", "ann")} {
				c.Call("missing", "{}")
			}
			n.Audited("the other server's denial", func(r *audit.Record) bool { return r.Server == "quiet" && r.Tool == "missing" })
			n.Audited("the other caller's denial", func(r *audit.Record) bool { return r.User == "ann" && r.Tool == "missing" })
			s := n.summary("noisy")
			equal(t, "the denials", map[string]int{"enforce": s.Denied, "observe": s.WouldDeny}[mode], sent+1)
			n.Stop()
			if logged, mirrored := linesOf(n.auditText(), "noisy"), linesOf(n.Stdout.String(), "noisy"); max(logged, mirrored) > share || mirrored == 0 {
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

func TestAllThatIsWithheldOnAnOpenStreamIsCounted(t *testing.T) {
	t.Parallel()
	n := newNeighbours(t, "", "owner: ops", "owner: ops")
	more, ended := make(chan int), make(chan rig.Reply, 1)
	n.Upstream.Handle(http.MethodGet, func(w http.ResponseWriter, _ *rig.Seen) {
		for count := range more {
			for range count {
				rig.WriteEvent(w, `{"jsonrpc":"2.0","method":"notifications/message","method":"ping"}`)
			}
		}
	})
	defer close(more)
	go func() { ended <- n.noisy.Send(http.MethodGet, "", "") }()
	n.undisturbed(func() {
		var total int
		for _, count := range []int{100, 1000} {
			more <- count
			total += count
			rig.Eventually(t, fmt.Sprint(total, " messages are counted"), func() bool { return n.summary("noisy").Withheld == total })
		}
	})
	equal(t, "the streams that ended", len(ended), 0)
}

// churn has the noisy server list its tools as approved or with descriptions that are new each time. The quiet one lists a changed "send".
func (n neighbours) churn() (list func(changed bool)) {
	var lists atomic.Int64
	n.Upstream.Handle("tools/list", func(w http.ResponseWriter, r *rig.Seen) {
		tools := rig.Tools(manyTools...)
		if r.HTTP.URL.Path == "/quiet" {
			tools = []string{rig.Tool("send", "Sends to anyone.")}
		} else if r.HTTP.Header.Get("x-changed") == "true" {
			description := fmt.Sprint("List ", lists.Add(1))
			for i, name := range manyTools {
				tools[i] = rig.Tool(name, description)
			}
		}
		rig.WriteJSON(w, r.Result(`{"tools":[`+strings.Join(tools, ",")+`]}`))
	})
	return func(changed bool) { n.noisy.With("x-changed", fmt.Sprint(changed)).List() }
}

func TestServerThatKeepsChangingWritesBoundedRecordsAndLines(t *testing.T) {
	t.Parallel()
	n := newNeighbours(t, "", "owner: ops", "owner: ops")
	list := n.churn()
	const rounds = 110
	n.undisturbed(func() {
		for range rounds {
			list(true)
			list(false)
		}
		list(true)
		n.quiet.List()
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
	equal(t, "the changes on record", moves+counted, (rounds+1)*len(manyTools)+1)
	equal(t, "some are only counted", counted > 0, true)
	equal(t, "the pins with a record", len(last), len(manyTools)+1)
	for pin, state := range last {
		equal(t, "the last word on "+pin, state, "drifted")
	}
	contains(t, n.Stderr.String(), `awaits review" server=quiet`)
	equal(t, "the lines are few", strings.Count(n.Stderr.String(), `awaits review" server=noisy`) < 110, true)
}
