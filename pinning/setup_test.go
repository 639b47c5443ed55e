package pinning

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"toolpin/internal/store"
)

const (
	bindAll = "pins: {boundTo: [version, contract]}"
	strict  = "tools: {a: {permissionClass: irreversible-write, policy: {approvalTTL: 5m}, inputSchema: {maxProperties: 2}}}"
	loose   = "tools: {a: {permissionClass: read-only, inputSchema: {maxProperties: 9}}}"
)

func (r *rig) wantChanges(name string, sentences ...string) Diff {
	r.Helper()
	diff, err := r.Diff(crm(name), "")
	must(r, err)
	var got []string
	for _, c := range diff.Changes {
		got = append(got, c.Sentence)
	}
	if strings.Join(got, "\n") != strings.Join(sentences, "\n") {
		r.Fatalf("the changes are %q, want %q", got, sentences)
	}
	return diff
}

func (r *rig) wantLoosened() Diff {
	r.Helper()
	return r.wantChanges("a",
		"contract.inputSchema.maxProperties changed from 2 to 9",
		`contract.permissionClass changed from "irreversible-write" to "read-only"`,
		`contract.policy.approvalTTL removed (was "5m")`)
}

func (r *rig) approveAll() {
	r.Helper()
	_, err := r.ApproveAll(r.Context(), "crm", r.Review("crm").Digest, ann)
	must(r, err)
}

func TestAVersionIsBoundOnlyWhereTheConfigSaysSo(t *testing.T) {
	r := newRig(t)
	r.Use(settingsOf(t, "", "version: v1"))
	r.list(a1)
	r.Use(settingsOf(t, "", "version: v2, "+loose))
	r.want("a=approved")
	r.Use(settingsOf(t, bindAll, "version: v1"))
	r.want("a=approved")
	r.Use(settingsOf(t, bindAll, "version: v2"))
	r.want("a=drifted")
	r.wantChanges("a", "the server's version changed from v1 to v2")
	r.approveAll()
	r = r.replica()
	for version, state := range map[string]string{"v1": "approved", "v2": "approved", "v3": "drifted"} {
		r.Use(settingsOf(t, bindAll, "version: "+version))
		r.want("a=" + state)
	}
}

func TestALoosenedContractAwaitsReview(t *testing.T) {
	r := newRig(t)
	use := func(server string) { r.Use(settingsOf(t, bindAll, "version: v1, "+server)) }
	use(strict)
	r.list(a1, b1)
	r = r.replica()
	use(strings.Replace(strict, "{a:", "{b: {rateLimits: [{limit: 1, window: 1s}]}, a:", 1))
	r.want("a=approved b=approved")
	use(loose)
	r.want("a=drifted b=approved")
	shown, set := r.wantLoosened(), r.Review("crm")

	use("")
	r.want("a=drifted b=approved")
	_, unnamed := r.Approve(t.Context(), crm("a"), shown.To, false, ann)
	_, stale := r.ApproveFor(t.Context(), crm("a"), shown.To, shown.Setup, false, ann)
	_, staleSet := r.ApproveAll(t.Context(), "crm", set.Digest, ann)
	_, rejected := r.Reject(t.Context(), crm("a"), shown.To, ann)
	if !errors.Is(unnamed, ErrSetupUnnamed) || !errors.Is(stale, ErrSetChanged) || !errors.Is(staleSet, ErrSetChanged) || !errors.Is(rejected, ErrSetupOnly) {
		t.Fatal(unnamed, stale, staleSet, rejected)
	}

	use(loose)
	_, err := r.ApproveFor(t.Context(), crm("a"), shown.To, shown.Setup, false, ann)
	must(t, err)
	r.want("a=approved b=approved")
	use(strict)
	r.approveAll()
	use(loose)
	r.wantLoosened()
}

func TestAPinThatListsOnlyImagesIsBoundToWhatItsApprovalRecords(t *testing.T) {
	r := newRig(t)
	r.Use(settingsOf(t, "", "version: v1, "+strict))
	r.list(a1)
	entry, err := r.disk.Get(t.Context(), crm("a").storeKey())
	must(t, err)
	old := regexp.MustCompile(`"hasSetups":true,|,"serverVersions":.*?,"terms":"(\\.|[^"])*"`).ReplaceAll(entry.Value, nil)
	must(t, r.disk.Commit(t.Context(), store.Tx{Writes: []store.Write{{Key: crm("a").storeKey(), Value: old}}}))

	r = r.replica()
	after := settingsOf(t, bindAll, "version: v1, "+loose)
	r.Use(after)
	r.wantChanges("a", "the contract is "+after.contract(crm("a"))+", and no approved terms are on record to compare it with")
	r.Use(settingsOf(t, bindAll, "version: v1, "+strict))
	r.want("a=approved")
	must(t, r.Flush(t.Context()))
	r = r.replica()
	r.Use(after)
	r.wantLoosened()
}

func TestALockFileHoldsForTheSetupThatItNames(t *testing.T) {
	r := newRig(t)
	use := func(lock *Lock, server string) {
		settings := settingsOf(t, bindAll, server)
		settings.Lock = lock
		r.Use(settings)
	}
	use(lockOf(t, "", a1), "version: v1, "+strict)
	r.want("a=drifted")
	r.approveAll()
	lock, err := ParseLock("toolpin.lock", r.locked().Bytes())
	must(t, err)

	r = newRig(t)
	use(lock, "version: v1, "+strict)
	r.want("a=approved")
	if string(r.locked().Bytes()) != string(lock.Bytes()) {
		t.Fatalf("the lock file has become %s", r.locked().Bytes())
	}
	use(lock, "version: v2, "+strict)
	r.wantChanges("a", "the server's version changed from v1 to v2")
	use(lock, "version: v1, "+loose)
	r.wantLoosened()
}

func TestApproveFromApprovesOnlyTheSetupThatTheFileNames(t *testing.T) {
	current, next := settingsOf(t, bindAll, "version: v1, "+strict), settingsOf(t, bindAll, "version: v2, "+loose)
	staging := newRig(t)
	staging.Use(next)
	staging.list(a2)

	r := newRig(t)
	r.Use(current)
	r.list(a1)
	r.Use(next)
	_, err := r.ApproveFrom(t.Context(), lockOf(t, "", a2), ann)
	must(t, err)
	if got := r.Pin(crm("a")).NewSetup; got != next.setup(crm("a")) {
		t.Fatalf("only %+v awaits review", got)
	}
	r.Use(current)
	_, err = r.ApproveFrom(t.Context(), staging.locked(), ann)
	must(t, err)
	r.want("a=approved")
	r.Use(next)
	r.want("a=approved")
}

func TestARequestKnowsThatItsOwnContractIsNotApproved(t *testing.T) {
	r := newRig(t)
	approved, withdrawn := settingsOf(t, bindAll, "version: v1, "+strict), settingsOf(t, bindAll, "version: v1, "+loose)
	r.Use(approved)
	r.list(a1)
	if pin := r.Pin(crm("a")); approved.AwaitsContract(pin) || !withdrawn.AwaitsContract(pin) {
		t.Fatal("the contracts are not told apart")
	}
}
