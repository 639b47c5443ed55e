package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"toolpin/e2e/rig"
	"toolpin/internal/admin"
)

const approvedRefund = "tools: {read: {permissionClass: irreversible-write, execution: {idempotency: required}}}"

// approve gets a grant for a call of read.
func (w wire) approve(arguments string) {
	w.T.Helper()
	w.toolpin.Do("approvals", "approve", approvalID(w.server.Denies(w.Client, "read", arguments, "approval_required")))
}

func rpcError(id string, code int, message string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, id, code, message)
}

func TestGrantComesBackAfterARefusalBeforeDispatch(t *testing.T) {
	wireModes(t, func(t *testing.T, flags []string) {
		w := wireStart(t, rig.Config("", approvedRefund), flags)
		w.Client = w.With("Mcp-Session-Id", "s", "Idempotency-Key", "k")
		w.approve("{}")
		refusals := []wireResponse{
			{status: 307, headers: []string{"Location", "/mcp/"}},
			{status: 308, contentType: "text/html", body: "<h1>Moved</h1>", headers: []string{"Location", "/mcp/"}},
			{status: 401, contentType: "text/plain", body: "token expired\n"},
			{status: 401, contentType: wireJSON, body: wireGzip(`{"error":"invalid_token"}`), headers: []string{"WWW-Authenticate", "Bearer", "Content-Encoding", "gzip"}},
			{status: 403, contentType: wireJSON, body: `{"error":"insufficient_scope"}`, headers: []string{"WWW-Authenticate", `Bearer error="insufficient_scope"`}},
			{status: 401, contentType: wireJSON, body: rpcError("null", -32001, "Unauthorized")},
			{status: 401, contentType: wireJSON, body: `{"error":"invalid_token"}`},
			{status: 400, contentType: "text/plain", body: "Invalid or missing session ID"},
			{status: 404},
			{status: 404, contentType: wireJSON, body: `{"detail":"Not Found"}`},
			{status: 404, contentType: "text/plain", body: "404 page not found\n"},
			{status: 404, contentType: "text/html", body: "<html><head><title>404 Not Found</title></head></html>"},
			{status: 400, contentType: wireJSON, body: rpcError("null", -32000, "Bad Request: Unsupported protocol version")},
			{status: 404, contentType: "text/plain", body: "session not found\n"},
			{status: 404, contentType: wireJSON, body: rpcError("null", -32001, "Session not found")},
			{status: 400, contentType: wireJSON, body: rpcError("1", -32000, "Bad Request: No valid session ID provided")},
			{status: 400, contentType: wireJSON, body: rpcError(`"server-error"`, -32600, "Bad Request: Missing session ID")},
			{status: 400, contentType: wireJSON, body: rpcError("1", -32020, "Header mismatch")},
			{status: 400, contentType: wireJSON, body: rpcError("1", -32022, "Unsupported protocol version")},
			{status: 415, contentType: "text/plain", body: "Content-Type must be 'application/json'"},
		}
		for _, refusal := range refusals {
			// Servers write the headers and the body apart, and clients repeat the call on the headers alone.
			w.server.Handle("read", func(out http.ResponseWriter, r *rig.Seen) {
				head := refusal
				head.body = ""
				head.send(out, r)
				out.(http.Flusher).Flush()
				_, _ = io.WriteString(out, refusal.body)
			})
			equal(t, "the status", w.open(http.MethodPost, "", wireCall(1, "read", "{}"), nil).StatusCode, refusal.status)
			rig.Eventually(t, fmt.Sprintf("the grant is back after %+v", refusal), func() bool {
				return rig.JSON[[]admin.Approval](w.toolpin, "approvals", "list")[0].State == "approved"
			})
		}
		w.server.Handle("read", nil)
		w.server.Allows(w.Client, "read", "{}")
		equal(t, "the requests at the server", len(w.server.Calls()), len(refusals)+1)
	})
}

func TestGrantComesBackWhenTheSessionInTheURLIsGone(t *testing.T) {
	w := wireStart(t, rig.Config("", approvedRefund), nil)
	w.approve("{}")
	for _, refusal := range []wireResponse{wireAs(404, "text/plain", "Could not find session"), wireAs(400, "text/plain", "No transport found for sessionId")} {
		w.server.Handle("read", refusal.send)
		equal(t, "the status", wireWhole(w.open(http.MethodPost, "?session_id=gone", wireCall(1, "read", "{}"), nil)).Status, refusal.status)
	}
	w.server.Handle("read", nil)
	w.server.Allows(w.Client, "read", "{}")
	equal(t, "the requests at the server", len(w.server.Calls()), 3)
}

func TestErrorStatusAloneGivesNoGrantBack(t *testing.T) {
	paid := wireResult(1, rig.TextResult("paid"))
	challenge := []string{"WWW-Authenticate", "Bearer"}
	cases := []struct {
		wireResponse
		inSession bool
		repeat    string
	}{
		{wireAs(400, wireJSON, paid), false, "paid"},
		{wireAs(404, wireJSON, paid), true, "paid"},
		{wireAs(429, wireJSON, paid), false, "paid"},
		{wireResponse{401, wireEvents, wireEvent(paid), challenge}, false, "paid"},
		{wireResponse{307, wireJSON, paid, []string{"Location", "/mcp/"}}, false, "paid"},
		{wireResponse{401, wireEvents, wireEvent(progressEvent), challenge}, false, "outcome_unknown"},
		{wireAs(404, wireJSON, wireResult(7, "{}")), true, "outcome_unknown"},
		{wireAs(404, "text/plain", "note: "+paid), true, "outcome_unknown"},
		{wireAs(404, "text/plain", strings.Repeat("x", 100_000)), true, "outcome_unknown"},
		{wireAs(404, "text/plain", "no such invoice"), false, "outcome_unknown"},
		{wireAs(400, wireJSON, `{"error":"Checkout session expired"}`), true, "outcome_unknown"},
		{wireAs(400, wireJSON, rpcError("1", -32000, "Charged; session expired")), true, "outcome_unknown"},
		{wireAs(401, wireJSON, rpcError("1", -32000, "Token expired")), false, "outcome_unknown"},
		{wireAs(401, wireJSON, `{"message":"Bad credentials"}`), false, "outcome_unknown"},
		{wireAs(404, wireJSON, `{"error":{"message":"No such checkout.session: cs_1"}}`), true, "outcome_unknown"},
		{wireAs(404, wireJSON, `{"message":"Not Found","documentation_url":"https://api.example"}`), true, "outcome_unknown"},
		{wireAs(404, wireJSON, `{"detail":"Customer not found"}`), true, "outcome_unknown"},
		{wireAs(401, wireJSON, rpcError("1", -32603, "step 2 of 3: the API said 401 Unauthorized")), true, "outcome_unknown"},
		{wireAs(400, wireJSON, rpcError("null", -32000, "the ledger refused")), true, "outcome_unknown"},
		{wireAs(404, wireJSON, rpcError("1", -32603, "no such invoice")), true, "outcome_unknown"},
		{wireAs(400, wireJSON, rpcError("1", -32000, "the ledger refused")), true, "outcome_unknown"},
		{wireAs(400, wireJSON, rpcError("1", -32021, "no elicitation")), false, "outcome_unknown"},
		{wireAs(400, "text/plain", "bad request"), true, "outcome_unknown"},
		{wireAs(403, wireJSON, `{"error":"forbidden"}`), true, "outcome_unknown"},
		{wireAs(429, "text/plain", "slow down"), false, "outcome_unknown"},
		{wireAs(503, "text/plain", "no healthy upstream"), false, "outcome_unknown"},
	}
	wireModes(t, func(t *testing.T, flags []string) {
		base := wireStart(t, rig.Config("", approvedRefund), flags)
		for i, c := range cases {
			w, arguments := base, fmt.Sprintf(`{"path":"%d"}`, i)
			w.Client = w.With("Idempotency-Key", fmt.Sprint(i))
			if c.inSession {
				w.Client = w.With("Mcp-Session-Id", "s")
			}
			w.approve(arguments)
			w.server.Handle("read", c.send)
			equal(t, "the status", wireWhole(w.open(http.MethodPost, "", wireCall(1, "read", arguments), nil)).Status, c.status)
			contains(t, w.Call("read", arguments).Text(), c.repeat)
			equal(t, fmt.Sprintf("the runs after %d %.80s", c.status, c.body), len(w.server.Calls()), i+1)
		}
	})
}

func TestHeadersOfARefusalGiveNoGrantBackBeforeItsBody(t *testing.T) {
	wireModes(t, func(t *testing.T, flags []string) {
		w := wireStart(t, rig.Config("", approvedRefund), flags)
		w.approve("{}")
		w.handle("read", func(out http.ResponseWriter, r *rig.Seen) {
			wireResponse{status: 401, contentType: wireJSON, headers: []string{"WWW-Authenticate", "Bearer"}}.send(out, r)
			out.(http.Flusher).Flush()
			select {
			case <-r.HTTP.Context().Done():
			case <-time.After(rig.Patience):
			}
		})
		first := w.open(http.MethodPost, "", wireCall(1, "read", "{}"), nil)
		w.server.Denies(w.Client, "read", "{}", "call_in_progress")
		rig.Must(t, first.Body.Close())
		rig.Eventually(t, "the outcome is unknown", func() bool { return w.Call("read", "{}").Reason() == "outcome_unknown" })
		equal(t, "the runs", len(w.server.Calls()), 1)
	})
}
