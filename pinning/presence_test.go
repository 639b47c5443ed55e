package pinning

import (
	"errors"
	"slices"
	"testing"
	"time"

	"toolpin/internal/store"
)

func (r *rig) listTo(caller string, tools ...string) {
	r.Helper()
	l := r.listing(tools...)
	l.Caller = caller
	r.observe(l)
}

func (r *rig) wantPresence(name string, gone bool, replaced ...string) {
	r.Helper()
	var digests []Digest
	for _, text := range replaced {
		digests = append(digests, digest(text))
	}
	if got := r.Presence(crm(name)); got.Gone != gone || !slices.Equal(got.Replaced, digests) {
		r.Fatalf("%s has %+v, want gone %v and replaced %v", name, got, gone, digests)
	}
}

func TestUnchangedListsMoveTheTimeWithoutAWrite(t *testing.T) {
	r := newRig(t)
	r.list(a1)
	first, uses := r.Presence(crm("a")).LastListed, r.disk.uses.Load()
	r.list(a1)
	must(t, r.Flush(t.Context()))
	if !r.Presence(crm("a")).LastListed.After(first) || r.disk.uses.Load() != uses {
		t.Fatal("the time stood still, or the store was used")
	}
	later := r.listing(a1)
	sightings := r.observe(later)
	later.arrived = now().Add(2 * listedLag)
	r.roster("crm").attendance.note(later, sightings)
	must(t, r.Flush(t.Context()))
	if got := r.replica().Presence(crm("a")).LastListed; !got.Equal(later.arrived) {
		t.Fatalf("the store has %v, want %v", got, later.arrived)
	}
}

func TestOnlyACompleteListingShowsAPinGone(t *testing.T) {
	r := newRig(t)
	r.list(a1, b1, c1)
	r.page("unknown", "", c1)
	r.page("", "2", a1)
	r.wantPresence("b", false)
	r.page("2", "", c1)
	r.wantPresence("a", false)
	r.wantPresence("b", true)
	must(t, r.Flush(t.Context()))
	other := r.replica()
	other.wantPresence("b", true)
	other.list(a1, b1, c1)
	must(t, other.Flush(t.Context()))
	r.reload()
	r.wantPresence("b", false)
}

func TestCallersWithTheirOwnToolsAndVariants(t *testing.T) {
	r := newRig(t)
	r.listTo("ann", a1, b1)
	r.listTo("bob", a2)
	r.listTo("ann", a1, b1)
	r.listTo("bob", a2)
	r.wantPresence("a", false)
	r.wantPresence("b", false)
	other := r.replica()
	other.listTo("bob", a3)
	r.reload()
	r.wantPresence("a", false, a2)
	r.listTo("ann", a3)
	r.wantPresence("a", false, a1, a2)
	r.wantPresence("b", true)
	r.listTo("bob", a2, a3)
	r.wantPresence("a", false, a1)
}

func TestWhatNobodyIsShownForADayIsWithdrawn(t *testing.T) {
	r := newRig(t)
	r.listTo("ann", a1)
	l := r.listing(a2)
	sightings := r.observe(l)
	r.wantPresence("a", false)
	l.arrived = now().Add(absenceLimit + time.Minute)
	r.roster("crm").attendance.note(l, sightings)
	r.wantPresence("a", false, a1)
}

func TestAForgottenNameIsPendingOnEveryReplica(t *testing.T) {
	r := newRig(t)
	r.limits.PinsPerServer = 2
	r.page("", "2", a1, b1)
	other := r.replica()
	must(t, r.Forget(t.Context(), crm("a"), ann))
	other.reload()
	for _, replica := range []*rig{r, other, r.replica()} {
		replica.want("b=approved")
		if replica.Missing() != 0 || replica.Unsaved() {
			t.Fatal("a replica takes the pin for lost")
		}
	}
	if err := r.Forget(t.Context(), crm("a"), ann); !errors.Is(err, ErrNoPin) {
		t.Fatalf("forgetting twice gave %v", err)
	}
	// The baseline is still open.
	r.page("2", "", a1)
	r.want("a=pending b=approved")
	r.approve(a1)
	r.replica().want("a=approved b=approved")
}

func TestALockedPinIsNotForgotten(t *testing.T) {
	r := newRig(t)
	r.list(a1)
	r.Use(Settings{Lock: r.locked()})
	r.revoke("a")
	if err := r.Forget(t.Context(), crm("a"), ann); !errors.Is(err, ErrLocked) {
		t.Fatalf("got %v", err)
	}
	r.want("a=rejected")
}

func TestAForgettingOutlastsARestore(t *testing.T) {
	for _, from := range []string{"memory", "the log"} {
		t.Run(from, func(t *testing.T) {
			r := newRig(t)
			r.list(a1, b1)
			backup, err := r.disk.Get(t.Context(), crm("a").storeKey())
			must(t, err)
			must(t, r.Forget(t.Context(), crm("a"), ann))
			must(t, r.disk.Commit(t.Context(), store.Tx{Writes: []store.Write{{Key: crm("a").storeKey(), Value: backup.Value}}}))
			log := slices.Clone(r.log)
			if from == "memory" {
				r.reload()
			} else {
				r = r.replica()
				r.Recall(log)
			}
			must(t, r.Flush(t.Context()))
			r.replica().want("b=approved")
			r.list(a1, b1)
			r.want("a=pending b=approved")
			r.approve(a1)
			r.Recall(append(log, r.log...))
			r.want("a=approved b=approved")
		})
	}
}
