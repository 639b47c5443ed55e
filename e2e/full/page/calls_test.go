//go:build full

package page_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"toolpin/e2e/rig"
	"toolpin/internal/admin"
)

const identity = "identity: {headers: {user: x-user}}"

// linkFor adds an operator, and returns their sign-in link.
func linkFor(p *rig.Toolpin, name, role string) string {
	p.T.Helper()
	return p.TryAs(rig.JSON[admin.NewOperator](p, "operators", "add", name, "--roles", role).Token, "ui").Stdout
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
	b.click(approve)
	b.shows(".problem", "Not done")
	server.Denies(ann, "refund", arguments, "approval_required")

	b.signIn(linkFor(p, "fay", "finance"))
	b.shows(".arguments", "9007199254740993", "0.10000000000000000001", `<b>ok\u202e`)
	b.click(approve)
	b.shows("#toast", "is approved")
	server.Allows(ann, "refund", arguments)

	server.Denies(ann, "refund", `{"cents":2}`, "approval_required")
	b.shows(".arguments", `"cents": 2`)
	b.click(reject)
	b.shows("#toast", "is denied")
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
	ann.Call("refund", "{}")
	b := signedIn(t, p)
	b.shows(".detail", "outcome unknown", "void-refund")
	server.Handle("refund", nil)
	server.Denies(ann, "refund", "{}", "outcome_unknown")
	b.press("cnothing was paid" + kb.Enter)
	b.shows(".pane", "Nothing awaits review")
	server.Allows(ann, "refund", "{}")
}
