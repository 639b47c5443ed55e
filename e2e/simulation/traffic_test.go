package simulation

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"toolpin/e2e/memrig"
	"toolpin/e2e/rig"
	"toolpin/internal/audit"
	"toolpin/internal/guard"
	"toolpin/internal/policy"
)

// A flight is a call that the server has, and has not answered.
type flight struct {
	call
	*memrig.Exchange
	replica *memrig.Replica
	grant   *grant
}

// A request awaits an approver.
type request struct {
	id string
	call
}

func (w *world) client(r *memrig.Replica, key *credential) memrig.Client {
	return memrig.Client{Replica: r}.With("x-toolpin-key", key.secret)
}

// key mostly returns one of the newest, which are those that work.
func (w *world) key() *credential {
	if w.oneIn(8) {
		return pick(w, w.keys)
	}
	return w.newestKey(pick(w, users))
}

func (w *world) newestKey(user string) *credential {
	for _, key := range slices.Backward(w.keys) {
		if key.user == user {
			return key
		}
	}
	return nil
}

func (w *world) drift() {
	tool := pick(w, tools)
	w.serves[tool] = w.random.IntN(versions)
	w.step("the server changes to %s", definition{tool, w.serves[tool]}.mark())
	w.list()
}

func (w *world) list() {
	var listed []definition
	var texts []string
	for _, tool := range tools {
		if version, serves := w.serves[tool]; serves && !w.oneIn(10) {
			d := definition{tool, version}
			listed, texts = append(listed, d), append(texts, d.text())
		}
	}
	r, key, form := w.replica(), w.key(), pick(w, []string{"JSON", "JSON", "events", "events", "unreadable JSON"})
	w.step("%s lists %v at %s, as %s", key.user, listed, w.name(r), form)
	x := w.client(r, key).Post(memrig.Request(1, "tools/list", "{}"))
	if !x.Forwarded {
		return
	}
	if key.revoked || w.model.held {
		w.broken("a list was forwarded for a revoked key, or on a restore that nobody has confirmed")
	}
	body := memrig.Result(1, `{"tools":[`+strings.Join(texts, ",")+`]}`)
	switch form {
	case "JSON":
		w.model.list(listed)
		x.Answer(body)
	case "events":
		w.model.list(listed)
		event := memrig.Event(body)
		cut := w.random.IntN(len(event))
		x.Begin(http.StatusOK, memrig.Events).Write(event[:cut])
		x.End(event[cut:])
	default:
		w.reach("unreadable list", true)
		x.Answer(strings.TrimSuffix(body, "}") + ",}")
	}
	for _, d := range listed {
		shown := strings.Contains(x.Body, d.mark())
		w.reach("definition shown", shown)
		w.reach("definition hidden", !shown)
	}
	w.checkShown(x.Body)
}

func (w *world) checkShown(body string) {
	for _, tool := range tools {
		for version := range versions {
			if d := (definition{tool, version}); strings.Contains(body, d.mark()) && !w.model.isApproved(d) {
				w.broken("%s is not approved, and reached the client in %s", d.mark(), body)
			}
		}
	}
}

func (w *world) inventCall() call {
	c := call{key: w.key(), server: rig.Name, tool: pick(w, append([]string{"pay", "pay", "note"}, tools...)), arguments: fmt.Sprintf(`{"n":%d}`, w.random.IntN(20))}
	if w.oneIn(6) {
		c.arguments = pick(w, []string{mistyped, tooMuch, lacking})
	}
	if w.oneIn(30) {
		c.server = "ghost"
	}
	if c.tool == "note" {
		c.idempotencyKey = fmt.Sprint("k", w.random.IntN(20))
	}
	return c
}

func (w *world) newCall() {
	w.history = append(w.history, w.inventCall())
	w.call(w.replica(), w.history[len(w.history)-1])
}

func (w *world) repeatCall() {
	if len(w.history) == 0 {
		return
	}
	c := pickRecent(w, w.history)
	if w.oneIn(3) {
		c = pick(w, w.history)
		c.key = w.newestKey(c.key.user)
	}
	w.call(w.replica(), c)
}

func (w *world) post(r *memrig.Replica, c call) *memrig.Exchange {
	client := w.client(r, c.key)
	client.Server = c.server
	if c.idempotencyKey != "" {
		client = client.With("idempotency-key", c.idempotencyKey)
	}
	return client.Post(memrig.Call(1, c.tool, c.arguments))
}

// call returns the reason of the denial, if there is one.
func (w *world) call(r *memrig.Replica, c call) string {
	x := w.post(r, c)
	if x.Forwarded {
		w.step("%s at %s is forwarded", c, w.name(r))
		w.takeOff(&flight{call: c, Exchange: x, replica: r})
		return ""
	}
	reason := x.Reason()
	w.step("%s at %s gets %q", c, w.name(r), reason)
	w.checkDenial(r, c, x)
	if id, asks := x.Denial()["approvalId"].(string); asks && reason == "approval_required" {
		w.requests = append(w.requests, request{id, c})
	}
	w.reach("replay", reason == "")
	w.reach(reason, reason != "")
	w.reach("revoked key denied after a restore", w.model.restored && c.key.revoked && reason == "unauthenticated")
	w.reach("block kept after a restore", w.model.restored && w.model.blocked[c.tool] && reason == "blocked")
	w.reach("drift denied after a restore", w.model.restored && reason == "tool_drifted")
	return reason
}

func (w *world) takeOff(f *flight) {
	if objections := w.model.objections(f.call); len(objections) > 0 {
		w.broken("%s reached the server, though %s", f.call, objections[0].fact)
	}
	switch f.tool {
	case "pay":
		f.grant = w.model.unusedGrant(f.deed())
		w.reach("grant from another replica", f.grant.at != f.replica)
		w.reach("grant given back and used", f.grant.givenBack)
		f.grant.used = true
	case "note":
		w.model.noted[f.deed()] = time.Now()
	}
	w.flights = append(w.flights, f)
}

func (w *world) checkDenial(r *memrig.Replica, c call, x *memrig.Exchange) {
	reason := x.Reason()
	w.checkShown(x.Body)
	if !w.model.explains(c, reason) {
		w.broken("nothing accounts for the denial %s", x.Body)
	}
	if header := x.Header.Get("x-toolpin-reason"); header != reason {
		w.broken("the header's reason is %q, and the body's %q", header, reason)
	}
	if reason == "" {
		return
	}
	id, _ := x.Denial()["decisionId"].(string)
	if record := w.decision(r, id); record.Verdict != audit.Deny || record.Reason != reason || record.Tool != c.tool || x.Text() == "" {
		w.broken("the denial %s is on record as %+v", x.Body, record)
	}
}

// decision returns the one record of a decision.
func (w *world) decision(r *memrig.Replica, id string) audit.Record {
	records := r.Records(audit.Filter{DecisionID: id, Event: audit.Decision})
	if id == "" || len(records) != 1 {
		w.broken("the decision %q has the records %+v", id, records)
	}
	return records[0]
}

// observeCall makes a call in observe mode, where Envoy finds no connection, and then again under enforcement.
func (w *world) observeCall() {
	r, c := w.replica(), w.inventCall()
	if w.model.storeBroken {
		return // An observed call claims nothing in the store, so it cannot tell that a claim would fail.
	}
	w.step("%s at %s is observed", c, w.name(r))
	w.Reconfigure(configIn("observe"))
	x := w.post(r, c)
	if x.Forwarded {
		if c.server == rig.Name && (w.model.blocked[c.tool] || w.model.held) {
			w.broken("observe mode let a blocked tool through, or one that a restore may have unblocked")
		}
		x.Unsent()
	}
	w.Reconfigure(configIn("enforce"))
	foretold := w.decision(r, x.DecisionID).Reason
	// A block stops even an observed call that an earlier check has denied.
	if enforced := w.call(r, c); enforced != foretold && foretold != "blocked" {
		w.broken("observe mode foretold %q, and enforcement gave %q", foretold, enforced)
	}
	w.reach("denial foretold", foretold != "")
}

// probe asks each replica, with no side effects, whether it would let each tool run.
func (w *world) probe() {
	for _, r := range w.Replicas {
		for _, tool := range tools {
			c := call{key: &credential{user: "ann"}, server: rig.Name, tool: tool, arguments: `{"n":99}`}
			e, err := r.Guard.Explain(w.T.Context(), &guard.Supposition{Server: c.server, Tool: tool, Caller: policy.Caller{User: "ann"}, Arguments: []byte(c.arguments)})
			rig.Must(w.T, err)
			if tool == "pay" && e.Reason == "approval_required" {
				// All else has passed, so the call is one vote from running.
				e.Decision = audit.Allow
			}
			for _, o := range w.model.objections(c) {
				if e.Decision == audit.Allow && !slices.Contains(o.reasons, string(e.Reason)) {
					w.broken("%s trusts %s, though %s", w.name(r), tool, o.fact)
				}
			}
		}
	}
}

var (
	result   = memrig.Result(1, rig.TextResult("done"))
	progress = memrig.Event(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}`)
)

func responding(status int, contentType, body string, headers ...string) func(*memrig.Exchange) {
	return func(x *memrig.Exchange) { x.Begin(status, contentType, headers...).End(body) }
}

// endings are what can become of a call at the server. Only the server knows for sure whether its tool ran.
var endings = []struct {
	name string
	ran  bool
	send func(*memrig.Exchange)
}{
	{"a result", true, responding(200, memrig.JSON, result)},
	{"progress and a result", true, responding(200, memrig.Events, progress+memrig.Event(result))},
	{"a tool's error", true, responding(200, memrig.JSON, memrig.Result(1, `{"content":[],"isError":true}`))},
	{"a result under 400", true, responding(400, memrig.JSON, result)},
	{"a result under 404", true, responding(404, memrig.JSON, result)},
	{"a result under 429", true, responding(429, memrig.JSON, result)},
	{"a result under 401", true, responding(401, memrig.Events, memrig.Event(result), "www-authenticate", "Bearer")},
	{"progress under 401", true, responding(401, memrig.Events, progress, "www-authenticate", "Bearer")},
	{"an API's 404", true, responding(404, "text/plain", "no such invoice")},
	{"a gateway's 504", true, responding(504, "text/plain", "upstream timeout")},
	{"half a result", true, responding(200, memrig.JSON, result[:len(result)/2])},
	{"a lost connection", true, (*memrig.Exchange).Close},
	{"no connection", false, (*memrig.Exchange).Unsent},
	{"an expired token", false, responding(401, "text/plain", "token expired", "www-authenticate", "Bearer")},
	{"a redirect", false, responding(307, "text/plain", "moved", "location", "/mcp/")},
	{"a header mismatch", false, responding(400, memrig.JSON, memrig.Error(1, -32020, "Header mismatch"))},
}

func (w *world) inFlight() []*flight {
	w.flights = slices.DeleteFunc(w.flights, func(f *flight) bool { return !f.IsOpen() })
	return w.flights
}

func (w *world) reply() {
	if len(w.inFlight()) == 0 {
		return
	}
	f, ending := pick(w, w.flights), pick(w, endings)
	w.step("%s ends with %s", f.call, ending.name)
	ending.send(f.Exchange)
	w.reach(f.tool+" ran", ending.ran)
	w.reach("ran after a restore", ending.ran && w.model.restored)
	w.reach("result under an error status", f.grant != nil && strings.HasPrefix(ending.name, "a result under"))
	switch {
	case ending.ran:
	case f.grant != nil:
		f.grant.used, f.grant.givenBack = false, true
	default:
		delete(w.model.noted, f.deed())
	}
	// Clients repeat what seems to have failed.
	if w.oneIn(2) {
		w.call(w.replica(), f.call)
	}
}
