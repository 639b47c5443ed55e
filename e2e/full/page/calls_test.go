//go:build full

package page_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/internal/audit"
)

const identity = "identity: {headers: {user: x-user}}"

// tokenFor adds an operator.
func tokenFor(p *rig.Toolpin, name, role string) string {
	p.T.Helper()
	return rig.JSON[admin.NewOperator](p, "operators", "add", name, "--roles", role).Token
}

// linkFor adds an operator, and returns their sign-in link.
func linkFor(p *rig.Toolpin, name, role string) string {
	p.T.Helper()
	return p.TryAs(tokenFor(p, name, role), "ui").Stdout
}

func TestCallIsApprovedByItsRoleWithEveryDigitShown(t *testing.T) {
	refund := tools("Refunds.", "refund")
	p, server := changed(t, rig.Config(identity, "tools: {refund: {permissionClass: irreversible-write, policy: {requiredApprovals: [finance]}}}"), refund, refund)
	ann, arguments := p.With("x-user", "ann"), `{"cents":9007199254740993,"rate":0.10000000000000000001,"note":"<b>ok\u202e"}`
	server.Denies(ann, "refund", arguments, "approval_required")

	b := newTab(t).signIn(linkFor(p, "rex", "reviewer"))
	b.shows(".detail", "ann", "needs the role finance", "approvers and auditors")
	b.is(`document.body.textContent.includes("900719") + " " + document.querySelectorAll(".decide button").length`, "false 0")

	b.signIn(linkFor(p, "ann", "finance"))
	b.shows(".decide", "ann made this call")
	b.is(textOf(".decide button span"), "Deny")

	b.signIn(linkFor(p, "fay", "finance"))
	b.shows(".arguments", "9007199254740993", "0.10000000000000000001", `<b>ok\u202e`)
	b.click(approve)
	b.shows(".receipt", "is approved")
	server.Allows(ann, "refund", arguments)

	server.Denies(ann, "refund", `{"cents":2}`, "approval_required")
	b.shows(".entries", "needs approval")
	b.click(".entry")
	b.shows(".arguments", `"cents": 2`)
	b.click(reject)
	b.shows(".receipt", "is denied")
	ann.Call("refund", `{"cents":2}`)
	if len(server.Calls()) != 1 {
		t.Error("a denied call reached the server")
	}
}

func TestUnknownOutcomeIsCleared(t *testing.T) {
	refund := tools("Refunds.", "refund")
	p, server := changed(t, rig.Config(identity, `tools: {refund: {permissionClass: irreversible-write,
  policy: {requiredApprovals: [], confirm: false}, execution: {timeoutSeconds: 1, rollback: void-refund}}}`), refund, refund)
	ann := p.With("x-user", "ann")
	server.Handle("refund", func(w http.ResponseWriter, r *rig.Seen) { panic(http.ErrAbortHandler) })
	const arguments = `{"cents":77}`
	ann.Call("refund", arguments)
	b := newTab(t).signIn(linkFor(p, "rex", "reviewer"))
	b.shows(".detail", "outcome unknown", "void-refund", "Only this call's approvers and auditors")
	b.signIn(p.Do("ui")).shows(".arguments", `"cents": 77`)
	p.Audited("the look", func(r *audit.Record) bool { return r.Action == "read_evidence" && r.Operator == "local" })
	server.Handle("refund", nil)
	server.Denies(ann, "refund", arguments, "outcome_unknown")
	b.press("cnothing was paid" + kb.Enter)
	b.shows(".pane", "Nothing else awaits review")
	server.Allows(ann, "refund", arguments)
}
