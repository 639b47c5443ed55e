package pinning

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func (r *rig) rejectAll() {
	r.Helper()
	_, err := r.RejectAll(r.Context(), "crm", r.Review("crm").Digest, ann)
	must(r, err)
}

func TestOldestPendingNameGivesWayAndComesBackPending(t *testing.T) {
	r := newRig(t)
	r.limits.PinsPerServer = 3
	r.list(a1)
	r.list(tool("j0", ""))
	r.list(tool("j1", ""))
	other := r.replica()
	r.list(a1, b1)
	r.approve(b1)
	other.reload()
	must(t, other.Flush(t.Context()))
	for _, r := range []*rig{r, other, r.replica()} {
		r.want("a=approved b=approved j1=pending")
		if r.Missing() != 0 {
			t.Fatal("an eviction counts as a loss")
		}
	}
	r.list(tool("j0", ""))
	r.replica().want("a=approved b=approved j0=pending")
	r.wantActions("baseline a", "observe j0", "observe j1", "evict j0", "observe b", "approve b", "evict j1", "observe j0")
}

func TestEvictionClosesABaselineThatNeverOpened(t *testing.T) {
	r := newRig(t)
	r.limits.PinsPerServer = 1
	for _, text := range []string{a1, b1} {
		l := r.listing(text)
		l.Requested = false
		r.observe(l)
	}
	r = r.replica()
	r.list(a2)
	r.want("a=pending b=pending")
}

func TestEvictionSparesWhatAnotherReplicaHasRuledOn(t *testing.T) {
	r := newRig(t)
	r.limits.PinsPerServer = 2
	r.list(a1)
	r.list(b1)
	other := r.replica()
	r.disk.beforeCommit = func() error { _, err := other.Reject(t.Context(), crm("b"), digest(b1), ann); return err }
	r.list(c1)
	r.replica().want("a=approved b=rejected c=pending")
}

func TestRejectingAFloodMakesRoomWhileItIsStillListed(t *testing.T) {
	junk := manyTools(3, "j", "one")
	for flag, limit := range map[string]func(*rig){
		flagPins:  func(r *rig) { r.limits.PinsPerServer = 4 },
		flagBytes: func(r *rig) { r.limits.PinnedBytesPerServer = 270 },
	} {
		r := newRig(t)
		limit(r)
		r.list(a1)
		r.list(junk...)
		all := append(junk[:3:3], a1, b1)
		if s := r.list(all...)[4]; s.Flag != flag {
			t.Fatalf("%s: %+v", flag, s)
		}
		for _, text := range junk {
			r.reject(text)
		}
		r.list(all...)
		r.approve(b1)
		logged := len(r.log)
		r.list(all...)
		if len(r.log) != logged {
			t.Errorf("%s: the same list causes %v", flag, r.log[logged:])
		}
		r.replica().want("a=approved b=approved j0=rejected j1=rejected j2=rejected")
	}
}

func TestDriftAndRejectionsOutlastTheirText(t *testing.T) {
	r, spaced := newRig(t), tool("b", "one ")
	r.limits.PinnedBytesPerServer = 270
	r.list(a1, b1)
	r.list(a2, spaced)
	r.reject(spaced)
	r.list(a1, b1, c1, tool("d", "one"))
	r.approve(c1)
	r.replica().want("a=drifted b=approved c=approved d=pending")
	r.limits.PinnedBytesPerServer = 1000
	r.Use(Settings{Accept: []Class{Whitespace}})
	r.list(a2, spaced)
	r.approve(a2)
	r.want("a=approved b=rejected c=approved d=pending")
}

func TestAcceptDoesNotUndoARejectionWhoseTextIsGone(t *testing.T) {
	r := newRig(t)
	r.limits.PinnedBytesPerServer = 140
	r.list(a1)
	r.list(tool("a", "one "))
	r.rejectAll()
	r.list(b1)
	r.limits.PinnedBytesPerServer = 1000
	r.Use(Settings{Accept: []Class{Whitespace}})
	r.list(tool("a", "one  "))
	r.want("a=drifted b=pending")
}

func TestDefinitionListedTwiceRunningDisplacesAnUnreviewedOne(t *testing.T) {
	r := newRig(t)
	r.limits.UnreviewedDigests = 1
	r.list(a1)
	r.list(a2)
	r.list(a3)
	r.list(a3)
	r.list(a1)
	if pin := r.replica().Pin(crm("a")); pin.State() != Drifted || len(pin.Versions) != 2 {
		t.Fatalf("%+v", pin)
	}
	r.approve(a3)
	r.list(a2)
	r.want("a=drifted")
}

func TestEndlessFloodCausesBoundedWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.limits.PinsPerServer = 301
		r.list(a1)
		for round := range 8 {
			r.list(manyTools(300, fmt.Sprint("j", round, "-"), "")...)
		}
		if want := 301 + 2*evictionsPerHour; len(r.log) != want || r.list(b1)[0].Flag != flagPins {
			t.Fatalf("the journal has %d changes, want %d", len(r.log), want)
		}
		time.Sleep(time.Hour)
		r.list(b1)
		r.approve(b1)
	})
}

// Under any lists at tight limits, only what an operator approved is approved, and no rejection is forgotten.
func TestMakingRoomNeverGivesTrust(t *testing.T) {
	for seed := range uint64(8) {
		random, first := rand.New(rand.NewPCG(seed, 0)), newRig(t)
		first.list(a1)
		rigs, rulings := []*rig{first, first.replica()}, map[Digest]Ruling{digest(a1): Accepted}
		for range 100 {
			r := rigs[random.IntN(2)]
			r.limits.PinsPerServer, r.limits.PinnedBytesPerServer, r.limits.UnreviewedDigests = 5, 600, 1
			text := tool(string(rune('a'+random.IntN(12))), strings.Repeat("x", random.IntN(3)))
			r.reload()
			for range 1 + random.IntN(2) {
				r.list(text)
			}
			switch held := r.Pin(keyOfTool(text)).Version(digest(text)); {
			case held.IsReviewable() && random.IntN(20) == 0:
				r.approve(text)
				rulings[digest(text)] = Accepted
			case held != nil && random.IntN(8) == 0:
				r.reject(text)
				rulings[digest(text)] = Refused
			}
			found := 0
			for _, pin := range r.Pins() {
				for _, v := range pin.Versions {
					if want, ruled := rulings[v.Digest]; ruled && v.Ruling == want {
						found++
					} else if v.Ruling != Unreviewed {
						t.Fatalf("seed %d: %+v", seed, v)
					}
				}
			}
			if used := r.roster("crm").usage; found != len(rulings) || used.bytes > 600 || r.Missing() != 0 {
				t.Fatalf("seed %d: %d of %d rulings stand, with %+v in use and %d missing", seed, found, len(rulings), used, r.Missing())
			}
		}
	}
}
