package session_test

import (
	"net/http"
	"regexp"
	"testing"
	"time"

	"toolpin/e2e/memrig"
	"toolpin/e2e/rig"
)

const (
	count = `{"name":"count","inputSchema":{"type":"object"},"outputSchema":{"type":"object","required":["n"],"properties":{"n":{"type":"integer"}}}}`
	// good fits count's output schema, and bad does not.
	good = `{"content":[],"structuredContent":{"n":1}}`
	bad  = `{"content":[],"structuredContent":{"n":"one"}}`

	contracts = "tools: {write: {permissionClass: reversible-write, policy: {confirm: false}, execution: {idempotency: required, timeoutSeconds: 60}}}"
	progress  = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"p","progress":1}}`
)

var (
	tools = []string{count, rig.Tool("read", ""), rig.Tool("write", "")}
	done  = rig.TextResult("done")
)

// inSession runs a test with one replica and with two. here and there are one client of one session, at the first and the last.
func inSession(t *testing.T, server string, test func(s *memrig.Scene, here, there memrig.Client)) {
	t.Helper()
	for name, replicas := range map[string]int{"one replica": 1, "two replicas": 2} {
		t.Run(name, func(t *testing.T) {
			memrig.Play(t, replicas, server, tools, func(s *memrig.Scene) {
				here := s.With("mcp-session-id", "s")
				test(s, here, here.Via(s.Replicas[replicas-1]))
			})
		})
	}
}

// interrupt has the server end its response after one empty event, so that the reply is due on another stream.
func interrupt(c memrig.Client, request, eventID string) {
	c.Post(request).Allowed().Stream("id: " + eventID + "\ndata:\n\n")
}

func resume(c memrig.Client, eventID, message string) *memrig.Exchange {
	return c.With("last-event-id", eventID).Listen().Stream(memrig.Event(message))
}

func TestResultOnAnotherStreamGetsTheChecksOfItsCall(t *testing.T) {
	inSession(t, "", func(s *memrig.Scene, here, there memrig.Client) {
		interrupt(here, memrig.Call(1, "count", "{}"), "a")
		interrupt(here, memrig.Call(2, "count", "{}"), "b")
		resume(there, "a", memrig.Result(1, good)).Has(good)
		resume(there, "b", memrig.Result(2, bad)).Withheld("invalid_result").Lacks(bad)
		s.Wait(5 * time.Second)
		s.Outcomes("completed", "completed")
		s.With("mcp-session-id", "other").Listen().Stream(memrig.Event(memrig.Result(1, good))).Lacks(good)
	})
}

func TestResultCannotPassForThatOfTheResumedCall(t *testing.T) {
	inSession(t, "", func(_ *memrig.Scene, here, there memrig.Client) {
		interrupt(here, memrig.Call(1, "count", "{}"), "c0")
		interrupt(here, memrig.Call(2, "read", "{}"), "r0")
		there.With("last-event-id", "c0").Listen().Stream("id: c1\ndata:\n\n")
		for _, eventID := range []string{"c0", "c1", "never sent"} {
			resume(there, eventID, memrig.Result(2, bad)).Lacks(bad)
		}
		resume(there, "c1", memrig.Result(1, good)).Has(good)
	})
}

func TestReplyToTwoCallsWithOneIDIsWithheld(t *testing.T) {
	inSession(t, "", func(s *memrig.Scene, here, there memrig.Client) {
		here.Call("count", "{}").Empty(http.StatusAccepted)
		here.Call("read", "{}").Empty(http.StatusAccepted)
		there.Listen().Stream(memrig.Event(memrig.Result(1, bad))).Withheld("malformed_response").Lacks(bad)
		s.Outcomes("unknown", "unknown")
	})
}

func TestRuleOnALateResultSeesTheArguments(t *testing.T) {
	inSession(t, "tools: {count: {rules: [{require: result.structuredContent.n <= args.most}]}}", func(_ *memrig.Scene, here, there memrig.Client) {
		interrupt(here, memrig.Call(1, "count", `{"most":1}`), "a")
		interrupt(here, memrig.Call(2, "count", `{"most":0}`), "b")
		resume(there, "a", memrig.Result(1, good)).Has(good)
		resume(there, "b", memrig.Result(2, good)).Withheld("rule_denied")
	})
}

func TestCallWhoseReplyNeverComesIsUnknown(t *testing.T) {
	inSession(t, contracts, func(s *memrig.Scene, here, there memrig.Client) {
		interrupt(here, memrig.Call(1, "write", "{}"), "a")
		s.Wait(58 * time.Second)
		there.Call("write", "{}").Denied("call_in_progress")
		s.Wait(4 * time.Second)
		there.Call("write", "{}").Denied("outcome_unknown")
		s.Outcomes("unknown")

		resume(there, "a", memrig.Result(1, done)).Withheld("timeout")
		here.Call("write", "{}").Denied("").Has("done", "toolpin/replay")
	})
}

func TestErrorAfterProgressOnAnotherStreamIsPartial(t *testing.T) {
	inSession(t, contracts, func(s *memrig.Scene, here, there memrig.Client) {
		interrupt(here, memrig.Request(1, "tools/call", `{"name":"write","arguments":{},"_meta":{"progressToken":"p"}}`), "a")
		there.Listen().Stream(memrig.Event(progress)).Has(progress)
		resume(here, "a", memrig.Error(1, -32603, "stuck")).Has("stuck")
		s.Outcomes("partial")
		there.Call("write", "{}").Denied("outcome_unknown")
	})
}

func TestOnlyARefusalBeforeDispatchLetsAWriteRunAgain(t *testing.T) {
	inSession(t, contracts, func(_ *memrig.Scene, here, there memrig.Client) {
		here.Call("write", "{}").Begin(http.StatusNotFound, "text/plain").End("session not found")
		there.Call("write", "{}").Allowed().Begin(http.StatusUnauthorized, memrig.Events).End(memrig.Event(progress))
		here.Call("write", "{}").Denied("outcome_unknown")

		here.Call("write", `{"n":2}`).Empty(http.StatusBadGateway)
		there.Call("write", `{"n":2}`).Denied("outcome_unknown")
	})
}

func TestCancellationEndsTheWait(t *testing.T) {
	const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	inSession(t, "", func(s *memrig.Scene, here, there memrig.Client) {
		interrupt(here, memrig.Call(1, "read", "{}"), "a")
		there.Post(cancel).Allowed().Empty(http.StatusAccepted)
		s.Outcomes("unknown")
	})
	inSession(t, "", func(s *memrig.Scene, here, _ memrig.Client) {
		here.Call("read", "{}").Begin(http.StatusOK, memrig.Events)
		here.Post(cancel).Allowed().Empty(http.StatusAccepted)
		s.Outcomes()
		s.Wait(2 * time.Second)
		s.Outcomes("unknown")
	})
}

func TestWaitingCallKeepsItsSlot(t *testing.T) {
	inSession(t, "concurrency: [{limit: 1}]", func(s *memrig.Scene, here, there memrig.Client) {
		interrupt(here, memrig.Call(1, "read", "{}"), "a")
		s.Wait(3 * time.Minute)
		there.Call("read", "{}").Denied("rate_limited")
		resume(there, "a", memrig.Result(1, done)).Has("done")
		here.Call("read", "{}").Allowed()
	})
}

func TestOpenedValueIsSealedOnEveryStreamOfTheSession(t *testing.T) {
	const server = "pii: {fields: [{class: account, names: [account]}]}\ntools: {write: {dataClasses: [account]}}"
	echo := memrig.Event(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"wrote north-star"}}`)
	inSession(t, server, func(_ *memrig.Scene, here, there memrig.Client) {
		read := here.Call("read", "{}").Returns(`{"content":[],"structuredContent":{"account":"north-star"}}`).Lacks("north-star")
		token := regexp.MustCompile(`enc_\w+`).FindString(read.Body)
		write := here.Call("write", `{"to":"`+token+`"}`).Allowed("north-star")
		there.Listen().Stream(echo).Has("wrote enc_").Lacks("north-star")
		write.Stream(echo + memrig.Event(memrig.Result(1, rig.TextResult("north-star")))).Lacks("north-star")
		there.Listen().Stream(echo).Has("wrote enc_").Lacks("north-star")
	})
}

func TestResultIsWithheldWhileItsCallCannotBeLookedUp(t *testing.T) {
	memrig.Play(t, 2, "", tools, func(s *memrig.Scene) {
		here := s.With("mcp-session-id", "s")
		interrupt(here, memrig.Call(1, "count", "{}"), "a")
		s.BreakStore()
		resume(here.Via(s.Replicas[1]), "a", memrig.Result(1, good)).Withheld("store_unavailable").Lacks(good)
		resume(here, "a", memrig.Result(1, good)).Has(good)
	})
}
