package e2e

import (
	"net/http"
	"testing"

	"toolpin/e2e/rig"
)

func TestUnknownMethodNeedsARuleWhereAllowIsSet(t *testing.T) {
	t.Parallel()
	const notification = `{"jsonrpc":"2.0","method":"acme/run"}`
	refused := func(t *testing.T, g *rig.Gateway) {
		g.Refuses(g.Client, "acme/run", "{}", "not_allowed")
		g.Upstream.Refuses(t, "not_allowed", func() rig.Reply { return g.Post(notification) })
		equal(t, "a ping's denial", g.Request("ping", "{}").Reason(), "")
		equal(t, "a notification's status", g.Post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`).Status, http.StatusAccepted)
	}
	forwarded := func(t *testing.T, g *rig.Gateway) {
		equal(t, "the denial", g.Request("acme/run", "{}").Reason(), "")
		equal(t, "the notification's status", g.Post(notification).Status, http.StatusAccepted)
		equal(t, "the requests at the server", len(g.Upstream.Seen()), 2)
	}
	rig.Play(t, "", []rig.Scene{
		{Name: "nothing-allowed", Config: "allow: []", Play: refused},
		{Name: "rule-without-targets", Config: "allow: [{}]", Play: refused},
		{Name: "another-method", Config: "allow: [{methods: [acme/list]}]", Play: refused},
		{Name: "denied", Config: "deny: [{methods: ['acme/*']}]", Play: refused},
		{Name: "no-allow", Play: forwarded},
		{Name: "named", Config: "allow: [{methods: ['acme/*']}]", Play: forwarded},
		{Name: "from-the-server", Config: "allow: [{tools: ['*']}]", Tools: rig.Tools("ask"), Play: func(t *testing.T, g *rig.Gateway) {
			g.Upstream.Handle("ask", func(w http.ResponseWriter, r *rig.Seen) {
				rig.WriteEvent(w, wireRequest(5, "acme/exec", "{}"))
				rig.WriteEvent(w, wireRequest(6, "ping", "{}"))
				rig.WriteEvent(w, r.Result(rig.TextResult("done")))
			})
			reply := g.Call("ask", "{}")
			contains(t, reply.Body, `"id":5,"method":"toolpin/denied"`, `"ping"`, "done")
			lacks(t, reply.Body, "acme/exec")
		}},
		{Name: "rule-for-a-known-method", Play: func(t *testing.T, g *rig.Gateway) {
			equal(t, "the reload", g.Reconfigure(rig.Config("", "deny: [{methods: [tools/call]}]")), false)
			contains(t, g.Stderr.String(), "one of MCP's own methods")
		}},
	})
}
