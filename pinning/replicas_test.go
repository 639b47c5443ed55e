package pinning

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"toolpin/config"
	"toolpin/internal/store"
)

func (r *rig) listWhileDown(tools ...string) []Sighting {
	r.Helper()
	sightings, err := r.Observe(r.Context(), r.listing(tools...))
	if err == nil {
		r.Fatal("the listing was saved")
	}
	return sightings
}

func (r *rig) wipe(prefix string) {
	entries, err := r.disk.Scan(r.Context(), prefix)
	must(r, err)
	var tx store.Tx
	for _, e := range entries {
		tx.Writes = append(tx.Writes, store.Write{Key: e.Key})
	}
	must(r, r.disk.Commit(r.Context(), tx))
}

func TestNothingIsTrustedWhileTheStoreOrJournalIsDown(t *testing.T) {
	for _, journal := range []bool{false, true} {
		r := newRig(t)
		down := &r.disk.down
		if journal {
			down = &r.logDown
		}
		down.Store(true)
		if s := r.listWhileDown(a1)[0]; s.Pin != nil || s.Flag != flagUnsaved {
			t.Fatalf("%+v", s)
		}
		down.Store(false)
		r.list(a1)
		down.Store(true)
		r.listWhileDown(a2)
		if _, err := r.Approve(t.Context(), crm("a"), digest(a2), false, ann); err == nil {
			t.Fatal("approved without a record")
		}
		r.want("a=drifted")
		down.Store(false)
		must(t, r.Flush(t.Context()))
		r.replica().want("a=drifted")
		r.wantActions("baseline a", "observe a")
	}
}

func TestUnsavedDriftSurvivesReloadAndMerges(t *testing.T) {
	one := newRig(t)
	one.list(a1)
	two := one.replica()
	one.disk.down.Store(true)
	one.listWhileDown(a2)
	one.wantActions("baseline a", "observe a")
	two.list(a3)
	two.approve(a3)
	one.disk.down.Store(false)
	one.reload()
	one.want("a=drifted")
	must(t, one.Flush(t.Context()))
	must(t, two.Reload(t.Context(), []string{crm("a").storeKey(), "block/other"}))
	if pin := two.Pin(crm("a")); pin.State() != Drifted || !pin.Approves(digest(a3)) || pin.Observed() != digest(a2) {
		t.Fatalf("%+v", pin)
	}
}

func TestListsDoNotPileUpBehindAFrozenStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.limits.DecisionTimeout = config.Duration(4 * time.Second)
		r.list(a1, b1, c1)
		thaw, start := make(chan struct{}), time.Now()
		r.disk.frozen.Store(&thaw)
		var first sync.WaitGroup
		first.Go(func() { _, _ = r.Observe(t.Context(), r.listing(a2)) })
		synctest.Wait()
		r.want("a=drifted b=approved c=approved")
		r.list(b1, c1)
		if time.Since(start) != 0 {
			t.Fatal("a call or an unchanged list waited")
		}
		first.Wait()
		for i := range 10 {
			r.listWhileDown(tool("b", fmt.Sprint(i)), tool("new", "one"))
		}
		if waited := time.Since(start); waited != 2*time.Second {
			t.Fatalf("lists waited %v on the test's clock", waited)
		}
		r.disk.frozen.Store(nil)
		close(thaw)
		must(t, r.Flush(t.Context()))
		r.replica().want("a=drifted b=drifted c=approved")
	})
}

func TestTwoFirstListingsAgreeOnOneBaseline(t *testing.T) {
	one := newRig(t)
	two := one.replica()
	one.disk.beforeCommit = func() error { _, err := two.Observe(t.Context(), two.listing(a2, b1)); return err }
	one.list(a1, c1)
	for _, r := range []*rig{one, two} {
		r.reload()
		r.want("a=drifted b=approved c=pending")
		if r.Pin(crm("a")).Approves(digest(a1)) {
			t.Fatal("both listings became the baseline")
		}
	}
	one.wantActions("baseline a", "baseline c", "abandon a", "abandon c", "observe a", "observe c")
}

func TestPagesOfABaselineCanCrossReplicas(t *testing.T) {
	one := newRig(t)
	two := one.replica()
	one.page("", "x", a1)
	two.page("x", "y", b1)
	one.page("y", "", c1)
	one.replica().want("a=approved b=approved c=approved")
}

func TestConflictLosesNeitherDecisionNorDrift(t *testing.T) {
	one := newRig(t)
	one.list(a1)
	two := one.replica()
	one.list(a2)
	two.disk.beforeCommit = func() error { _, err := one.Observe(t.Context(), one.listing(a3)); return err }
	two.approve(a2)
	if pin := one.replica().Pin(crm("a")); pin.State() != Drifted || !pin.Approves(digest(a2)) {
		t.Fatalf("%+v", pin)
	}
	two.reject(a3)
	one.list(a1)
	one.list(a3, b1)
	one.replica().want("a=rejected b=pending")
}

// A move between two ruled definitions is not saved, until a decision elsewhere makes it matter.
func TestReplicasAgreeAfterARejectionOfWhatOnlyOneSawServed(t *testing.T) {
	for _, c := range []struct{ served, rejected, want string }{{a2, a1, "a=approved"}, {a1, a1, "a=rejected"}, {a1, a2, "a=rejected"}} {
		one := newRig(t)
		one.list(a1)
		one.list(a2)
		one.approve(a2)
		two := one.replica()
		one.list(c.served)
		two.reject(c.rejected)
		agreeOn := func(want string) {
			t.Helper()
			one.reload()
			must(t, one.Flush(t.Context()))
			two.reload()
			one.want(want)
			two.want(want)
		}
		agreeOn(c.want)
		one.list(map[string]string{a1: a2, a2: a1}[c.rejected])
		agreeOn("a=approved")
	}
}

func TestReplicasUnderContentionLoseNothing(t *testing.T) {
	first := newRig(t)
	first.list(a1)
	var group sync.WaitGroup
	for replica := range 3 {
		r := first.replica()
		r.limits.UnreviewedDigests = 100
		for client := range 2 {
			group.Go(func() {
				for i := range 6 {
					text := tool("a", fmt.Sprint(replica, client, i))
					_, err := r.Observe(t.Context(), r.listing(text))
					if i%2 == 0 {
						_, failed := r.Reject(t.Context(), crm("a"), digest(text), ann)
						err = errors.Join(err, failed, r.Reload(t.Context(), nil))
					}
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
	}
	group.Wait()
	if pin := first.replica().Pin(crm("a")); len(pin.Digests(Refused)) != 18 || len(pin.Digests(Unreviewed)) != 18 {
		t.Fatalf("%d rejected, %d unreviewed", len(pin.Digests(Refused)), len(pin.Digests(Unreviewed)))
	}
}

// Whatever the order of lists, decisions and outages, the store ends up with every digest listed, under the last ruling on it.
func TestRandomOutagesConverge(t *testing.T) {
	for seed := range uint64(20) {
		random, one := rand.New(rand.NewPCG(seed, 0)), newRig(t)
		one.list(a1)
		rigs, want := []*rig{one, one.replica()}, map[Digest]Ruling{digest(a1): Accepted}
		for range 60 {
			r, text := rigs[random.IntN(2)], []string{a1, a2, a3, tool("a", "four"), tool("a", "five")}[random.IntN(5)]
			r.disk.down.Store(random.IntN(3) == 0)
			switch random.IntN(6) {
			case 0:
				if _, err := r.Approve(t.Context(), crm("a"), digest(text), false, ann); err == nil {
					want[digest(text)] = Accepted
				}
			case 1:
				if _, err := r.Reject(t.Context(), crm("a"), digest(text), ann); err == nil {
					want[digest(text)] = Refused
				}
			case 2:
				_ = r.Reload(t.Context(), nil)
			default:
				s, _ := r.Observe(t.Context(), r.listing(text))
				if want[digest(text)] == "" {
					want[digest(text)] = Unreviewed
				}
				if want[digest(text)] == Unreviewed && s[0].Pin.State() == Approved {
					t.Fatalf("seed %d: an unreviewed definition left the pin approved", seed)
				}
			}
		}
		for _, r := range rigs {
			r.disk.down.Store(false)
			must(t, r.Flush(t.Context()))
		}
		pin := one.replica().Pin(crm("a"))
		for d, ruling := range want {
			if got := pin.Version(d).ruling(); got != ruling {
				t.Fatalf("seed %d: %s is %q, want %q", seed, d, got, ruling)
			}
		}
	}
}

func TestWipedStoreReopensNoBaseline(t *testing.T) {
	r := newRig(t)
	r.list(a1, b1)
	r.reject(b1)
	r.wipe("")
	r.reload()
	if r.Missing() != 3 {
		t.Fatalf("%d entries are missing", r.Missing())
	}
	other := r.listing(tool("z", "one"))
	other.Server = "other"
	r.observe(other)
	r.want("a=pending b=rejected z=pending")
	r.list(a1, b1, c1)
	r.want("a=pending b=rejected c=pending z=pending")
	r.approve(a1)
	r.replica().want("a=approved b=rejected c=pending z=pending")
}

func TestLostBaselineEntryStaysClosedAfterARestart(t *testing.T) {
	r := newRig(t)
	r.list(a1)
	r.wipe(BaselinePrefix)
	r = r.replica()
	r.list(a1, b1)
	r.want("a=approved b=pending")
}

func TestChangeFeedCarriesDriftAndDecisions(t *testing.T) {
	db, err := store.Open(t.Context(), nil, filepath.Join(t.TempDir(), "state.db"), 10, []string{"key"})
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	one, two := openRig(t, db), openRig(t, db)
	for _, r := range []*rig{one, two} {
		db.Watch(BaselinePrefix, r.Reload)
		db.Watch(PinPrefix, r.Reload)
	}
	await := func(r *rig, want string) {
		for deadline := time.Now().Add(time.Minute); r.states() != want && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		r.want(want)
	}
	one.list(a1)
	await(two, "a=approved")
	two.list(a2, b1)
	await(one, "a=drifted b=pending")
	one.approve(a2)
	await(two, "a=approved b=pending")
}
