//go:build full

package fleet_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/e2e/storerig"
	"toolpin/internal/audit"
	"toolpin/internal/keyring"
	"toolpin/internal/policy"
)

func TestDecisionsOnOneReplicaHoldOnAnother(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		f := fleetOn(t, kind, "", "read", "send")
		a, b := f.pair()

		f.serve("read", "send!")
		equal(t, "the list", listed(a), "read")
		awaitReason(b.Client, "send", "tool_drifted")
		f.server.Denies(b.Client, "send", "{}", "tool_drifted")
		b.Approve("send")
		awaitReason(a.Client, "send", "")

		a.Do("block", rig.Name, "re*")
		awaitReason(b.Client, "read", "blocked")
		b.Do("unblock", rig.Name, "re*")
		awaitReason(a.Client, "read", "")

		key := a.Do("keys", "create", "--user", "ann")
		awaitReason(b.With("x-toolpin-key", key), "read", "")
		b.Do("keys", "revoke", rig.JSON[[]policy.Key](b, "keys", "list")[0].ID)
		rig.Eventually(t, "the key is revoked", func() bool { return a.With("x-toolpin-key", key).Call("read", "{}").Reason() == "unauthenticated" })

		token := f.approver()
		b.Do("operators", "remove", "fin")
		rig.Eventually(t, "the operator is gone", func() bool { return a.TryAs(token, "pins", "list").Status != 0 })
	})
}

func TestGrantFromOneReplicaIsUsedOnceOnAnother(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		f := fleetOn(t, kind, "tools: {pay: "+needsApproval+"}", "pay")
		a, b := f.pair()
		token, id := f.approver(), approvalID(f.server.Denies(a.Client, "pay", "{}", "approval_required"))
		equal(t, "the request on another replica", approvalID(b.Call("pay", "{}")), id)
		contains(t, b.Try("approvals", "approve", id).Stderr, "local token cannot approve")
		f.server.Denies(b.Client, "pay", "{}", "approval_required")
		contains(t, b.TryAs(token, "approvals", "approve", id).Stdout, "is approved")
		together(20, func(i int) { f.replicas[i%2].With("Idempotency-Key", fmt.Sprint(i)).Call("pay", "{}") })
		equal(t, "the runs", len(f.server.Calls()), 1)
	})
}

func TestResultAndEvidenceAreKeptForAnotherReplica(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "tools: {write: {permissionClass: draft, execution: {idempotency: required}, evidence: [validated-input, result]}}", "write")
	a, b := f.pair()
	_, seen := f.server.Allows(a.With("Idempotency-Key", "k"), "write", `{"invoice":"INV-7"}`)
	a.Kill()
	repeat := b.With("Idempotency-Key", "k").Call("write", `{"invoice":"INV-7"}`)
	equal(t, "the repeat", repeat.Text()+" "+repeat.Header.Get("x-toolpin-replay"), "ok true")
	equal(t, "the runs", len(f.server.Calls()), 1)
	contains(t, b.Do("calls", "show", seen.HTTP.Header.Get("x-toolpin-decision-id")), "INV-7")
}

func TestSimultaneousFirstListingsGiveOneBaseline(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		f := fleetOn(t, kind, "")
		f.must("store", "init")
		f.add()
		f.add()
		// Both replies are released together, and differ in a definition and in a name.
		var arrivals atomic.Int32
		both := make(chan struct{})
		f.server.Handle("tools/list", func(w http.ResponseWriter, r *rig.Seen) {
			variant := r.HTTP.Header.Get("x-user")
			if arrivals.Add(1) == 2 {
				close(both)
			}
			<-both
			rig.WriteJSON(w, r.Result(`{"tools":[`+rig.Tool("common", variant)+","+rig.Tool("only"+variant, "")+"]}"))
		})
		var shown [2]int
		together(2, func(i int) {
			shown[i] = len(f.replicas[i].With("x-user", fmt.Sprint(i)).Request("tools/list", "{}").Message().Result.Tools)
		})
		if shown != [2]int{2, 0} && shown != [2]int{0, 2} {
			t.Fatalf("the lists showed %v tools", shown)
		}
		winner := shown[1] / 2
		for _, p := range f.replicas {
			awaitReason(p.Client, fmt.Sprint("only", winner), "")
			awaitReason(p.Client, fmt.Sprint("only", 1-winner), "tool_pending")
			awaitReason(p.Client, "common", "tool_drifted")
			equal(t, "the approved definitions", len(p.Pin("common").Approved), 1)
		}
	})
}

func TestReplicasShareOneKeyringThroughARotation(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "", "read")
	a, b := f.pair()
	own := f.files["keyring"]
	f.files["keyring"] = string(keyring.Generate().File())
	f.refusesToStart("share no key")

	rotate := func(p *rig.Toolpin) bool {
		return p.Reload(func() { rig.Command(t, nil, "keyring", "rotate", filepath.Join(p.Dir, "keyring")) })
	}
	equal(t, "the rotation", rotate(a), true)
	rig.Eventually(t, "the other replica knows that it is behind", func() bool { return metric(b, "toolpin_keyring_behind") == 1 })
	equal(t, "a second rotation of the old file", rotate(b), false)
	contains(t, b.Stderr.String(), "rotated from an older copy")

	rotated, err := os.ReadFile(filepath.Join(a.Dir, "keyring"))
	rig.Must(t, err)
	equal(t, "the first rotation's file", b.Reload(func() { rig.WriteFile(t, b.Dir, "keyring", string(rotated)) }), true)
	equal(t, "the replicas behind", metric(a, "toolpin_keyring_behind")+metric(b, "toolpin_keyring_behind"), 0)
	equal(t, "dropping the new key", b.Reload(func() { rig.WriteFile(t, b.Dir, "keyring", own) }), false)
}

func TestAnyChangeToTheStoreSectionNeedsARestart(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "", "read")
	f.must("store", "init")
	p, running := f.add(), f.store
	for _, key := range []string{"passwordEnv: PASSWORD", "maxStale: 2h", "sentinel: {primary: other}"} {
		f.store = running + ", " + key
		equal(t, key, p.Reconfigure(f.config()), false)
	}
	contains(t, p.Stderr.String(), "needs a restart")
	f.store, f.top = running, "\n# The section moves down.\n"
	equal(t, "the same section on another line", p.Reconfigure(f.config()), true)
}

func TestCollectedAuditLinesVerifyAgainstTheAnchors(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "", "read")
	f.top = "audit: {stdout: true}"
	a, b := f.pair()
	for _, p := range f.replicas {
		f.server.Allows(p.Client, "read", "{}")
		p.Audited("the outcome", func(r *audit.Record) bool { return r.Event == audit.Outcome && r.Tool == "read" })
		p.Stop()
	}
	verify := func(lines string) rig.Result {
		return f.command("audit", "verify", rig.WriteFile(t, t.TempDir(), "collected", lines))
	}
	first, second := a.Stdout.String(), b.Stdout.String()
	contains(t, verify(first+second).Stdout, "intact", "2 chains")
	for name, lines := range map[string]string{
		"a chain that is missing": first,
		"a cut tail":              first + second[:strings.LastIndex(strings.TrimSpace(second), "\n")+1],
		"an edit":                 first + strings.Replace(second, `"allow"`, `"deny"`, 1),
	} {
		contains(t, name+": "+verify(lines).Stdout, "damaged")
	}
}
