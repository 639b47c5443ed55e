package limit

import (
	"errors"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"toolpin/config"
	"toolpin/internal/decision"
	"toolpin/internal/store"
)

// A rig takes claims from a real embedded store.
type rig struct {
	t        *testing.T
	path     string
	counters int
	store    *store.Embedded
	limits   []Limit
}

func compiled(t *testing.T, budgets string, scope ...string) []Limit {
	t.Helper()
	var b config.Budgets
	if _, err := config.Decode("toolpin.yaml", []byte(budgets), &b); err != nil {
		t.Fatal(err)
	}
	return Compile(&b, scope...)
}

// withRig runs test on a clock that starts at midnight UTC on 1 January 2000 and moves only in sleeps.
func withRig(t *testing.T, budgets string, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, path: filepath.Join(t.TempDir(), "store"), counters: 1000, limits: compiled(t, budgets)}
		r.reopen()
		defer r.close()
		test(t, r)
	})
}

func (r *rig) close() {
	if r.store != nil {
		if err := r.store.Close(); err != nil {
			r.t.Error(err)
		}
	}
}

func (r *rig) reopen() { r.restartAfter(0) }

// restartAfter keeps the store closed for a while, which spares a long sleep its sweeps.
func (r *rig) restartAfter(pause time.Duration) {
	r.close()
	time.Sleep(pause)
	var err error
	if r.store, err = store.OpenEmbedded(r.path, r.counters); err != nil {
		r.t.Fatal(err)
	}
}

// commit takes all of a call's claims, as decided at now.
func (r *rig) commit(s Subject, now time.Time) (lease Lease, d *decision.Denial, err error) {
	var tx store.Tx
	var claims []Claim
	for i := range r.limits {
		claim, d := r.limits[i].Claim(&s)
		if d != nil {
			return lease, d, nil
		}
		for tx.Adds = claim.Take(tx.Adds, now); len(claims) < len(tx.Adds); {
			claims = append(claims, claim)
		}
		if claim.IsSlot() {
			lease.Hold(claim, now)
		}
	}
	err = r.store.Commit(r.t.Context(), tx)
	if refusal, ok := errors.AsType[*store.Refusal](err); ok {
		return Lease{}, claims[refusal.Index].Denial(refusal.Excess, now), nil
	}
	return lease, nil, err
}

func (r *rig) call(s Subject) *decision.Denial {
	_, d, err := r.commit(s, time.Now())
	if err != nil {
		r.t.Error(err)
	}
	return d
}

// admits checks that exactly n calls pass, and returns the denial of the next.
func (r *rig) admits(s Subject, n int) *decision.Denial {
	r.t.Helper()
	for i := range n {
		if d := r.call(s); d != nil {
			r.t.Fatalf("call %d of %d: %s", i+1, n, d.Text)
		}
	}
	d := r.call(s)
	if d == nil {
		r.t.Fatalf("more than %d calls passed", n)
	}
	return d
}

func wantDenial(t *testing.T, d *decision.Denial, reason decision.Reason, wait time.Duration) {
	t.Helper()
	if d.Reason != reason || d.Data["retryAfterMs"] != wait.Milliseconds() {
		t.Errorf("got %s %v, want %s after %s", d.Reason, d.Data, reason, wait)
	}
}

var (
	ada = Subject{Server: "crm", Tool: "send", User: "ada", Agent: "bot", Tenant: "acme"}
	bob = Subject{Server: "crm", Tool: "send", User: "bob", Agent: "bot", Tenant: "acme"}
)
