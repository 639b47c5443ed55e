package guard_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"toolpin/e2e/memrig"
	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/internal/audit"
	"toolpin/internal/guard"
	"toolpin/internal/policy"
)

const (
	send  = `{"name":"send","inputSchema":{"type":"object","additionalProperties":false,"properties":{"n":{"type":"integer"},"url":{"type":"string"},"by":{"type":"string"}}}}`
	count = `{"name":"count","inputSchema":{"type":"object"},"outputSchema":{"type":"object","required":["n"],"properties":{"n":{"type":"integer"}}}}`
	// once is the contract of a write that needs nobody's consent.
	once = "permissionClass: reversible-write, policy: {confirm: false}, execution: {idempotency: required}"
)

var (
	tools = []string{send, count}
	done  = rig.TextResult("done")
)

func play(t *testing.T, server string, test func(*memrig.Scene)) {
	t.Helper()
	memrig.Play(t, 1, server, tools, test)
}

func explain(s *memrig.Scene, tool, arguments string) guard.Explanation {
	return memrig.Do(s.Replica, admin.Explain, guard.Supposition{Server: rig.Name, Tool: tool, Caller: policy.Caller{User: "ann", Tenant: "acme"}, Arguments: []byte(arguments)})
}

func TestEnforcementExplainAndObserveModeGiveOneReason(t *testing.T) {
	cases := []struct{ server, tool, arguments, reason string }{
		{"environments: [staging]", "send", "{}", "server_unregistered"},
		{"deny: [{users: [ann], tools: [send]}]", "send", "{}", "not_allowed"},
		{"requireContract: true", "send", "{}", "not_allowed"},
		{"tools: {send: {permissionClass: read-only, credentials: {scope: [mail]}}}", "send", "{}", "credentials_insufficient"},
		{"", "steal", "{}", "tool_unlisted"},
		{"", "send", `{"n":"one"}`, "invalid_arguments"},
		{"", "send", `[]`, "invalid_arguments"},
		{"tools: {send: {inputSchema: {required: [url]}}}", "send", "{}", "invalid_arguments"},
		{"rules: [{require: args.n < 5}]", "send", `{"n":5}`, "rule_denied"},
		{"rules: [{require: args.n < 5}]", "send", "{}", "rule_denied"},
		{"tools: {send: {bind: {author: caller.user}}}", "send", "{}", "rule_denied"},
		{"tools: {send: {egress: {domains: [docs.example], urls: [url]}}}", "send", `{"url":"https://other.example/"}`, "egress_denied"},
		{"tools: {send: {egress: {domains: [docs.example], urls: [link]}}}", "send", "{}", "egress_denied"},
		{"tools: {send: {permissionClass: reversible-write}}", "send", "{}", "confirmation_required"},
		{"tools: {send: {permissionClass: irreversible-write}}", "send", "{}", "approval_required"},
	}
	for _, c := range cases {
		t.Run(c.reason, func(t *testing.T) {
			play(t, "", func(s *memrig.Scene) {
				s.Reconfigure(memrig.Config("environment: production\nmode: observe", c.server))
				observed := s.Call(c.tool, c.arguments).Allowed(c.arguments)
				records := s.Replica.Records(audit.Filter{DecisionID: observed.DecisionID, Event: audit.Decision})
				if len(records) != 1 || records[0].Verdict != audit.WouldDeny || records[0].Reason != c.reason {
					s.T.Errorf("under %s, observe mode records %+v", c.server, records)
				}
				s.Reconfigure(memrig.Config("environment: production", c.server))
				if e := explain(s, c.tool, c.arguments); string(e.Reason) != c.reason || e.Decision != audit.Deny {
					s.T.Errorf("under %s, explain says %+v", c.server, e)
				}
				s.Call(c.tool, c.arguments).Denied(c.reason)
			})
		})
	}
}

func TestBlockHoldsInObserveMode(t *testing.T) {
	play(t, "", func(s *memrig.Scene) {
		s.Reconfigure(memrig.Config("mode: observe", ""))
		memrig.Do(s.Replica, admin.Block, policy.Block{Server: rig.Name, Tool: "send"})
		s.Call("send", "{}").Denied("blocked")
		s.Post(`{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call"}`).Denied("malformed_request")
		s.Call("steal", "{}").Allowed()
	})
}

func TestBoundArgumentIsHiddenAndComesFromTheCaller(t *testing.T) {
	play(t, "tools: {send: {bind: {by: caller.user}}}", func(s *memrig.Scene) {
		s.List(tools...).Has(`"url"`).Lacks(`"by"`)
		s.Call("send", "{}").Allowed(`"by":"ann"`)
	})
}

func TestOneDenialStopsAWholeBatchAndTakesNothing(t *testing.T) {
	play(t, "rateLimits: [{limit: 1, window: 1m}]\ntools: {count: {"+once+"}}", func(s *memrig.Scene) {
		batch := func(calls ...string) *memrig.Exchange {
			x := s.Post("[" + strings.Join(calls, ",") + "]")
			if x.Forwarded {
				s.T.Fatalf("the server got %s", x.Sent)
			}
			return x
		}
		batch(memrig.Call(1, "send", "{}"), memrig.Call(2, "steal", "{}")).Has(`"id":1`, `"id":2`, "tool_unlisted")
		batch(memrig.Call(1, "count", "{}"), memrig.Call(2, "count", "{}")).Has("call_in_progress")
		s.Call("send", "{}").Allowed()
	})
}

func TestRateLimitCountsCallsAndNotExplanations(t *testing.T) {
	play(t, "rateLimits: [{per: [user], limit: 1, window: 10s}]", func(s *memrig.Scene) {
		if e := explain(s, "send", "{}"); e.Decision != audit.Allow {
			s.T.Errorf("before the first call, explain says %+v", e)
		}
		s.Call("send", "{}").Allowed()
		s.Call("send", "{}").Denied("rate_limited").Has("retryAfterMs")
		if e := explain(s, "send", "{}"); e.Reason != "rate_limited" {
			s.T.Errorf("at the limit, explain says %+v", e)
		}
		s.As("bob").Call("send", "{}").Allowed()
		s.Wait(10 * time.Second)
		s.Call("send", "{}").Allowed()
	})
}

func TestSlotIsHeldForAsLongAsItsCallRuns(t *testing.T) {
	play(t, "concurrency: [{limit: 1}]", func(s *memrig.Scene) {
		first := s.Call("send", "{}").Allowed()
		s.Wait(5 * time.Minute)
		s.Call("send", "{}").Denied("rate_limited")
		first.Returns(done)
		s.Call("send", "{}").Allowed()
	})
}

func TestConfirmationCodeWorksOnce(t *testing.T) {
	play(t, "tools: {send: {permissionClass: reversible-write}}", func(s *memrig.Scene) {
		s.List(tools...).Has("_confirm")
		confirmed := `{"_confirm":"` + s.Call("send", "{}").Denied("confirmation_required").Denial()["code"].(string) + `"}`
		s.Call("send", confirmed).Allowed(`"arguments":{}`).Returns(done).Has("done")
		s.Call("send", confirmed).Denied("confirmation_required")
	})
}

func TestApprovalRunsOneCall(t *testing.T) {
	play(t, "tools: {send: {permissionClass: irreversible-write, execution: {checkpoint: before-side-effect}, evidence: [validated-input, result]}}", func(s *memrig.Scene) {
		id := s.Call("send", `{"n":1}`).Denied("approval_required").Denial()["approvalId"].(string)
		memrig.Do(s.Replica, admin.ApproveCall, admin.Target{ID: id})
		s.Call("send", `{"n":2}`).Denied("approval_required")
		s.Call("send", `{"n":1}`).Allowed().Unsent()
		ran := s.Call("send", `{"n":1}`).Allowed()
		s.Call("send", `{"n":1}`).Denied("call_in_progress")
		ran.Returns(done)
		s.Call("send", `{"n":1}`).Denied("approval_required")
		if evidence := memrig.Do(s.Replica, admin.ShowCall, admin.Target{ID: ran.DecisionID}); !strings.Contains(string(evidence.Result), "done") {
			s.T.Errorf("the evidence is %+v", evidence)
		}
	})
}

func TestRepeatGetsTheFirstResultOrIsHeldOff(t *testing.T) {
	play(t, "tools: {send: {"+once+"}}", func(s *memrig.Scene) {
		s.Call("send", `{"n":1}`).Returns(done)
		s.Call("send", `{"n":1}`).Denied("").Has("done", "toolpin/replay")
		if e := explain(s, "send", `{"n":1}`); e.Decision != audit.Replay {
			s.T.Errorf("explain says %+v", e)
		}
		s.Call("send", `{"n":2}`).Allowed()
		s.Replica.Crash()
		s.Call("send", `{"n":2}`).Denied("outcome_unknown")
	})
}

func TestStoreOutageStopsOnlyWhatNeedsTheStore(t *testing.T) {
	play(t, "tools: {send: {"+once+", evidence: [result]}}", func(s *memrig.Scene) {
		running := s.Call("send", `{"n":1}`).Allowed()
		s.BreakStore()
		running.Returns(done).Withheld("store_unavailable").Lacks(`"done"`)
		s.Call("send", `{"n":2}`).Denied("store_unavailable")
		s.Call("count", "{}").Allowed()
	})
}

func TestResultIsChecked(t *testing.T) {
	play(t, "tools: {count: {rules: [{require: result.structuredContent.n <= args.most}], execution: {maxResultBytes: 200}}}", func(s *memrig.Scene) {
		returning := func(result string) *memrig.Exchange { return s.Call("count", `{"most":5}`).Returns(result) }
		returning(`{"content":[],"structuredContent":{"n":5}}`).Withheld("").Has(`"n":5`)
		returning(`{"content":[],"structuredContent":{"n":6}}`).Withheld("rule_denied").Lacks(`"n":6`)
		returning(`{"content":[],"structuredContent":{"n":"five"}}`).Withheld("invalid_result").Lacks("five")
		returning(done).Withheld("invalid_result")
		returning(rig.TextResult(strings.Repeat("x", 200))).Withheld("too_large")
		returning(`[]`).Withheld("malformed_response")
	})
}

func TestLaterRoundIsPaidForOnce(t *testing.T) {
	play(t, "rateLimits: [{limit: 1, window: 1h}]", func(s *memrig.Scene) {
		round := func(members string) *memrig.Exchange {
			return s.With("mcp-protocol-version", "2026-07-28", "mcp-method", "tools/call", "mcp-name", "send").
				Post(memrig.Request(1, "tools/call", `{"name":"send","arguments":{},`+members+`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}`))
		}
		asked := round("").Returns(`{"resultType":"input_required","requestState":"the server's"}`).Lacks("the server's")
		next := `"requestState":"` + asked.Message().Result.RequestState + `",`
		round(`"requestState":"forged",`).Denied("rate_limited")
		round(next).Allowed("the server's").Empty(http.StatusUnauthorized)
		round(next).Allowed().Returns(done).Has("done")
		round(next).Denied("rate_limited")
	})
}

func TestTokenOpensOnlyForItsTenantAndTool(t *testing.T) {
	const ssn = "536-22-8145"
	play(t, "pii: {classes: [ssn]}\ntools: {send: {dataClasses: [ssn]}}", func(s *memrig.Scene) {
		read := s.Call("send", "{}").Returns(rig.TextResult(ssn)).Lacks(ssn)
		arguments := `{"by":"` + regexp.MustCompile(`enc_\w+`).FindString(read.Body) + `"}`
		s.Call("send", arguments).Allowed(ssn).Returns(rig.TextResult("sent to " + ssn)).Has("sent to enc_").Lacks(ssn)
		s.Call("count", arguments).Denied("token_invalid")
		memrig.Client{Replica: s.Replica}.With("x-tenant", "rival").Call("send", arguments).Denied("token_invalid")
	})
}

func TestStreamEndsWithItsKey(t *testing.T) {
	news := memrig.Event(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"news"}}`)
	ends := map[string]func(*memrig.Scene, admin.NewKey){
		"revoked": func(s *memrig.Scene, key admin.NewKey) {
			memrig.Do(s.Replica, admin.RevokeKey, admin.Target{ID: key.ID})
		},
		"expired": func(s *memrig.Scene, _ admin.NewKey) { s.Wait(time.Minute) },
	}
	for name, end := range ends {
		play(t, "", func(s *memrig.Scene) {
			key := memrig.Do(s.Replica, admin.CreateKey, admin.KeyOrder{KeySpec: policy.KeySpec{User: "ann", ExpiresAt: time.Now().Add(time.Minute)}})
			client := memrig.Client{Replica: s.Replica}.With("x-toolpin-key", key.Secret)
			stream := client.Listen().Begin(http.StatusOK, memrig.Events)
			before := stream.Write(news)
			end(s, key)
			if after := stream.Write(news); before != news || after != "" || !stream.Interrupted() {
				s.T.Errorf("the stream got %q, and once its key was %s %q", before, name, after)
			}
			client.Listen().Denied("unauthenticated")
		})
	}
}
