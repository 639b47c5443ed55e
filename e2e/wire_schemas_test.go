package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/internal/audit"
)

func TestWireSchemasAsServersWriteThem(t *testing.T) {
	t.Parallel()
	tool := func(name, schema string) string { return fmt.Sprintf(`{"name":%q,"inputSchema":%s}`, name, schema) }
	property := func(name, schema string) string { return tool(name, `{"type":"object","properties":{"x":`+schema+`}}`) }
	doubling := func(levels int) string {
		definitions := `"0":{"type":"string"}`
		for i := range levels {
			definitions += fmt.Sprintf(`,"%d":{"allOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]}`, i+1, i)
		}
		return fmt.Sprintf(`{"$defs":{%s},"properties":{"x":{"$ref":"#/$defs/%d"}}}`, definitions, levels)
	}
	// Both references name a schema that would compile, if it were read.
	host := rig.NewServer(t)
	host.Handle("*", wireAs(200, wireJSON, "{}").send)
	file := rig.WriteFile(t, t.TempDir(), "any.json", "{}")
	p, server := guarded(t, "",
		property("email", `{"type":"string","pattern":"^(?!\\.)[a-z.]+@[a-z.]+$"}`),
		property("link", `{"type":"string","format":"uri"}`),
		property("slow", `{"type":"string","pattern":"^(?=(a+)+$)"}`),
		tool("tuple", `{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"x":{"items":[{"type":"string"},{"type":"integer"}],"additionalItems":false}}}`),
		tool("shallow", doubling(4)), tool("deep", doubling(20)),
		property("broken", `{"type":"text"}`),
		property("file", fmt.Sprintf(`{"$ref":"file://%s"}`, file)),
		property("remote", fmt.Sprintf(`{"$ref":"%s/any.json"}`, host.URL)))

	server.Allows(p.Client, "email", `{"x":"a@b.c"}`)
	server.Denies(p.Client, "email", `{"x":".a@b.c"}`, "invalid_arguments")
	server.Allows(p.Client, "tuple", `{"x":["a",1]}`)
	server.Denies(p.Client, "tuple", `{"x":["a","b"]}`, "invalid_arguments")
	server.Denies(p.Client, "tuple", `{"x":["a",1,2]}`, "invalid_arguments")
	server.Allows(p.Client, "shallow", `{"x":"a"}`)
	server.Allows(p.Client, "slow", `{"x":"aaa"}`)
	contains(t, server.Denies(p.Client, "slow", `{"x":"`+strings.Repeat("a", 64)+`!"}`, "too_large").Text(), "limits.patternTimeout")
	for _, name := range []string{"deep", "broken", "file", "remote"} {
		server.Denies(p.Client, name, `{"x":"a"}`, "schema_unusable")
	}
	pins := p.Do("pins", "list")
	equal(t, "the number of unusable schemas in:\n"+pins, strings.Count(pins, "schema_unusable"), 4)
	contains(t, pins, "limits.schemaExpansion")
	equal(t, "the number of requests for a referenced schema", len(host.Seen()), 0)

	server.Allows(p.Client, "link", `{"x":"example.com"}`)
	equal(t, "whether the config is taken", p.Reconfigure(rig.Config("", "assertFormats: true")), true)
	server.Denies(p.Client, "link", `{"x":"example.com"}`, "invalid_arguments")
}

func TestWireListsAndRewritesKeepWhatTheyDoNotChange(t *testing.T) {
	t.Parallel()
	server := rig.NewServer(t)
	page := func(name, next, scope string) string {
		return `{"tools":[` + rig.Tool(name, "") + `],` + next + `"ttlMs":60000,"cacheScope":"` + scope + `"}`
	}
	server.Handle("tools/list", func(w http.ResponseWriter, r *rig.Seen) {
		result := page("a", `"nextCursor":"\u00e9+/=",`, "public")
		if r.Params.Cursor == "é+/=" {
			result = page("b", `"nextCursor":"",`, "public")
		} else if strings.Contains(r.Body, `"cursor":""`) {
			result = page("c", "", "public")
		}
		rig.WriteJSON(w, r.Result(result))
	})
	p := rig.Run(t, server.URL, rig.Options{Config: rig.Config("identity: {headers: {user: x-user}}",
		"allow: [{users: [ada]}, {users: [bob], tools: [b]}]\ntools: {c: {bind: {owner: caller.user}}}")})
	ada, bob := p.With("X-User", "ada"), p.With("X-User", "bob")
	for _, step := range [][2]string{
		{`{}`, page("a", `"nextCursor":"\u00e9+/=",`, "private")},
		{`{"cursor":"é+/="}`, page("b", `"nextCursor":"",`, "private")},
		{`{"cursor":""}`, page("c", "", "private")},
	} {
		equal(t, "the page", ada.Post(wireRequest(1, "tools/list", step[0])).Body, wireResult(1, step[1]))
	}
	contains(t, bob.Request("tools/list", "{}").Body, `"tools":[]`, `"cacheScope":"private"`)
	_, seen := server.Allows(ada, "c", `{"n":9007199254740993,"m":1.10e+2}`)
	contains(t, seen.Body, `"n":9007199254740993,"m":1.10e+2`, `"owner":"ada"`)
}

func TestInvalidResultNamesItsCauseInTheAuditLogAlone(t *testing.T) {
	t.Parallel()
	p, server := guarded(t, "", `{"name":"totals","inputSchema":{},"outputSchema":{"properties":{"by":{"additionalProperties":{"type":"integer"}}}}}`)
	server.Handle("totals", func(w http.ResponseWriter, r *rig.Seen) {
		rig.WriteJSON(w, r.Result(`{"content":[],"structuredContent":{"by":{"ann@acme.example":"north-star"}}}`))
	})
	reply := p.Call("totals", "{}")
	equal(t, "the reason", reply.Reason(), "invalid_result")
	p.Audited("the cause", func(r *audit.Record) bool { return strings.HasSuffix(r.Detail, "$.by.*: expected integer, got string") })
	outcome := p.Audited("the outcome", func(r *audit.Record) bool { return r.Event == audit.Outcome && r.Tool == "totals" })
	equal(t, "the outcome", outcome.Outcome+" "+outcome.Reason, "completed invalid_result")
	lacks(t, reply.Body+p.Traces(), "ann@", "north-star")
}

func TestUnicodePatternsAdmitWhatAPythonServerDoes(t *testing.T) {
	t.Parallel()
	p, server := guarded(t, rig.Config("", "unicodePatterns: false"), `{"name":"greet","inputSchema":{"properties":{"name":{"pattern":"^(?P<name>\\w+)$"}}}}`)
	server.Denies(p.Client, "greet", `{"name":"José"}`, "invalid_arguments")
	p.Reconfigure(rig.Config("", "unicodePatterns: true"))
	server.Allows(p.Client, "greet", `{"name":"José"}`)
	server.Denies(p.Client, "greet", `{"name":"José;"}`, "invalid_arguments")
}
