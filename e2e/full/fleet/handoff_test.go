//go:build full

package fleet_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"toolpin/e2e/rig"
)

const countTool = `{"name":"count","inputSchema":{"type":"object"},"outputSchema":{"type":"object","required":["n"]}}`

func TestTaskHoldsItsSlotUntilAnotherReplicaChecksItsResult(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "concurrency: [{limit: 1}]")
	f.server.SetTools(countTool)
	a, b := f.pair()
	f.server.Handle("count", answer(`{"task":{"taskId":"t","status":"working"}}`))
	f.server.Allows(a.Client, "count", "{}")
	f.server.Denies(b.Client, "count", "{}", "rate_limited")

	f.server.Handle("tasks/result", answer(`{"content":[],"structuredContent":{}}`))
	equal(t, "the denial of a bad result", b.Request("tasks/result", `{"taskId":"t"}`).Reason(), "invalid_result")
	f.server.Allows(a.Client, "count", "{}")
}

// A replica drains only once it holds no waiting call, so its exit shows that it has let go.
func TestReplicaLetsGoOfCallsThatAnotherHasSettled(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "tools: {write: {permissionClass: draft, execution: {idempotency: required}}}")
	f.top = "drainTimeout: 10m"
	f.server.SetTools(countTool, rig.Tool("write", ""))
	a, b := f.pair()
	f.server.Handle(http.MethodPost, accepted)
	idle := f.legacy(a.Client, "/messages?session=idle")
	const endpoint = "/messages?session=1"
	stream := f.legacy(b.Client, endpoint)
	for _, tool := range []string{"count", "write"} {
		contains(t, stream.relay(f.post(a.Client, endpoint, tool, "{}").Result(counted)), counted)
	}
	a.Stop()
	idle.next()
	if errors.Is(idle.lines.Err(), context.DeadlineExceeded) {
		t.Fatal("the drain lasted until the idle stream's client gave up")
	}
	contains(t, stream.relay(f.post(b.Client, endpoint, "write", "{}").Result("{}")), "toolpin/replay")
}
