//go:build full

package fleet_test

import (
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"toolpin/e2e/rig"
)

func TestTaskStaysItsCallersWhileTheStoreIsDown(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "", "start")
	a, b := f.pair()
	start := func(task string) rig.Reply {
		f.server.Handle("start", answer(`{"task":{"taskId":"`+task+`","status":"working"}}`))
		return a.With("x-user", "ann").Call("start", "{}")
	}
	meddle := func(method, task string) func() rig.Reply {
		return func() rig.Reply { return b.With("x-user", "bob").Request(method, `{"taskId":"`+task+`"}`) }
	}
	contains(t, start("before").Body, `"before"`)
	f.server.Refuses(t, "not_allowed", meddle("tasks/cancel", "before"))

	f.db.Kill()
	for _, method := range []string{"tasks/get", "tasks/result", "tasks/cancel", "tasks/update"} {
		f.server.Refuses(t, "store_unavailable", meddle(method, "before"))
	}
	equal(t, "the owner's request, where the task is held", a.With("x-user", "ann").Request("tasks/get", `{"taskId":"before"}`).Reason(), "")
	equal(t, "a task that cannot be put on record", start("during").Reason(), "store_unavailable")

	f.db.Restart()
	rig.Eventually(t, "the task is on record", func() bool { return meddle("tasks/get", "during")().Reason() == "not_allowed" })
}

func TestNothingGoesOutWithoutItsEvidence(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "tools: {pay: {permissionClass: draft, evidence: [result, errors]}}", "pay")
	a, _ := f.pair()
	client := a.With("Mcp-Session-Id", "s")
	f.server.Handle("pay", answer(`{"task":{"taskId":"t","status":"working"}}`))
	client.Call("pay", `{"n":1}`)
	arrived, down, replied := make(chan string), make(chan bool), make(chan rig.Reply)
	f.server.Handle("pay", func(w http.ResponseWriter, r *rig.Seen) {
		reply := r.Result(rig.TextResult("paid"))
		arrived <- reply
		<-down
		rig.WriteEvent(w, reply+"\nid: 1")
	})
	go func() { replied <- client.Call("pay", `{"n":2}`) }()
	reply := <-arrived
	f.db.Kill()
	close(down)
	equal(t, "the result", (<-replied).Reason(), "store_unavailable")
	f.server.Handle("tasks/get", answer(`{"taskId":"t","status":"failed","statusMessage":"declined"}`))
	equal(t, "a task's failure", client.Request("tasks/get", `{"taskId":"t"}`).Reason(), "store_unavailable")

	f.awaitStore(false)
	f.db.Restart()
	f.awaitStore(true)
	contains(t, f.heard(client.With("Last-Event-ID", "0"), reply), "malformed_response")
	contains(t, client.Request("tasks/get", `{"taskId":"t"}`).Body, "declined")
}

// secret is a value that no pattern finds, so only a call's record tells toolpin to seal it.
const (
	secret     = "north-star"
	echoNotice = `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"about ` + secret + `"}}`
)

// withToken returns two replicas, and arguments whose token opens to the secret for the tool note.
func withToken(t *testing.T) (f *fleet, a, b *rig.Toolpin, arguments string) {
	f = newFleet(t, "pii: {fields: [{class: account, names: [account]}]}\ntools: {note: {dataClasses: [account], dataFields: [body]}}", "customer", "note")
	a, b = f.pair()
	f.server.Handle("customer", answer(`{"content":[],"structuredContent":{"account":"`+secret+`"}}`))
	return f, a, b, `{"body":"` + regexp.MustCompile(`enc_1Q\w+`).FindString(a.Call("customer", "{}").Body) + `"}`
}

// heard returns all that a client gets of a GET stream with these events.
func (f *fleet) heard(c rig.Client, events ...string) string {
	f.Helper()
	f.server.Handle(http.MethodGet, func(w http.ResponseWriter, _ *rig.Seen) {
		for _, data := range events {
			rig.WriteEvent(w, data)
		}
	})
	reply := c.Send(http.MethodGet, "", "")
	if reply.Status != http.StatusOK || reply.Err != nil || strings.Contains(reply.Body, "north") {
		f.Errorf("the client got %s", reply)
	}
	return reply.Body
}

func accepted(w http.ResponseWriter, _ *rig.Seen) { w.WriteHeader(http.StatusAccepted) }

func TestOpenedValueIsNotEchoedWhileTheStoreIsDown(t *testing.T) {
	t.Parallel()
	f, a, b, arguments := withToken(t)
	f.server.Handle("note", accepted)
	caller, listener := a.With("Mcp-Session-Id", "s"), b.With("Mcp-Session-Id", "s")
	caller.Call("note", arguments)
	seen := f.server.Calls()[1]
	contains(t, seen.Body, secret)
	contains(t, f.heard(listener, echoNotice), "about enc_1Q")

	f.db.Kill()
	equal(t, "notifications and text", f.heard(listener, echoNotice, secret, `{"detail":"`+secret+`"}`), "")
	contains(t, f.heard(listener, `{"jsonrpc":"2.0","id":9,"method":"elicitation/create","params":{"message":"`+secret+`"}}`), "toolpin/denied")
	contains(t, f.heard(listener, `{"jsonrpc":"2.0","id":`+string(seen.ID)+`,"error":{"code":1,"message":"`+secret+`"}}`), "store_unavailable")
	contains(t, f.heard(listener, seen.Result(rig.TextResult(secret))), "store_unavailable")

	// Once the store is back, nothing would tell another replica of these calls' values.
	f.server.Denies(caller, "note", arguments, "store_unavailable")
	f.server.Denies(rig.Client{T: t, URL: a.URL + "/messages?session=1"}, "note", arguments, "store_unavailable")
	f.server.Allows(caller, "customer", "{}")
}

func TestOpenedValueIsSealedOnEveryReplicaDuringAndAfterItsCall(t *testing.T) {
	t.Parallel()
	f, a, b, arguments := withToken(t)
	arrived, finish := make(chan bool), make(chan bool)
	f.server.Handle("note", func(w http.ResponseWriter, r *rig.Seen) {
		arrived <- true
		<-finish
		rig.WriteJSON(w, r.Result(rig.TextResult("ok")))
	})
	go func() { arrived <- a.With("Mcp-Session-Id", "s").Call("note", arguments).Text() == "ok" }()
	<-arrived
	contains(t, f.heard(b.With("Mcp-Session-Id", "s"), echoNotice), "about enc_1Q")
	close(finish)
	equal(t, "whether the call completes", <-arrived, true)
	contains(t, f.heard(b.With("Mcp-Session-Id", "s"), echoNotice), "about enc_1Q")
}

func TestOpenedValueIsNotEchoedByAReplicaThatLacksItsKey(t *testing.T) {
	t.Parallel()
	f, a, b, arguments := withToken(t)
	a.Reload(func() { rig.Command(t, nil, "keyring", "rotate", filepath.Join(a.Dir, "keyring")) })
	f.server.Handle("note", accepted)
	a.With("Mcp-Session-Id", "s").Call("note", arguments)
	contains(t, f.heard(a.With("Mcp-Session-Id", "s"), echoNotice), "about enc_1Q")
	equal(t, "the stream", f.heard(b.With("Mcp-Session-Id", "s"), echoNotice), "")
}
