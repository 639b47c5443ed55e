package e2e

import (
	"testing"

	"toolpin/e2e/rig"
)

func TestContractSchemaDoesNotCloseAnObjectThatItsToolLeavesOpen(t *testing.T) {
	t.Parallel()
	const contracts = `tools:
  free: {bind: {user: caller.user}, inputSchema: {properties: {amount: {maximum: 9}}}}
  mail: {egress: {domains: [acme.example], emails: [message.to]}, inputSchema: {properties: {message: {properties: {body: {maxLength: 9}}}}}}`
	p, server := guarded(t, rig.Config(trustedHeaders, contracts), `{"name":"free","inputSchema":{"type":"object"}}`,
		`{"name":"mail","inputSchema":{"type":"object","properties":{"message":{"type":"object"}}}}`)
	ann := p.With("x-user", "ann")
	server.Allows(ann, "free", `{"amount":1}`)
	server.Allows(ann, "mail", `{"message":{"to":"a@acme.example"}}`)
	server.Denies(ann, "mail", `{"message":{"to":"a@rival.example"}}`, "egress_denied")
}

func TestMisspeltNameDeniesInAConfigOnOneLine(t *testing.T) {
	t.Parallel()
	const config = `{version: 1, identity: {headers: {user: x-user}}, servers: {crm: {defaultContract: {permissionClass: read-only, bind: {owner: caller.user}}, ` +
		`tools: {read: {bind: {paht: caller.user}}, locate: {onDrift: deny}}}}}`
	p, server := guarded(t, config, wireTools...)
	server.Denies(p.With("x-user", "ann"), "read", "{}", "rule_denied")
	server.Allows(p.With("x-user", "ann"), "locate", "{}")
}
