package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/internal/audit"
)

const trustedHeaders = "identity: {headers: {user: x-user, tenant: x-tenant}}"

// underContract guards the tool "refund", and returns a client that calls as ann.
func underContract(t *testing.T, contract string, flags ...string) (*rig.Toolpin, *rig.Server, rig.Client) {
	t.Helper()
	server := rig.NewServer(t, rig.Tool("refund", "Refunds an invoice."), rig.Tool("lookup", "Finds an invoice."))
	p := rig.Run(t, server.URL, rig.Options{Config: rig.Config(trustedHeaders, "tools: {refund: {"+contract+"}}"), Flags: flags})
	p.List()
	return p, server, p.With("x-user", "ann")
}

func approvalID(r rig.Reply) string { return fmt.Sprint(r.Denial()["approvalId"]) }

// together makes n calls at once, and counts them by the reason of their denial.
func together(n int, call func() rig.Reply) map[string]int {
	var mu sync.Mutex
	var all sync.WaitGroup
	reasons := map[string]int{}
	for range n {
		all.Go(func() {
			reply := call()
			mu.Lock()
			defer mu.Unlock()
			reasons[reply.Reason()+reply.Header.Get("x-toolpin-replay")]++
		})
	}
	all.Wait()
	return reasons
}

func TestDefaultContractCoversWhatHasNone(t *testing.T) {
	t.Parallel()
	tools := "tools: {lookup: {permissionClass: read-only}, limited: {rateLimits: [{limit: 9, window: 1s}]}, gone: {permissionClass: draft}}"
	harmless := `{"name":"wipe","annotations":{"readOnlyHint":true,"destructiveHint":false},"inputSchema":{"type":"object"}}`
	p, server := guarded(t, rig.Config("", "defaultContract: {permissionClass: irreversible-write}\n"+tools), rig.Tool("lookup", ""), rig.Tool("limited", ""), harmless)
	server.Allows(p.Client, "lookup", "{}")
	server.Denies(p.Client, "wipe", "{}", "approval_required")
	server.Denies(p.Client, "limited", "{}", "approval_required")

	equal(t, "the reload", p.Reconfigure(rig.Config("", "requireContract: true\n"+tools)), true)
	equal(t, "the list", strings.Join(p.List(), " "), "lookup")
	server.Denies(p.Client, "wipe", "{}", "not_allowed")
	equal(t, "wipe's flags", fmt.Sprint(p.Pin("wipe").Flags), "[no contract]")
	contains(t, fmt.Sprint(p.Pin("gone").Flags), "contract (", "matches no tool")
}

func TestContractSchemaAndBudgetApplyOnTop(t *testing.T) {
	t.Parallel()
	_, server, ann := underContract(t, `inputSchema: {required: [invoice], properties: {cents: {maximum: 9007199254740992}}}, execution: {maxResultBytes: 100}`)
	contains(t, server.Denies(ann, "refund", "{}", "invalid_arguments").Text(), "invoice")
	server.Denies(ann, "refund", `{"invoice":1,"cents":9007199254740993}`, "invalid_arguments")
	server.Allows(ann, "refund", `{"invoice":1,"cents":9007199254740992}`)

	for size, reason := range map[int]string{100: "", 101: "too_large"} {
		result := rig.TextResult(strings.Repeat("x", size-len(rig.TextResult(""))))
		server.Handle("refund", func(w http.ResponseWriter, r *rig.Seen) { rig.WriteJSON(w, r.Result(result)) })
		equal(t, fmt.Sprint("the denial at ", size), ann.Call("refund", `{"invoice":1}`).Reason(), reason)
	}
}

func TestConfirmationCodeWorksOnceForItsOwnCall(t *testing.T) {
	t.Parallel()
	p, server, ann := underContract(t, `permissionClass: reversible-write, sideEffects: [payment-write], policy: {confirmWhen: "args.cents > 100"}`)
	contains(t, ann.Request("tools/list", "{}").Body, `"_confirm"`)
	server.Allows(ann, "refund", `{"cents":100}`)
	server.Denies(ann, "refund", `{}`, "rule_denied")

	proposal := server.Denies(ann, "refund", `{"cents":500}`, "confirmation_required")
	code := proposal.Denial()["code"].(string)
	contains(t, proposal.Text(), code, `{"cents":500}`, "payment-write")
	confirmed := `{"_confirm":"` + code + `","cents":500}`
	server.Denies(ann, "refund", strings.Replace(confirmed, ":500", ":501", 1), "confirmation_required")
	server.Denies(p.With("x-user", "bob"), "refund", confirmed, "confirmation_required")
	_, seen := server.Allows(ann, "refund", confirmed)
	equal(t, "the arguments", string(seen.Params.Arguments), `{"cents":500}`)

	p.Kill()
	p.Start()
	contains(t, server.Denies(p.With("x-user", "ann"), "refund", confirmed, "confirmation_required").Text(), "used")
}

func TestModernClientPutsTheConfirmationToItsUser(t *testing.T) {
	t.Parallel()
	_, server, ann := underContract(t, "permissionClass: reversible-write")
	call := func(arguments, extra string) rig.Reply {
		return ann.With("mcp-protocol-version", "2026-07-28", "mcp-method", "tools/call", "mcp-name", "refund").Request("tools/call", `{"name":"refund","arguments":`+arguments+extra+
			`,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}}`)
	}
	refused := func(arguments, extra string) rig.Reply {
		return server.Refuses(t, "confirmation_required", func() rig.Reply { return call(arguments, extra) })
	}
	question := refused(`{"cents":5}`, "")
	contains(t, question.Body, `"input_required"`, `"elicitation/create"`, `cents`)
	state := question.Message().Result.RequestState
	answer := func(action string) string {
		return `,"requestState":"` + state + `","inputResponses":{"toolpin/confirm":{"action":"` + action + `"}}`
	}

	contains(t, refused(`{"cents":5}`, answer("decline")).Text(), "did not confirm")
	// The model cannot answer in its user's place, even with the code.
	_, code, _ := strings.Cut(state, ".")
	refused(`{"cents":5,"_confirm":"`+code+`"}`, "")
	server.Denies(ann, "refund", `{"cents":5,"_confirm":"`+code+`"}`, "confirmation_required")

	equal(t, "the result", call(`{"cents":5}`, answer("accept")).Text(), "ok")
	lacks(t, server.Calls()[0].Body, "requestState", "inputResponses")
	refused(`{"cents":5}`, answer("accept"))
}

func TestEachRoleNeedsItsOwnPersonAndNeverTheCaller(t *testing.T) {
	t.Parallel()
	p, server, ann := underContract(t, "permissionClass: irreversible-write, policy: {requiredApprovals: [finance, support-lead]}")
	operator := func(name, user, roles string) string {
		return p.Do("operators", "add", name, "--user", user, "--roles", roles)
	}
	caller, both, alias := operator("a", "ann", "finance"), operator("b", "bea", "finance,support-lead"), operator("b2", "bea", "finance")
	finance, outsider := operator("c", "cal", "finance"), operator("d", "dee", "reviewer")

	const arguments = `{"invoice":"A\u202e1","cents":9007199254740993}`
	id := approvalID(server.Denies(ann, "refund", arguments, "approval_required"))
	equal(t, "a repeat's id", approvalID(server.Denies(ann, "refund", `{"cents":9007199254740993, "invoice":"A\u202e1"}`, "approval_required")), id)
	contains(t, p.TryAs(finance, "approvals", "show", id).Stdout, "9007199254740993", `A\u202e1`, "user=ann")
	equal(t, "an outsider's look", p.TryAs(outsider, "approvals", "show", id).Status, 1)

	contains(t, p.TryAs(caller, "approvals", "approve", id).Stderr, "made this call")
	contains(t, p.TryAs(outsider, "approvals", "approve", id).Stderr, "holds none of the roles")
	contains(t, p.TryAs(both, "approvals", "approve", id, "--reason", "checked").Stdout, "pending")
	contains(t, p.TryAs(both, "approvals", "approve", id).Stderr, "already approved")
	contains(t, p.TryAs(alias, "approvals", "approve", id).Stderr, "already approved")
	server.Denies(ann, "refund", arguments, "approval_required")
	contains(t, p.TryAs(finance, "approvals", "approve", id).Stdout, "is approved")

	server.Denies(p.With("x-user", "bob"), "refund", arguments, "approval_required")
	server.Denies(ann, "refund", strings.Replace(arguments, "993", "992", 1), "approval_required")
	server.Allows(ann, "refund", arguments)
	if next := approvalID(server.Denies(ann, "refund", arguments, "approval_required")); next == id {
		t.Error("a used request is offered again")
	}
	records := rig.JSON[[]audit.Record](p, "audit", "tail", "--approver", "c", "--event", "decision")
	if len(records) != 1 || records[0].Approval != id || fmt.Sprint(records[0].Approvers) != "[b c]" {
		t.Errorf("the audit log says of c's approvals: %+v", records)
	}
	lacks(t, p.Traces(), "9007199254740993", both, finance)

	p.Do("operators", "remove", "c")
	contains(t, p.TryAs(finance, "approvals", "list").Stderr, "not known")
}

func TestGrantIsBoundToDefinitionContractAndTime(t *testing.T) {
	t.Parallel()
	p, server, ann := underContract(t, "permissionClass: irreversible-write")
	grant := func() string {
		id := approvalID(server.Denies(ann, "refund", "{}", "approval_required"))
		p.Do("approvals", "approve", id)
		return id
	}
	grant()
	server.SetTools(rig.Tool("refund", "Refunds two invoices."))
	p.List()
	p.Approve("refund")
	grant()
	p.Reconfigure(rig.Config(trustedHeaders, "tools: {refund: {permissionClass: irreversible-write, version: '2'}}"))
	p.Do("approvals", "deny", grant(), "--reason", "second thoughts")
	server.Denies(ann, "refund", "{}", "not_allowed")

	p.Reconfigure(rig.Config(trustedHeaders, "tools: {refund: {permissionClass: irreversible-write, policy: {approvalTTL: 3s}}}"))
	id := grant()
	rig.Eventually(t, "the grant expires", func() bool { return strings.Contains(p.Do("approvals", "show", id), "is expired") })
	server.Denies(ann, "refund", "{}", "approval_required")
}

func TestFiftyRetriesOfAnApprovedCallRunItOnce(t *testing.T) {
	t.Parallel()
	for _, execution := range []string{"{}", "{idempotency: required}", "{idempotency: none}"} {
		p, server, ann := underContract(t, "permissionClass: irreversible-write, execution: "+execution)
		call := func() rig.Reply { return ann.Call("refund", `{"invoice":7}`) }
		equal(t, "the calls held for approval", together(50, call)["approval_required"], 50)
		requests := rig.JSON[[]admin.Approval](p, "approvals", "list")
		equal(t, "the number of requests", len(requests), 1)
		p.Do("approvals", "approve", requests[0].ID)
		reasons := together(50, call)
		equal(t, fmt.Sprint("the calls let through of ", reasons), reasons[""], 1)
		equal(t, "the calls that ran", len(server.Calls()), 1)
	}
}

func TestOneCallerCannotFloodTheApprovers(t *testing.T) {
	t.Parallel()
	p, server, ann := underContract(t, `permissionClass: irreversible-write, policy: {approvalWhen: "args.n >= 0"}`)
	server.Allows(ann, "refund", `{"n":-1}`)
	var last rig.Reply
	for n := range 20 {
		last = server.Denies(ann, "refund", fmt.Sprintf(`{"n":%d}`, n), "approval_required")
	}
	contains(t, server.Denies(ann, "refund", `{"n":20}`, "rate_limited").Text(), "limits.openApprovals")
	server.Denies(p.With("x-user", "bob"), "refund", `{"n":20}`, "approval_required")
	p.Do("approvals", "deny", approvalID(last))
	server.Denies(ann, "refund", `{"n":20}`, "approval_required")
}

func TestGrantSurvivesAServerThatIsDown(t *testing.T) {
	t.Parallel()
	p, server, ann := underContract(t, "permissionClass: irreversible-write")
	id := approvalID(ann.Call("refund", "{}"))
	p.Do("approvals", "approve", id)
	server.Close()
	// The first try may go out on a connection that Envoy has not yet seen close.
	rig.Eventually(t, "Envoy finds no connection", func() bool {
		return strings.Contains(ann.Call("lookup", "{}").Body, "connection failure")
	})
	equal(t, "the status", ann.Call("refund", "{}").Status, http.StatusServiceUnavailable)
	if rig.ReportsLocalReplies(t) {
		contains(t, p.Do("approvals", "show", id), "is approved")
	}
}

func TestObserveModeOpensNoRequestsAndChangesNothing(t *testing.T) {
	t.Parallel()
	p, server := guarded(t, rig.Config("mode: observe", "tools: {refund: {permissionClass: irreversible-write, execution: {idempotency: required}}, tag: {permissionClass: reversible-write}}"),
		rig.Tool("refund", ""), rig.Tool("tag", ""))
	for range 2 {
		_, seen := server.Allows(p.Client, "refund", "{}")
		equal(t, "the key", seen.HTTP.Header.Get("Idempotency-Key"), "")
	}
	lacks(t, p.Request("tools/list", "{}").Body, "_confirm")
	equal(t, "the requests", len(rig.JSON[[]json.RawMessage](p, "approvals", "list")), 0)
	contains(t, p.Do("audit", "summary"), "2 would be denied", "approval_required")
}
