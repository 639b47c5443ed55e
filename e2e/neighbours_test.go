package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"toolpin/e2e/rig"
)

// at returns a client of another server behind the gateway.
func at(g *rig.Gateway, server string) rig.Client {
	c := g.Client
	c.URL = strings.TrimSuffix(c.URL, g.Server) + server
	return c
}

// alike starts a gateway whose servers have the same config, and have each listed the tool "write".
func alike(t *testing.T, top, config string, names ...string) *rig.Gateway {
	var scenes []rig.Scene
	for _, name := range names {
		scenes = append(scenes, rig.Scene{Name: name, Config: config, Tools: rig.Tools("write")})
	}
	g := rig.NewGateway(t, top, scenes...)
	for _, scene := range scenes {
		g.Enter(t, scene)
	}
	return g
}

func TestStalledStreamsGiveWayToThoseWhoHoldLess(t *testing.T) {
	t.Parallel()
	const unit = 100_000
	g := alike(t, fmt.Sprintf("limits: {heldBytes: %d}", 16*unit), "", "a", "b", "bystander")
	g.Upstream.Handle(http.MethodGet, func(w http.ResponseWriter, r *rig.Seen) {
		w.Header().Set("Content-Type", wireEvents)
		_, _ = io.WriteString(w, wirePad("data: …", unit))
		w.(http.Flusher).Flush()
		<-r.HTTP.Context().Done()
	})
	for _, server := range []string{"a", "b"} {
		for range 8 {
			wire{Client: at(g, server).With("x-api-key", "hog")}.stream(http.MethodGet, "", "")
		}
	}
	rig.Eventually(t, "the streams hold all that there is", func() bool {
		_, metrics := g.Get("/metrics")
		return strings.Contains(metrics, "\ntoolpin_held_bytes 1.6e+06\n")
	})
	large := `{"text":"` + strings.Repeat("x", 2*unit) + `"}`
	contains(t, g.Denies(at(g, "a").With("x-api-key", "hog"), "write", large, "too_large").Text(), "limits.heldBytes")
	g.Answer("write", rig.TextResult(strings.Repeat("y", 3*unit)))
	for _, c := range []rig.Client{at(g, "bystander"), at(g, "a").With("x-api-key", "other")} {
		equal(t, "a ping's denial", c.Request("ping", "{}").Reason(), "")
		reply, _ := g.Allows(c, "write", large)
		equal(t, "the result's size", len(reply.Text()), 3*unit)
	}
	rig.Eventually(t, "an evicted stream is on record", func() bool { return strings.Contains(g.Do("audit", "tail", "--event", "withheld"), "too_large") })
}

func TestOneTokensApprovalRequestsStopNoOther(t *testing.T) {
	t.Parallel()
	g := alike(t, "limits: {openApprovals: 2}", "tools: {write: {permissionClass: irreversible-write}}", "a", "bystander")
	ask := func(c rig.Client, n int) string { return c.Call("write", fmt.Sprintf(`{"n":%d}`, n)).Reason() }
	token := func(server string, n int) rig.Client { return at(g, server).With("x-api-key", fmt.Sprint(n)) }
	for _, hog := range []rig.Client{token("a", 0), at(g, "a")} {
		equal(t, "the denials", ask(hog, 1)+" "+ask(hog, 2)+" "+ask(hog, 3), "approval_required approval_required rate_limited")
	}
	equal(t, "the denial for the same token with a new cookie", ask(token("a", 0).With("Cookie", "n=1"), 4), "rate_limited")
	for n := 1; n <= 18; n++ {
		equal(t, "another token's denial", ask(token("a", n), 1), "approval_required")
	}
	contains(t, token("a", 19).Call("write", "{}").Text(), "(rate_limited): This server's callers have 20 calls waiting")
	for _, c := range []rig.Client{token("bystander", 0), at(g, "bystander")} {
		equal(t, "the denial on another server", ask(c, 1), "approval_required")
	}
	equal(t, "the runs", len(g.Upstream.Calls()), 0)
}

func TestResultsPastTheBudgetAreNotKeptAndNotRunAgain(t *testing.T) {
	t.Parallel()
	const size, fit = 2 << 20, 7
	g := alike(t, trustedHeaders, "tools: {write: {permissionClass: draft}}", "a", "bystander")
	g.Answer("write", rig.TextResult(strings.Repeat("y", size)))
	repeat := func(c rig.Client, key int) rig.Reply {
		c = c.With("Idempotency-Key", fmt.Sprint(key))
		first, _ := g.Allows(c, "write", "{}")
		equal(t, "the first result's size", len(first.Text()), size)
		runs, again := len(g.Upstream.Calls()), c.Call("write", "{}")
		equal(t, "the runs", len(g.Upstream.Calls()), runs)
		return again
	}
	hog := at(g, "a").With("x-user", "hog")
	for key := range fit {
		equal(t, "a replay's size", len(repeat(hog, key).Text()), size)
	}
	past := repeat(hog, fit)
	equal(t, "the denial past the budget", past.Reason(), "too_large")
	contains(t, past.Text(), "has completed", "not run again")
	for _, c := range []rig.Client{at(g, "a").With("x-user", "ann"), at(g, "bystander").With("x-user", "hog")} {
		equal(t, "another's replay's size", len(repeat(c, 0).Text()), size)
	}
}
