//go:build full

package fleet_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"toolpin/e2e/rig"
	"toolpin/internal/limit"
)

// chore matches a heartbeat (a commit of nothing), a poll, a sweep and an anchor.
var chore = regexp.MustCompile(`"1" "0" "0"$|estore/revision|"lease/|"\[erun/"|"anchor/`)

// commands returns what clients send to the store while do runs, without the replicas' own polls and chores.
func (f *fleet) commands(do func()) (lines []string) {
	conn, err := net.Dial("tcp", f.valkey().Addr)
	rig.Must(f, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "MONITOR\r\n")
	rig.Must(f, err)
	feed := bufio.NewScanner(conn)
	feed.Scan()
	do()
	f.valkey().Do("ECHO", "finished")
	for feed.Scan() && !strings.Contains(feed.Text(), "finished") {
		if line := feed.Text(); strings.Contains(line, `] "EVAL`) && !chore.MatchString(line) {
			lines = append(lines, line)
		}
	}
	rig.Must(f, feed.Err())
	return lines
}

func TestAllOfACallsLimitsTakeOneRoundTrip(t *testing.T) {
	t.Parallel()
	f := newFleet(t, `tools:
  limited:
    rateLimits: [{limit: 99, window: 1h}, {per: [user], limit: 99, window: 2h}]
    quotas: [{limit: 99, period: month}]
  slotted:
    rateLimits: [{limit: 99, window: 1h}]
    concurrency: [{limit: 1}, {per: [user], limit: 1}]`, "free", "limited", "slotted")
	f.must("store", "init")
	ann := f.add().With("x-user", "ann", "Mcp-Session-Id", "s")
	ann.List()
	// The listing's own change is fetched once more by the poll.
	rig.Eventually(t, "the store is quiet", func() bool { return len(f.commands(func() { time.Sleep(500 * time.Millisecond) })) == 0 })
	trips := func(tool string) []string {
		return f.commands(func() {
			for range 10 {
				f.server.Allows(ann, tool, "{}")
			}
		})
	}
	equal(t, "the trips of calls without limits", strings.Join(trips("free"), "\n"), "")
	equal(t, "the trips of calls under three limits", len(trips("limited")), 10)
	// Without a session id, a replica looks now and then whether the path is a 2024-11-05 endpoint.
	ann.Headers = ann.Headers[:2]
	if len(trips("free")) > 2 {
		t.Error("calls without a session read the store")
	}
	ann = ann.With("Mcp-Session-Id", "s")
	// Each call also frees its slots, and one may be open when leases are renewed.
	if lines := trips("slotted"); len(lines) < 20 || len(lines) > 22 {
		t.Errorf("ten calls with slots made %d trips:\n%s", len(lines), strings.Join(lines, "\n"))
	}
}

// hang keeps calls that have the argument "hang" open until their request ends, and tells of each.
func (f *fleet) hang(tool string) chan *rig.Seen {
	arrived := make(chan *rig.Seen, 10)
	f.server.Handle(tool, func(w http.ResponseWriter, r *rig.Seen) {
		if !strings.Contains(r.Body, "hang") {
			rig.WriteJSON(w, r.Result(rig.TextResult("ok")))
			return
		}
		arrived <- r
		<-r.HTTP.Context().Done()
	})
	return arrived
}

func TestKilledReplicaLeavesItsSlotsAndACheckpoint(t *testing.T) {
	t.Parallel()
	f := newFleet(t, `tools:
  read: {concurrency: [{limit: 2}]}
  write: {permissionClass: draft, execution: {idempotency: required, checkpoint: before-side-effect}}`, "read", "write")
	a, b := f.pair()
	reads, writes := f.hang("read"), f.hang("write")
	go a.Call("read", `{"hang":1}`)
	go a.Call("write", `{"hang":1}`)
	<-reads
	id := (<-writes).HTTP.Header.Get("x-toolpin-decision-id")
	f.server.Denies(b.Client, "write", `{"hang":1}`, "call_in_progress")
	a.Kill()

	// A batch needs both slots. The single calls between keep the count in use.
	const call = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"read"}}`
	both := func() bool {
		return b.Post(fmt.Sprintf("["+call+","+call+"]", 1, 2)).Header.Get("x-toolpin-reason") == ""
	}
	equal(t, "two slots just after the kill", both(), false)
	rig.Eventually(t, "the slot is back", func() bool {
		time.Sleep(200 * time.Millisecond)
		f.server.Allows(b.Client, "read", "{}")
		return both()
	})
	rig.Eventually(t, "the write's outcome is unknown", func() bool { return b.Call("write", `{"hang":1}`).Reason() == "outcome_unknown" })
	contains(t, b.Do("calls", "show", id), "hang")
}

func TestLongCallsKeepTheirSlotsUntilAnyReplicaSettlesThem(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "tools: {open: {concurrency: [{limit: 1}]}, count: {concurrency: [{limit: 1}]}}")
	f.server.SetTools(rig.Tool("open", ""), countTool)
	a, b := f.pair()
	arrived := f.hang("open")
	go a.Call("open", `{"hang":1}`)
	<-arrived
	f.server.Handle("count", func(w http.ResponseWriter, _ *rig.Seen) { w.WriteHeader(http.StatusAccepted) })
	later := func(p *rig.Toolpin, id int) string {
		return p.With("Mcp-Session-Id", "s").Post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"count"}}`, id)).Reason()
	}
	equal(t, "the first call's denial", later(a, 1), "")
	for end := time.Now().Add(2*limit.Term + time.Second); time.Now().Before(end); time.Sleep(500 * time.Millisecond) {
		f.server.Denies(b.Client, "open", "{}", "rate_limited")
		f.server.Denies(b.Client, "count", "{}", "rate_limited")
	}

	settle := func(p *rig.Toolpin, id int, output string) (reply rig.Reply) {
		f.server.Handle(http.MethodGet, func(w http.ResponseWriter, _ *rig.Seen) {
			rig.WriteEvent(w, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":{"content":[],"structuredContent":%s}}`, id, output))
		})
		return p.With("Mcp-Session-Id", "s").Send(http.MethodGet, "", "")
	}
	equal(t, "the result on another replica", string(settle(b, 1, `{"n":1}`).Message().Result.StructuredContent), `{"n":1}`)
	equal(t, "the next call's denial", later(b, 2), "")
	equal(t, "the denial of the one after", later(a, 3), "rate_limited")
	equal(t, "a bad result on another replica", settle(a, 2, "{}").Reason(), "invalid_result")
	equal(t, "a result of no call", settle(a, 9, `{"n":1}`).Reason(), "malformed_response")
}
