package pinning

import (
	"strings"
	"testing"

	"toolpin/internal/store"
)

// backUp returns a function that puts the store back as it is now.
func (r *rig) backUp() (restore func()) {
	entries, err := r.disk.Scan(r.Context(), "")
	must(r, err)
	return func() {
		r.wipe("")
		var tx store.Tx
		for _, e := range entries {
			tx.Writes = append(tx.Writes, store.Write{Key: e.Key, Value: e.Value})
		}
		must(r, r.disk.Commit(r.Context(), tx))
	}
}

func TestRunningReplicasKeepWhatABackupLacks(t *testing.T) {
	for name, c := range map[string]struct {
		since func(*rig)
		want  string
	}{
		"nothing":                {func(*rig) {}, "a=approved"},
		"drift":                  {func(r *rig) { r.list(a2) }, "a=drifted"},
		"drift that went back":   {func(r *rig) { r.list(a2); r.list(a1) }, "a=drifted"},
		"drift past the limit":   {func(r *rig) { r.limits.UnreviewedDigests = 0; r.list(a2) }, "a=drifted"},
		"a rejection":            {func(r *rig) { r.list(a2); r.reject(a2) }, "a=rejected"},
		"a rejection, put right": {func(r *rig) { r.list(a2); r.reject(a2); r.list(a1) }, "a=approved"},
		"a revocation":           {func(r *rig) { r.revoke("a") }, "a=rejected"},
		"an approval":            {func(r *rig) { r.list(a2); r.approve(a2) }, "a=drifted"},
		"a rejected new name":    {func(r *rig) { r.list(b1); r.reject(b1) }, "a=approved b=rejected"},
	} {
		t.Run(name, func(t *testing.T) {
			one := newRig(t)
			one.list(a1)
			restore := one.backUp()
			c.since(one)
			two, revoked := one.replica(), one.Pin(crm("a")).Revoked
			restore()
			one.reload()
			two.reload()
			for _, r := range []*rig{one, two} {
				r.want(c.want)
				must(t, r.Flush(t.Context()))
				r.want(c.want)
			}
			fresh := one.replica()
			fresh.want(c.want)
			if fresh.Pin(crm("a")).Revoked != revoked || fresh.Pin(crm("a")).Approves(digest(a2)) {
				t.Fatalf("%+v", fresh.Pin(crm("a")))
			}
		})
	}
}

func TestReplicaThatLagsBringsNothingBack(t *testing.T) {
	for _, changes := range []int{0, maxHistory} {
		one := newRig(t)
		one.list(a1)
		one.list(a2)
		behind := one.replica()
		one.approve(a2)
		one.list(a3)
		for range changes + 1 {
			_, err := one.Approve(t.Context(), crm("a"), digest(a3), true, ann)
			must(t, err)
		}
		behind.reload()
		behind.want("a=approved")
	}
}

func TestDecisionAfterARestoreOutranksAnOlderRejection(t *testing.T) {
	old := newRig(t)
	old.list(a1)
	restore := old.backUp()
	old.list(a2)
	old.reject(a2)
	restore()
	fresh := old.replica()
	fresh.list(a2)
	fresh.approve(a2)
	old.reload()
	old.want("a=approved")
}

func TestPinSaysWhyFirstUseDidNotApproveIt(t *testing.T) {
	r := newRig(t)
	for _, tools := range [][]string{{a1}, {a1, b1}} {
		l := r.listing(tools...)
		l.Restored = true
		r.observe(l)
	}
	r.wantActions("observe a", "observe b")
	r = r.replica()
	r.want("a=pending b=pending")
	if !strings.Contains(r.Pin(crm("a")).Obstacle(), "imported") || r.Pin(crm("b")).Obstacle() != "" {
		t.Fatalf("%+v", r.Pins())
	}
	r.approve(a1)
	if r.Pin(crm("a")).Obstacle() != "" {
		t.Fatal("the cause outlasts the approval")
	}
}
