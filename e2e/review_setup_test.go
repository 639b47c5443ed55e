package e2e

import (
	"path/filepath"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/internal/audit"
)

func TestALoosenedContractIsDeniedUntilItIsReviewed(t *testing.T) {
	t.Parallel()
	config := func(version, most string) string {
		return rig.Config("pins: {boundTo: [version, contract]}",
			"onDrift: substitute\nversion: '"+version+"'\ntools: {refund: {rules: [{require: 'args.amount <= "+most+"'}]}}")
	}
	p, server := guarded(t, config("1.0", "100"), rig.Tools("lookup", "refund")...)
	server.Denies(p.Client, "refund", `{"amount":500}`, "rule_denied")

	p.Reconfigure(config("1.0", "900"))
	contains(t, server.Denies(p.Client, "refund", `{"amount":500}`, "tool_drifted").Text(), "contract changed")
	server.Allows(p.Client, "lookup", "{}")
	contains(t, p.Do("pins", "diff", rig.Name), "contract.rules", "<= 100", "<= 900")
	contains(t, p.Do("pins", "list"), "new contract")
	p.Audited("the contract", func(r *audit.Record) bool { return r.Action == "contract" })
	contains(t, p.Try("pins", "approve", rig.Name, "refund", "--digest", string(p.Pin("refund").Observed)).Stderr, "--version and --contract")

	approveFirst := printedApproval(t, p, "refund")
	p.Reconfigure(config("1.1", "900"))
	out, _ := approveFirst()
	contains(t, out, "review it again")
	contains(t, p.Do("pins", "diff", rig.Name, "lookup"), "version changed from 1.0 to 1.1")
	_, err := printedApproval(t, p, "refund")()
	rig.Must(t, err)
	server.Allows(p.Client, "refund", `{"amount":500}`)

	rig.WriteFile(t, p.Dir, "idle.yaml", rig.Config("pins: {boundTo: [version]}", ""))
	contains(t, rig.Command(t, nil, "check", "--config", filepath.Join(p.Dir, "idle.yaml")).Stderr, "no server has one")
}
