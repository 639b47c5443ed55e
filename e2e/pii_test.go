package e2e

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"toolpin/e2e/rig"
)

const (
	ssn        = "536-22-8145"
	verifyTool = `{"name":"verify","inputSchema":{"type":"object","required":["ssn"],"additionalProperties":false,"properties":{"ssn":{"type":"string","pattern":"^\\d{3}-\\d{2}-\\d{4}$"}}}}`
	piiServer  = `pii: {classes: [ssn, email], fields: [{class: account, names: [account]}]}
tools:
  verify: {dataClasses: [ssn], rules: [{require: 'args.ssn.startsWith("536")'}]}
  note: {dataClasses: [ssn, account], dataFields: [body], inputSchema: {properties: {body: {}}, additionalProperties: false}, execution: {idempotency: required}}`
)

var tokenPattern = regexp.MustCompile(`enc_1Q[0-9A-Za-z]+`)

// withCustomer returns the tokens of a customer's SSN and account, as tenant acme reads them.
func withCustomer(t *testing.T) (p *rig.Toolpin, server *rig.Server, acme rig.Client, tokens []string) {
	t.Helper()
	p, server = guarded(t, rig.Config(trustedHeaders, piiServer), rig.Tool("customer", ""), rig.Tool("echo", ""), verifyTool,
		`{"name":"note","inputSchema":{"type":"object","properties":{"body":{"type":"string"}}}}`)
	server.Handle("customer", func(w http.ResponseWriter, r *rig.Seen) {
		rig.WriteJSON(w, r.Result(`{"content":[],"structuredContent":{"id":"`+ssn+`","account":"north-star"}}`))
	})
	acme = p.With("x-tenant", "acme")
	reply, _ := server.Allows(acme, "customer", "{}")
	lacks(t, reply.Body, ssn, "north-star")
	return p, server, acme, tokenPattern.FindAllString(reply.Body, -1)
}

func TestTokenOpensOnlyForItsTenantToolAndField(t *testing.T) {
	t.Parallel()
	p, server, acme, tokens := withCustomer(t)
	arguments := `{"ssn":"` + tokens[0] + `","_ctx_hash_ssn":"forged"}`
	contains(t, acme.Request("tools/list", "{}").Body, "_ctx_hash_ssn")
	_, seen := server.Allows(acme, "verify", arguments)
	equal(t, "a strict tool's arguments", string(seen.Params.Arguments), `{"ssn":"`+ssn+`"}`)
	_, seen = server.Allows(acme, "note", `{"body":"about `+tokens[0]+`."}`)
	contains(t, seen.Body, "about "+ssn+".", "_ctx_hash_body")
	server.Allows(acme, "echo", `{"setting":"enc_key"}`)

	server.Denies(acme, "echo", arguments, "token_invalid")
	server.Denies(p.With("x-tenant", "rival"), "verify", arguments, "token_invalid")
	server.Denies(acme, "verify", `{"ssn":"`+tokens[0][:len(tokens[0])-1]+`"}`, "token_invalid")
	server.Denies(acme, "verify", `{"ssn":"`+tokens[1]+`"}`, "token_invalid")
	server.Denies(acme, "note", `{"subject":"`+tokens[0]+`"}`, "token_invalid")
	server.Refuses(t, "token_invalid", func() rig.Reply { return acme.Request("prompts/get", `{"name":"p","arguments":`+arguments+`}`) })

	p.Reload(func() { p.Do("keyring", "rotate") })
	server.Allows(acme, "verify", arguments)
	lacks(t, acme.Call("customer", "{}").Body, tokens[0], ssn)
	p.Stop()
	lacks(t, p.Traces(), ssn, "north-star")
}

func TestEchoedValueIsSealedWhereverItComes(t *testing.T) {
	t.Parallel()
	_, server, acme, tokens := withCustomer(t)
	const echo = "north-star has " + ssn
	message := func(members string) string { return `{"jsonrpc":"2.0",` + members + `}` }
	replies := map[string]rig.Handler{
		"result": func(w http.ResponseWriter, r *rig.Seen) { rig.WriteJSON(w, r.Result(rig.TextResult(echo))) },
		"error": func(w http.ResponseWriter, r *rig.Seen) {
			rig.WriteJSON(w, message(`"id":`+string(r.ID)+`,"error":{"code":1,"message":"`+echo+`"}`))
		},
		"notifications": func(w http.ResponseWriter, r *rig.Seen) {
			rig.WriteEvent(w, message(`"method":"notifications/progress","params":{"progressToken":1,"progress":1,"message":"`+echo+`"}`))
			rig.WriteEvent(w, message(`"method":"notifications/message","params":{"level":"info","data":"`+echo+`"}`))
			rig.WriteEvent(w, message(`"id":9,"method":"elicitation/create","params":{"message":"`+echo+`"}`))
			rig.WriteEvent(w, echo)
			rig.WriteEvent(w, r.Result(rig.TextResult("ok")))
		},
		"error page": func(w http.ResponseWriter, _ *rig.Seen) {
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, echo[:len(echo)-4])
			w.(http.Flusher).Flush()
			fmt.Fprint(w, echo[len(echo)-4:])
		},
		"foreign JSON": func(w http.ResponseWriter, _ *rig.Seen) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusUnprocessableEntity)
			fmt.Fprint(w, `{"detail":"`+strings.ReplaceAll(echo, "-", `\u002d`)+`"}`)
		},
	}
	for name, reply := range replies {
		server.Handle("note", reply)
		// The second answer is a replay, or says that the outcome is unknown.
		for try := range 2 {
			body := acme.Call("note", `{"body":"`+name+` `+tokens[1]+`"}`).Body
			lacks(t, body, "8145", "north")
			if try == 0 {
				contains(t, body, tokens[1]+" has "+tokens[0])
			}
		}
	}
}

func TestOpenedValueIsSealedOnItsSessionsStreamAfterTheReply(t *testing.T) {
	t.Parallel()
	p, server, acme, tokens := withCustomer(t)
	notice := wireEvent(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"noted north-star"}}`)
	w := wire{Client: acme, toolpin: p, server: server}
	feed, stream := w.legacy("/messages?session=1")
	w.handle("note", wireAccepted)
	w.Send(http.MethodPost, "/messages?session=1", wireCall(1, "note", `{"body":"`+tokens[1]+`"}`))
	feed <- wireEvent(wireResult(1, rig.TextResult("ok"))) + notice
	contains(t, stream.next().Body, "ok")
	contains(t, stream.next().Body, "noted "+tokens[1])

	w.Client = acme.With("Mcp-Session-Id", "s")
	w.answer("note", rig.TextResult("ok"))
	server.Allows(w.Client, "note", `{"body":"again `+tokens[1]+`"}`)
	w.handle(http.MethodGet, wireAs(200, wireEvents, notice).send)
	contains(t, w.Send(http.MethodGet, "", "").Body, "noted "+tokens[1])
	rig.Must(t, stream.Close())
	p.Stop()
	lacks(t, p.Traces(), "north-star")
}

func TestResourceWithPersonalDataInItsURICanBeRead(t *testing.T) {
	t.Parallel()
	_, server, acme, _ := withCustomer(t)
	const uri = "crm://people/kim@acme.example"
	blob := base64.StdEncoding.EncodeToString([]byte("binary"))
	server.Handle("resources/list", func(w http.ResponseWriter, r *rig.Seen) {
		rig.WriteJSON(w, r.Result(`{"resources":[{"name":"person","uri":"`+uri+`"}]}`))
	})
	server.Handle("resources/read", func(w http.ResponseWriter, r *rig.Seen) {
		contains(t, r.Body+r.HTTP.Header.Get("mcp-name"), `"`+uri+`"`, "}"+uri)
		rig.WriteJSON(w, r.Result(`{"contents":[{"uri":"`+uri+`","text":"`+ssn+`"},{"uri":"crm://logo","blob":"`+blob+`"}]}`))
	})
	sealed := "toolpin:" + tokenPattern.FindString(acme.Request("resources/list", "{}").Body)
	body := acme.With("mcp-name", sealed).Request("resources/read", `{"uri":"`+sealed+`"}`).Body
	contains(t, body, sealed, blob)
	lacks(t, body, "kim@", ssn)
}

func TestErrorPageThatCannotBeDecodedIsNotPassedUnsealed(t *testing.T) {
	t.Parallel()
	_, server, acme, _ := withCustomer(t)
	server.Handle("echo", wireResponse{http.StatusInternalServerError, "text/plain", ssn, []string{"Content-Encoding", "br"}}.send)
	reply := acme.Call("echo", "{}")
	equal(t, "the reason", reply.Reason(), "malformed_response")
	lacks(t, reply.Body, ssn)
}

func TestEveryFieldOfAnEventIsSealedAndItsStreamResumes(t *testing.T) {
	t.Parallel()
	p, server, acme, tokens := withCustomer(t)
	w := wire{Client: acme.With("Mcp-Session-Id", "s"), toolpin: p, server: server}
	const id = "kim@acme.example/7"
	w.handle("note", wireAs(200, wireEvents, ": looking up "+ssn+"\n\n: ping\r\n\r\nevent: found "+ssn+"\nretry: "+ssn+"\n:north-star\ndata: x\n\n"+
		"id: 6\nretry: 10\ndata:\n\nid: "+id+"\n: for "+ssn+"\n"+wireEvent(wireProgress)).send)
	body := w.Post(wireCall(1, "note", `{"body":"`+tokens[1]+`"}`)).Body
	lacks(t, body, "8145", "north", "kim@")
	contains(t, body, ": looking up "+tokens[0]+"\n\n: ping\r\n\r\nevent: found "+tokens[0]+"\n", "\n:"+tokens[1]+"\n", "id: 6\nretry: 10\n", wireProgress)

	sealed := regexp.MustCompile(`id: (enc_\w+)\n`).FindStringSubmatch(body)
	if sealed == nil {
		t.Fatalf("no sealed id in %q", body)
	}
	w.handle(http.MethodGet, wireAs(200, wireEvents, wireEvent(wireResult(1, rig.TextResult("resumed")))).send)
	// Only an event's own token opens there, so the header cannot carry a value to the server.
	for sent, want := range map[string]string{"6": "6", sealed[1]: id, tokens[0]: tokens[0]} {
		contains(t, w.With("Last-Event-ID", sent).Send(http.MethodGet, "", "").Body, "resumed")
		equal(t, "Last-Event-ID", w.lastSeen().HTTP.Header.Get("Last-Event-ID"), want)
	}
}

func TestNextToolGetsTheWholeValueHoweverItWasWritten(t *testing.T) {
	t.Parallel()
	p, server := guarded(t, rig.Config("", `pii: {classes: [ssn, card, iban, email, phone]}
tools: {save: {dataClasses: [ssn, card, iban, email, phone]}}`), rig.Tool("read", ""), rig.Tool("save", ""))
	quoted := func(text string) string {
		encoded, err := json.Marshal(text)
		rig.Must(t, err)
		return string(encoded)
	}
	textOf := func(reply rig.Reply) string {
		var message struct {
			Result struct{ Content []struct{ Text string } }
		}
		rig.Must(t, json.Unmarshal([]byte(reply.Body), &message))
		return message.Result.Content[0].Text
	}
	for _, c := range []struct{ before, written, after, value string }{
		{"card ", "4242 4242 4242 4242", "", "4242 4242 4242 4242"},
		{"ring ", "(415)\u00a0555-0142", ".", "(415)\u00a0555-0142"},
		{"\x1b[31m", ssn, "\x1b[0m", ssn},
		{"\x1b[1;32m", "4242\x1b[0m424242424242", "\n", "4242424242424242"},
		{"/find?q=iban%3D", "DE89370400440532013000", "&page=2", "DE89370400440532013000"},
		{"/find?q=ring%20", "%2B1%20415%20555%200142", "%20today", "+1 415 555 0142"},
		{"<td><b>", "kim</b>&#64;acme.example", "</td>", "kim@acme.example"},
		{"ssn=3D", "536-22-=\r\n8145", "=20\r\n", ssn},
		{`failed\n`, ssn, `\n`, ssn},
		{"#033[31m", ssn, "#033[0m", ssn},
		{"番号は", "５３６-２２-８１４５", "です", ssn},
		{"card ", "4242 4242 4242 4242", " 428", "4242 4242 4242 4242"},
	} {
		text := c.before + c.written + c.after
		for _, tool := range []string{"read", "save"} {
			server.Handle(tool, func(w http.ResponseWriter, r *rig.Seen) {
				rig.WriteJSON(w, r.Result(`{"content":[{"type":"text","text":`+quoted(text)+`}]}`))
			})
		}
		reply, _ := server.Allows(p.Client, "read", "{}")
		sealed := textOf(reply)
		token := tokenPattern.FindString(sealed)
		equal(t, "the sealed text", sealed, c.before+token+c.after)

		echo, seen := server.Allows(p.Client, "save", `{"value":"`+token+`","note":"It is `+token+`.","file":`+quoted(sealed)+`}`)
		var got struct{ Value, Note, File string }
		rig.Must(t, json.Unmarshal(seen.Params.Arguments, &got))
		equal(t, "the value", got.Value, c.value)
		equal(t, "the value in new text", got.Note, "It is "+c.value+".")
		equal(t, "the text written back", got.File, text)
		equal(t, "the echo", textOf(echo), sealed)
	}
}

func TestOpenedValueIsSealedWhenEchoedInMarkup(t *testing.T) {
	t.Parallel()
	_, server, acme, tokens := withCustomer(t)
	server.Handle("note", func(w http.ResponseWriter, r *rig.Seen) {
		rig.WriteJSON(w, r.Result(rig.TextResult("/u/north%2Dstar, <b>north</b>&#45;star, north=2Dstar")))
	})
	reply, _ := server.Allows(acme, "note", `{"body":"`+tokens[1]+`"}`)
	lacks(t, reply.Body, "north", "star")
	equal(t, "tokens", len(tokenPattern.FindAllString(reply.Body, -1)), 3)
}

func TestReplyThatItsTokensTakePastTheLimitIsWithheld(t *testing.T) {
	t.Parallel()
	const limit = 256 << 10
	p, server := guarded(t, rig.Config("limits: {responseBytes: 256KiB}", `pii: {classes: [email], fields: [{class: born, names: [dob]}]}`), rig.Tool("read", ""))
	result := func(r *rig.Seen, values int) string {
		return r.Result(`{"content":[],"structuredContent":{"dob":[0` + strings.Repeat(",0", values) + `]}}`)
	}
	addresses := func(n int) string { return strings.Repeat("a@b.co,", n) }
	server.Handle("read", func(w http.ResponseWriter, r *rig.Seen) { rig.WriteJSON(w, result(r, 4000)) })
	reply, _ := server.Allows(p.Client, "read", "{}")
	equal(t, "the tokens of a result that fits", len(tokenPattern.FindAllString(reply.Body, -1)), 4001)

	for name, handler := range map[string]rig.Handler{
		"a field": func(w http.ResponseWriter, r *rig.Seen) { rig.WriteJSON(w, result(r, 20_000)) },
		"text": func(w http.ResponseWriter, r *rig.Seen) {
			rig.WriteJSON(w, r.Result(rig.TextResult(addresses(20_000))))
		},
		"an event": func(w http.ResponseWriter, r *rig.Seen) {
			wireAs(200, wireEvents, wireEvent(result(r, 20_000))).send(w, r)
		},
	} {
		server.Handle("read", handler)
		reply := p.Call("read", "{}")
		equal(t, "the reason for "+name, reply.Reason(), "too_large")
		contains(t, reply.Text(), "personal data", "limits.responseBytes")
	}

	comments := strings.Repeat(": a@b.co\n", 20_000)
	var compressed strings.Builder
	zip := gzip.NewWriter(&compressed)
	fmt.Fprint(zip, comments)
	rig.Must(t, zip.Close())
	notification := `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"` + addresses(3000) + `"}}`
	for name, response := range map[string]wireResponse{
		"an error page":     wireAs(500, "text/plain", addresses(20_000)),
		"an error's JSON":   wireAs(500, "application/json", `{"detail":"`+addresses(20_000)+`"}`),
		"comments":          wireAs(200, wireEvents, "data: x\n"+comments+"\n"),
		"compressed events": {200, wireEvents, compressed.String(), []string{"Content-Encoding", "gzip"}},
		"a batch":           wireAs(200, wireEvents, wireEvent("["+strings.Repeat(notification+",", 8)+notification+"]")),
	} {
		server.Handle("read", response.send)
		if body := p.Call("read", "{}").Body; len(body) > limit+len(comments) || strings.Contains(body, "a@b.co") {
			t.Errorf("%s: %d bytes, %d addresses", name, len(body), strings.Count(body, "a@b.co"))
		}
	}
}
