package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/internal/audit"
)

// swapLink puts a symbolic link in a file's place, in one step.
func swapLink(t *testing.T, target, name string) {
	rig.Must(t, os.Symlink(target, name+".new"))
	rig.Must(t, os.Rename(name+".new", name))
}

func TestConfigReloadsAndABadOneChangesNothing(t *testing.T) {
	t.Parallel()
	p, server := guarded(t, "", rig.Tools("a", "b", "c")...)
	path := filepath.Join(p.Dir, "toolpin.yaml")
	denying := func(tool string) string { return rig.Config("", "deny: [{tools: ["+tool+"]}]") }
	equal(t, "the reload", p.Reconfigure(denying("a")), true)
	listsOnly(t, p.Client, "b c")
	server.Denies(p.Client, "a", "{}", "not_allowed")

	for _, bad := range []string{rig.Config("", "rateLimit: []"), rig.Config("", "rules: [{require: 'args.x +'}]")} {
		equal(t, "a bad reload", p.Reconfigure(bad), false)
		listsOnly(t, p.Client, "b c")
	}
	contains(t, p.Stderr.String(), "the old one stays in force", "toolpin.yaml:5", "rateLimits")
	contains(t, metricLines(p, "toolpin_config"), "successful 0\n", `{result="failure"} 2`)
	equal(t, "the readiness", probeStatus(p, "/readyz"), http.StatusOK)
	p.Audited("the failure", func(r *audit.Record) bool { return r.Event == audit.Reload && r.Outcome == "failed" })

	// The kubelet writes a new folder, and swaps the link ..data to it.
	mount := func(folder, config string) {
		rig.Must(t, os.Mkdir(filepath.Join(p.Dir, folder), 0o700))
		rig.WriteFile(t, filepath.Join(p.Dir, folder), "toolpin.yaml", config)
		swapLink(t, folder, filepath.Join(p.Dir, "..data"))
	}
	mount("..1", denying("b"))
	equal(t, "the reload", p.Reload(func() { swapLink(t, "..data/toolpin.yaml", path) }), true)
	listsOnly(t, p.Client, "a c")
	equal(t, "the reload after a swap", p.Reload(func() { mount("..2", denying("c")) }), true)
	listsOnly(t, p.Client, "a b")
	equal(t, "the reload on SIGHUP", p.Reload(func() { p.Signal(syscall.SIGHUP) }), true)
	server.Allows(p.Client, "a", "{}")
	contains(t, metricLines(p, "toolpin_config"), "successful 1\n", `{result="success"} 4`)
}

func TestOperating(t *testing.T) {
	t.Parallel()
	rig.Play(t, "", slices.Concat(operatorScenes, auditScenes))
}

var operatorScenes = []rig.Scene{
	{Name: "observe-mode-only-records", Config: "mode: observe\nrateLimits: [{limit: 1, window: 1h}]", Tools: rig.Tools("a", "b"), Play: func(t *testing.T, g *rig.Gateway) {
		g.Upstream.SetTools(rig.Tools("a")[0], rig.Tool("b", "Changed."))
		listsOnly(t, g.Client, "a b")
		for _, call := range [][2]string{{"a", "{}"}, {"a", "{}"}, {"a", "[]"}, {"b", "{}"}, {"b", "{}"}, {"none", "{}"}} {
			_, seen := g.Allows(g.Client, call[0], call[1])
			equal(t, "the added header", seen.HTTP.Header.Get("x-toolpin-tool"), "")
		}
		summary := rig.JSON[audit.Summary](g.Toolpin, "audit", "summary", "--server", g.Server)
		var rows []string
		for _, r := range summary.Rows {
			rows = append(rows, fmt.Sprintf("%s %s %s %d", r.Method, r.Tool, r.Reason, r.Count))
		}
		slices.Sort(rows)
		equal(t, "the rows", strings.Join(rows, "; "),
			"tools/call a invalid_arguments 1; tools/call a rate_limited 1; tools/call b tool_drifted 2; tools/call none tool_unlisted 1")
		equal(t, "what is hidden", fmt.Sprint(summary.Hidden[0].Names, summary.Hidden[0].Setting), "[b]toolpin pins approve")
		contains(t, g.Do("audit", "summary"), "1 allowed, 0 denied, 5 would be denied", "0 withheld, 1 would be withheld")
		contains(t, g.Do("audit", "summary", "--server", g.Server, "--since", "2999-01-01"), "No decision is on record")
		for _, command := range []string{"summary", "tail"} {
			r := g.Try("audit", command, "--server", "misspelt")
			equal(t, "the status of "+command+" for a misspelt server", r.Status, 1)
			contains(t, r.Stderr, `the config has no server "misspelt"`)
		}
		equal(t, "the pin's state", g.Pin("b").State, "drifted")
	}},
	{Name: "admin-api-wants-a-token-and-a-role", Config: "trust: review", Tools: rig.Tools("a"), Play: func(t *testing.T, g *rig.Gateway) {
		reader, reviewer := g.Do("operators", "add", "rea"), g.Do("operators", "add", "rev", "--roles", "reviewer")
		pin := g.Pin("a")
		api := rig.Client{T: t, URL: g.Admin + "/v1/"}
		for _, op := range []string{"pins/list", "pins/approve", "audit/tail", "keys/create", "operators/add", "unknown"} {
			for _, token := range []string{"", "Bearer ", "Bearer tpo_wrong", "Bearer " + reviewer[:len(reviewer)-1]} {
				equal(t, op+" with a bad token", api.With("Authorization", token).Send(http.MethodPost, op, "{}").Status, http.StatusUnauthorized)
			}
		}
		approve := []string{"pins", "approve", g.Server, "a", "--digest", string(pin.Observed)}
		lacksRole := func(token string, args ...string) {
			r := g.TryAs(token, args...)
			equal(t, fmt.Sprint("the status of ", args), r.Status, 1)
			contains(t, r.Stderr, "lacks the role")
		}
		lacksRole(reader, approve...)
		lacksRole(reader, "block", "*", "*")
		lacksRole(reviewer, "keys", "create", "--user", "rev")
		lacksRole(reviewer, "operators", "add", "more", "--roles", "admin")
		contains(t, g.TryAs(reader, "pins", "list").Stdout, "pending")
		g.Denies(g.Client, "a", "{}", "tool_pending")
		equal(t, "the reviewer's status", g.TryAs(reviewer, approve...).Status, 0)
		g.Allows(g.Client, "a", "{}")
		contains(t, g.Do("audit", "tail", "--approver", "rev"), "approve", g.Server)
	}},
}

var auditScenes = []rig.Scene{
	{Name: "tail-filters", Tools: rig.Tools("a", "b"), Play: func(t *testing.T, g *rig.Gateway) {
		_, seen := g.Allows(g.As("sub: ann, tenant_id: acme"), "a", "{}")
		g.Denies(g.As("sub: bob, tenant_id: acme"), "b", "[]", "invalid_arguments")
		g.Denies(g.As("sub: cy, azp: bot"), "c", "{}", "tool_unlisted")
		for flags, users := range map[string]string{
			"--event decision": "ann bob cy", "--event decision --tool b": "bob", "--caller acme": "ann ann bob", "--caller bot": "cy",
			"--reason tool_unlisted": "cy", "--decision-id " + seen.HTTP.Header.Get("x-toolpin-decision-id"): "ann ann",
			"--since 1h -n 2": "bob cy", "--until 1h": "", "--since 2999-01-01": "", "--caller an": "",
		} {
			var got []string
			for _, r := range rig.JSON[[]audit.Record](g.Toolpin, append([]string{"audit", "tail", "--server", g.Server}, strings.Fields(flags)...)...) {
				got = append(got, r.User)
			}
			equal(t, "the callers under "+flags, strings.Join(got, " "), users)
		}
	}},
	{Name: "no-call-goes-unrecorded", Tools: rig.Tools("a"), Play: func(t *testing.T, g *rig.Gateway) {
		// A file in the folder's place stops root too.
		dir := filepath.Join(g.State, "audit")
		g.Do("audit", "summary")
		rig.Must(t, os.Rename(dir, dir+".away"))
		rig.WriteFile(t, g.State, "audit", "")
		rig.Eventually(t, "calls are denied", func() bool { return g.Call("a", "{}").Reason() == "store_unavailable" })
		g.Denies(g.Client, "a", "{}", "store_unavailable")
		equal(t, "the readiness", probeStatus(g.Toolpin, "/readyz"), http.StatusServiceUnavailable)
		equal(t, "the gauge", metricLines(g.Toolpin, "toolpin_audit_up"), "toolpin_audit_up 0\n")
		equal(t, "the status of an operator's action", g.Try("pins", "revoke", g.Server, "a").Status, 1)

		swapLink(t, dir+".away", dir)
		rig.Eventually(t, "calls pass again", func() bool { return g.Call("a", "{}").Text() == "ok" })
		recorded := g.Do("audit", "tail", "--event", "decision", "-n", "0")
		for _, call := range g.Upstream.Calls() {
			contains(t, recorded, call.HTTP.Header.Get("x-toolpin-decision-id"))
		}
	}},
	{Name: "verify-tells-damage-from-a-crash", Tools: rig.Tools("a"), Play: func(t *testing.T, g *rig.Gateway) {
		for range 3 {
			g.Allows(g.Client, "a", "{}")
		}
		g.Stop()
		contains(t, g.Do("audit", "verify"), "intact")
		files, _ := filepath.Glob(filepath.Join(g.State, "audit", "*.jsonl"))
		last := files[len(files)-1]
		text, err := os.ReadFile(last)
		rig.Must(t, err)
		lines := slices.Collect(strings.Lines(string(text)))
		rest, end := strings.Join(lines[:len(lines)-3], ""), lines[len(lines)-3:]
		verify := func(text string) rig.Result {
			rig.WriteFile(t, filepath.Dir(last), filepath.Base(last), text)
			return g.Try("audit", "verify")
		}
		for damage, ending := range map[string]string{
			"edited": end[0] + strings.Replace(end[1], "allow", "deny", 1) + end[2], "removed": end[0] + end[2], "reordered": end[1] + end[0] + end[2], "cut": end[0] + end[1],
		} {
			r := verify(rest + ending)
			equal(t, "the status for "+damage, r.Status, 1)
			contains(t, r.Stdout, damage+":", "damaged")
		}
		torn := verify(string(text) + end[2][:40])
		equal(t, "the status for a torn line", torn.Status, 0)
		contains(t, torn.Stdout, "note:", "intact")
	}},
}
