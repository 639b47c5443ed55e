package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/envoy"
	"toolpin/internal/audit"
	"toolpin/internal/calls"
)

const (
	toolError     = `{"isError":true,"content":[{"type":"text","text":"declined"}]}`
	progressEvent = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"p","progress":1}}`
	// unattended is a write that needs nobody's agreement.
	unattended = "policy: {requiredApprovals: [], confirm: false}, "
)

// stall keeps each call of refund open until its request ends, after begin. It returns a channel that tells of each.
func stall(server *rig.Server, begin func(http.ResponseWriter)) chan struct{} {
	arrived := make(chan struct{}, 100)
	server.Handle("refund", func(w http.ResponseWriter, r *rig.Seen) {
		begin(w)
		arrived <- struct{}{}
		<-r.HTTP.Context().Done()
	})
	return arrived
}

func TestRepeatGetsTheStoredResultUnderItsOwnID(t *testing.T) {
	t.Parallel()
	p, server, ann := underContract(t, "permissionClass: draft, rateLimits: [{limit: 4, window: 1h}]")
	var runs atomic.Int64
	server.Handle("refund", func(w http.ResponseWriter, r *rig.Seen) {
		rig.WriteEvent(w, r.Result(rig.TextResult(fmt.Sprint("receipt-", runs.Add(1)))))
	})
	keyed := ann.With("Idempotency-Key", "k1")
	_, seen := server.Allows(keyed, "refund", `{"a":1,"b":2}`)
	equal(t, "the forwarded key", seen.HTTP.Header.Get("Idempotency-Key"), "k1")

	p.Kill()
	p.Start()
	ann = p.With("x-user", "ann")
	for range 5 {
		repeat := ann.Post(`{"jsonrpc":"2.0","id":"again","method":"tools/call","params":{"name":"refund","arguments":{"b":2.0,"a":1},"_meta":{"toolpin/idempotencyKey":"k1"}}}`)
		equal(t, "the replay", string(repeat.Message().ID)+repeat.Text(), `"again"receipt-1`)
		contains(t, repeat.Body, `"toolpin/replay":{"decisionId":"`+seen.HTTP.Header.Get("x-toolpin-decision-id"))
	}
	server.Denies(ann.With("Idempotency-Key", "k1"), "refund", `{"a":2}`, "idempotency_conflict")
	server.Allows(p.With("x-user", "bob", "Idempotency-Key", "k1"), "refund", `{"a":1,"b":2}`)
	server.Allows(ann, "refund", `{"a":1,"b":2}`)
	server.Allows(ann, "refund", `{"a":1,"b":2}`)
	lacks(t, p.Traces(), "receipt-1")
}

func TestDerivedKeyLastsItsWindow(t *testing.T) {
	t.Parallel()
	_, server, ann := underContract(t, "execution: {idempotency: required, derivedKeyTTL: 3s}")
	_, first := server.Allows(ann, "refund", "{}")
	equal(t, "the repeat's mark", ann.Call("refund", "{}").Header.Get("x-toolpin-replay"), "true")
	server.Allows(ann, "refund", `{"other":1}`)
	rig.Eventually(t, "the key expires", func() bool { return ann.Call("refund", "{}").Header.Get("x-toolpin-replay") == "" })
	if before, after := first.HTTP.Header.Get("Idempotency-Key"), server.Calls()[2].HTTP.Header.Get("Idempotency-Key"); before == "" || before == after {
		t.Errorf("the server got the keys %q and %q", before, after)
	}

	twin := `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"refund","arguments":{"twin":1}}}`
	before := len(server.Seen())
	contains(t, ann.Post(fmt.Sprintf("["+twin+","+twin+"]", 1, 2)).Body, "call_in_progress")
	equal(t, "the requests that the server saw", len(server.Seen()), before)
}

func TestToolErrorFreesADerivedKeyUnlessIrreversible(t *testing.T) {
	t.Parallel()
	for class, runs := range map[string]int{"reversible-write": 2, "irreversible-write": 1} {
		_, server, ann := underContract(t, unattended+"execution: {idempotency: required}, permissionClass: "+class)
		server.Handle("refund", func(w http.ResponseWriter, r *rig.Seen) { rig.WriteJSON(w, r.Result(toolError)) })
		for range 2 {
			equal(t, "the result", ann.Call("refund", "{}").Text(), "declined")
		}
		equal(t, "the runs of "+class, len(server.Calls()), runs)
	}
}

func TestWriteThatTimedOutIsNotRunAgain(t *testing.T) {
	t.Parallel()
	beginStream := func(w http.ResponseWriter) { rig.WriteEvent(w, progressEvent) }
	beginJSON := func(w http.ResponseWriter) {
		rig.WriteJSON(w, `{"jsonrpc":`)
		w.(http.Flusher).Flush()
	}
	beginHeaders := func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.(http.Flusher).Flush()
	}
	for _, mode := range []string{"default", "full duplex", "streamed"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			const contract = unattended + "permissionClass: irreversible-write, execution: {timeoutSeconds: 1, rollback: void-refund}"
			p, server, ann := underContract(t, contract, fmt.Sprint("--full-duplex=", mode == "full duplex"))
			if mode == "streamed" {
				p = rig.Serve(t, rig.Options{Config: rig.Config("", "tools: {refund: {"+contract+"}}")})
				ann = rig.Envoy(t, envoy.Proxy{Server: rig.Name, Processor: p.GRPC}, server.URL)
				ann.List()
			}
			for name, begin := range map[string]func(http.ResponseWriter){"silence": func(http.ResponseWriter) {}, "headers": beginHeaders, "stream": beginStream, "json": beginJSON} {
				stall(server, begin)
				arguments := `{"case":"` + name + `"}`
				reply := ann.Call("refund", arguments)
				if name == "silence" || mode != "streamed" {
					equal(t, "the denial after "+name, reply.Reason(), "timeout")
				} else if reply.Err == nil {
					t.Errorf("after %s, want a reset, got %+v", name, reply)
				}
				rig.Eventually(t, "the outcome is unknown", func() bool { return ann.Call("refund", arguments).Reason() == "outcome_unknown" })
			}
			equal(t, "the runs", len(server.Calls()), 4)

			for name, rest := range map[string]func(http.ResponseWriter, *rig.Seen){
				"ok": func(w http.ResponseWriter, r *rig.Seen) { rig.WriteEvent(w, r.Result(rig.TextResult("ok"))) },
				"":   func(http.ResponseWriter, *rig.Seen) {},
			} {
				server.Handle("refund", func(w http.ResponseWriter, r *rig.Seen) {
					beginHeaders(w)
					rest(w, r)
				})
				if reply := ann.Call("refund", `{"then":"`+name+`"}`); reply.Err != nil || reply.Status != http.StatusOK || !strings.Contains(reply.Body, name) {
					t.Errorf("a response with early headers gives %s", reply)
				}
			}
			server.Handle("refund", nil)
			id := fmt.Sprint(server.Denies(ann, "refund", `{"case":"json"}`, "outcome_unknown").Denial()["callId"])
			p.Audited("the rollback", func(r *audit.Record) bool {
				return r.DecisionID == id && r.Outcome == "unknown" && r.Rollback == "void-refund"
			})
			contains(t, p.Do("calls", "list"), id, "void-refund")
			p.Do("calls", "clear", id, "--reason", "nothing was paid")
			server.Allows(ann, "refund", `{"case":"json"}`)
		})
	}
}

func TestFailureAfterProgressIsPartialUntilItsKeyExpires(t *testing.T) {
	t.Parallel()
	p, server, ann := underContract(t, unattended+"permissionClass: reversible-write, execution: {idempotency: required, derivedKeyTTL: 3s}")
	server.Handle("refund", func(w http.ResponseWriter, r *rig.Seen) {
		rig.WriteEvent(w, progressEvent)
		rig.WriteEvent(w, r.Result(toolError))
	})
	server.Allows(ann, "refund", "{}")
	server.Denies(ann, "refund", "{}", "outcome_unknown")
	p.Audited("a partial outcome", func(r *audit.Record) bool { return r.Outcome == "partial" })
	server.Handle("refund", nil)
	rig.Eventually(t, "the key expires", func() bool { return ann.Call("refund", "{}").Text() == "ok" })
}

func TestCrashLeavesACheckpointAndTellsPeople(t *testing.T) {
	t.Parallel()
	var hooks rig.Output
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(&hooks, r.Header.Get("webhook-signature")[:3], string(body))
	}))
	defer receiver.Close()
	server := rig.NewServer(t, rig.Tool("refund", "Refunds."))
	p := rig.Run(t, server.URL, rig.Options{
		Config: rig.Config("webhooks: [{url: '"+receiver.URL+"', secretEnv: HOOK}]",
			"tools: {refund: {permissionClass: irreversible-write, execution: {checkpoint: before-side-effect, rollback: void-refund}}}"),
		Env: []string{"HOOK=whsec_" + strings.Repeat("A", 44)},
	})
	hooked := func(parts ...string) {
		t.Helper()
		rig.Eventually(t, "a webhook says "+parts[0], func() bool { return strings.Contains(hooks.String(), parts[0]) })
		contains(t, hooks.String(), parts...)
	}
	p.List()
	const arguments = `{"invoice":"INV-90817"}`
	approval := approvalID(p.Call("refund", arguments))
	hooked("approval_request", approval, "v1,")
	p.Do("approvals", "approve", approval)

	arrived, client := stall(server, func(http.ResponseWriter) {}), p.Client
	go client.Call("refund", arguments)
	<-arrived
	server.Denies(p.Client, "refund", arguments, "call_in_progress")
	p.Kill()
	id := server.Calls()[0].HTTP.Header.Get("x-toolpin-decision-id")
	p.Audited("the checkpoint", func(r *audit.Record) bool { return r.Event == audit.Checkpoint && r.DecisionID == id })

	p.Start()
	server.Denies(p.Client, "refund", arguments, "outcome_unknown")
	equal(t, "the checkpoint's input", string(compact(t, rig.JSON[calls.Evidence](p, "calls", "show", id).Input)), arguments)
	hooked("outcome_unknown", id, "void-refund")

	server.SetTools(rig.Tool("refund", "Refunds twice."), rig.Tool("extra", ""))
	p.List()
	hooked(`"drift"`, "description")
	hooked("new_tool", "extra")
	lacks(t, p.Traces()+hooks.String(), "INV-90817")
	contains(t, p.Do("audit", "verify"), "intact")
}

func TestEvidenceIsStoredBeforeTheResultReturns(t *testing.T) {
	t.Parallel()
	p, server, ann := underContract(t, "bind: {by: caller.user}, evidence: [validated-input, diff, result, errors]")
	server.Handle("refund", func(w http.ResponseWriter, r *rig.Seen) {
		rig.WriteJSON(w, r.Result(rig.TextResult("--- a\n+++ b\n@@ -1 +1 @@\n-owed\n+settled\n")))
	})
	_, good := server.Allows(ann, "refund", `{"invoice":"INV-90817","by":"mallory"}`)
	server.Handle("refund", func(w http.ResponseWriter, r *rig.Seen) {
		rig.WriteJSON(w, `{"jsonrpc":"2.0","id":`+string(r.ID)+`,"error":{"code":1,"message":"ledger closed"}}`)
	})
	_, bad := server.Allows(ann, "refund", `{}`)
	p.Kill()
	lacks(t, p.Traces(), "INV-90817", "+settled", "ledger closed")

	p.Start()
	id := good.HTTP.Header.Get("x-toolpin-decision-id")
	contains(t, p.Do("calls", "show", id), "INV-90817", `by from "mallory" to "ann"`, "diff:\n--- a", "result:", "completed")
	contains(t, p.Do("calls", "show", bad.HTTP.Header.Get("x-toolpin-decision-id")), "ledger closed", "failed")
	contains(t, p.TryAs(p.Do("operators", "add", "r", "--roles", "reviewer"), "calls", "show", id).Stderr, "lacks the role auditor")
}
