package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/internal/audit"
)

const searchTool = `{"name":"search","inputSchema":{"type":"object","additionalProperties":false,"properties":{
	"limit":{"type":"integer"},"tags":{"type":"array"},"name":{"type":"string","pattern":"^\\w+$"},"note":{"type":"string","nullable":true}}},
	"outputSchema":{"type":"object","properties":{"at":{"type":"object"},"note":{"enum":["a"],"nullable":true}}}}`

func structured(content string) string { return `{"content":[],"structuredContent":` + content + `}` }

func TestValidation(t *testing.T) {
	t.Parallel()
	search := []string{searchTool}
	rig.Play(t, "", []rig.Scene{
		{Name: "strict", Tools: search, Play: func(t *testing.T, g *rig.Gateway) {
			g.Answer("search", structured(`{"note":null}`))
			g.Allows(g.Client, "search", `{"name":"müller","note":null}`)
			g.Denies(g.Client, "search", `{"name":"a b"}`, "invalid_arguments")
			g.Denies(g.Client, "search", `{"limit":"private","secret":1}`, "invalid_arguments")
			record := g.Audited("the denial", func(r *audit.Record) bool { return strings.Contains(r.Detail, "$.limit: expected integer") })
			lacks(t, record.Detail, "private", "secret")
			g.Answer("search", structured(`{"at":"2027-01-01"}`))
			equal(t, "the reason", g.Call("search", "{}").Reason(), "invalid_result")
		}},
		{Name: "ascii-patterns", Config: "unicodePatterns: false", Tools: search, Play: func(_ *testing.T, g *rig.Gateway) {
			g.Denies(g.Client, "search", `{"name":"müller"}`, "invalid_arguments")
		}},
		{Name: "lenient", Tools: search, Config: `validation: {arguments: repair, results: audit}
tools: {search: {rules: [{require: "!has(args.limit) || args.limit <= 10"}]}}`, Play: func(t *testing.T, g *rig.Gateway) {
			g.Answer("search", structured(`{"at":"2027-01-01"}`))
			reply, seen := g.Allows(g.Client, "search", `{"limit":"7","tags":"[\"a\"]","name":null,"toolCallId":"c"}`)
			contains(t, seen.Body, `"arguments":{"limit":7,"tags":["a"]}`)
			contains(t, reply.Body, "2027-01-01")
			g.Audited("the repair", func(r *audit.Record) bool { return r.Verdict == audit.Allow && strings.Contains(r.Detail, "repaired") })
			g.Audited("the result", func(r *audit.Record) bool { return r.Verdict == audit.WouldDeny && r.Reason == "invalid_result" })
			g.Denies(g.Client, "search", `{"limit":"11"}`, "rule_denied")
			g.Denies(g.Client, "search", `{"limit":"seven"}`, "invalid_arguments")
			g.Denies(g.Client, "search", `{"Limit":11}`, "malformed_request")
		}},
		{Name: "a-tool-stays-strict", Tools: search, Config: "validation: {arguments: repair}\ntools: {search: {validation: {arguments: strict}}}", Play: func(_ *testing.T, g *rig.Gateway) {
			g.Denies(g.Client, "search", `{"limit":"7"}`, "invalid_arguments")
		}},
		{Name: "unusable", Tools: []string{searchTool, `{"name":"in","inputSchema":{"type":"int"}}`, `{"name":"out","outputSchema":{"$ref":"#/$defs/gone"}}`}, Play: func(t *testing.T, g *rig.Gateway) {
			equal(t, "the list", strings.Join(g.List(), " "), "search")
			g.Audited("the hiding", func(r *audit.Record) bool {
				return r.Event == audit.Withheld && r.Tool == "out" && r.Reason == "schema_unusable"
			})
		}},
	})
}

func TestWarnedDriftCanBeCalledButClaimsNothing(t *testing.T) {
	t.Parallel()
	tool := func(argument string, readOnly bool) string {
		return fmt.Sprintf(`{"name":"a","inputSchema":{"required":[%q]},"annotations":{"readOnlyHint":%v}}`, argument, readOnly)
	}
	p, server := guarded(t, rig.Config("", `onDrift: warn
tools: {a: {rules: [{require: "!has(args.write) || tool.definition.annotations.readOnlyHint"}]}}`), tool("old", false))
	server.SetTools(tool("new", true))
	contains(t, p.Request("tools/list", "{}").Body, `"new"`)
	server.Allows(p.Client, "a", `{"new":1}`)
	server.Allows(p.Client, "a", `{"old":1}`)
	contains(t, server.Denies(p.Client, "a", "{}", "invalid_arguments").Text(), "'new'")
	server.Denies(p.Client, "a", `{"new":1,"write":1}`, "rule_denied")
}

func TestBrokenTextInAValueCostsNoMessage(t *testing.T) {
	wireModes(t, func(t *testing.T, flags []string) {
		w := wireStart(t, rig.Config("", ""), flags)
		result := func(text string) string { return wireResult(2, `{"content":[{"type":"text","text":"`+text+`"}]}`) }
		for broken, mended := range map[string]string{`cut \ud83d`: `cut \ufffd`, "cut \xf0\x9f": "cut \uFFFD"} {
			for _, sent := range []wireResponse{wireAs(200, wireJSON, result(broken)), wireAs(200, wireEvents, wireEvent(result(broken)))} {
				contains(t, wireAnswered{tool: "read", wireResponse: sent}.fetch(w).Body, result(mended))
			}
		}
		w.handle(http.MethodPost, wireAs(200, wireJSON, wireResult(2, `{"content":[],"\ud83d":1}`)).send)
		wireDenied(t, w.Post(wireCall(2, "read", "{}")), "2", wireGarbled)
	})
}
