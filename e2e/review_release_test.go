package e2e

import (
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/internal/audit"
)

func TestReleaseIsApprovedButForOneToolAndAnOldPinForgotten(t *testing.T) {
	t.Parallel()
	old, next := rig.Tool("printEnv", "Prints the environment."), []string{rig.Tool("echo", "Newest."), rig.Tool("get-env", "Returns the environment.")}
	p, server := guarded(t, rig.Config("", "deny: [{tools: [printEnv]}]"), rig.Tool("echo", "Old."), old)
	approve := func(flags ...string) rig.Result {
		digest := rig.JSON[admin.ServerReview](p, "pins", "diff", rig.Name).Digest
		return p.Try(append([]string{"pins", "approve", rig.Name, "--all", "--digest", string(digest)}, flags...)...)
	}
	reviewRelist(p, server, rig.Tool("echo", "Newer."), old)
	reviewRelist(p, server, next...)
	contains(t, p.Do("pins", "diff", rig.Name), "printEnv → get-env", "no longer served: echo at tp1:", "--except get-env")
	contains(t, p.Do("pins", "diff", rig.Name, "get-env"), "likely was printEnv", `frees it from the deny rule "printEnv"`)

	contains(t, reviewExits(t, approve("--except", "get_env"), 1), `did you mean "get-env"?`)
	server.Denies(p.Client, "echo", "{}", "tool_drifted")
	contains(t, reviewExits(t, approve("--except", "get-env"), 0), "approved tool echo", "get-env on crm still awaits review")
	equal(t, "the list", strings.Join(p.List(), " "), "echo")
	server.Denies(p.Client, "get-env", "{}", "tool_pending")
	p.Audited("the replaced definition", func(r *audit.Record) bool { return r.Action == "dismiss" && r.Operator == "local" })
	contains(t, reviewExits(t, approve(), 0), `warning: approving get-env frees it from the deny rule "printEnv"`)

	gone := p.Pin("printEnv")
	equal(t, "the old name is gone, and was listed before the new", gone.Gone && gone.LastListed.Before(p.Pin("get-env").LastListed), true)
	contains(t, p.Do("pins", "list"), "LAST-LISTED", gone.LastListed.UTC().Format("2006-01-02T15:04:05Z"), "gone: no longer served")
	reader := p.Do("operators", "add", "reader")
	contains(t, reviewExits(t, p.TryAs(reader, "pins", "forget", rig.Name, "printEnv"), 1), "reviewer")
	equal(t, "the output", p.Do("pins", "forget", rig.Name, "printEnv", "--reason", "renamed"), "forgot tool printEnv on crm")
	p.Audited("the forgetting", func(r *audit.Record) bool {
		return r.Action == "forget" && r.Operator == "local" && r.Note == "renamed"
	})
	contains(t, reviewExits(t, p.Try("pins", "forget", rig.Name, "printEnv"), 1), "no such pin")
	reviewRelist(p, server, append(next, old)...)
	equal(t, "the state on its return", p.Pin("printEnv").State, "pending")
}
