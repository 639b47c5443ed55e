package e2e

import (
	"testing"

	"toolpin/e2e/rig"
)

func TestRuleThatARenameLeavesBehindShowsEverywhere(t *testing.T) {
	t.Parallel()
	const rules, fault = "deny: [{tools: [printEnv]}]\ntools: {'ec*': {permissionClass: irreversible-write}}", `matches no tool; did you mean "get-env"?`
	server := reviewUpstream(t, rig.Tools("echo", "printEnv")...)
	p := rig.Run(t, server.URL, rig.Options{Config: rig.Config("", rules)})
	p.List()
	server.Denies(p.Client, "echo", "{}", "approval_required")
	lacks(t, p.Do("pins", "list"), "matches no")

	server.SetTools(rig.Tools("echo", "get-env")...)
	p.List()
	contains(t, p.Do("pins", "list"), "deny rule", fault)
	contains(t, p.Do("pins", "diff", rig.Name), `deny rule "printEnv"`, fault)
	contains(t, p.Do("audit", "summary"), `warning: on crm, deny rule "printEnv"`, fault)
	_, metrics := p.Get("/metrics")
	contains(t, metrics, `toolpin_unmatched_settings{name="printEnv",server="crm",setting="deny"} 1`)

	lock, _ := reviewLock(t, server)
	contains(t, p.Try("pins", "approve", "--from", lock).Stderr, `warning: on crm, deny rule "printEnv"`)
	checked := rig.Command(t, nil, "check", "--config", rig.WriteFile(t, t.TempDir(), "toolpin.yaml", rig.Config("pins: {lockFile: "+lock+"}", rules)))
	equal(t, "check's exit status", checked.Status, 0)
	contains(t, checked.Stdout, `warning: on crm, deny rule "printEnv"`, "toolpin.yaml:5", fault)
	lacks(t, checked.Stdout, "ec*")
}

func TestMisspeltEnvironmentGetsAHint(t *testing.T) {
	t.Parallel()
	const hint = `did you mean "production"`
	config := rig.Config("environment: Production", "environments: [staging, production]")
	path := rig.WriteFile(t, t.TempDir(), "toolpin.yaml", config)
	for _, args := range [][]string{{"check"}, {"explain", rig.Name, "lookup"}, {"render", "envoy", "--server", rig.Name, "--upstream", "http://127.0.0.1:1"}} {
		r := rig.Command(t, nil, append(args, "--config", path)...)
		contains(t, r.Stdout+r.Stderr, hint)
	}
	server := rig.NewServer(t)
	p := rig.Run(t, server.URL, rig.Options{Config: config})
	server.Denies(p.Client, "lookup", "{}", "server_unregistered")
	contains(t, p.Try("pins", "sync", rig.Name).Stderr, hint)
	const logged = `did you mean \"production\"`
	contains(t, p.Stderr.String(), logged)
	contains(t, p.Do("audit", "tail", "--output", "json"), logged)
	contains(t, rig.Serve(t, rig.Options{Config: config}).Stderr.String(), logged)
}
