package pinning

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// playAtRandom lists and decides on the tool a. A decision that does not fit the pin fails, and changes nothing.
func (r *rig) playAtRandom(random *rand.Rand) (story []string) {
	for range random.IntN(7) {
		variant, step := random.IntN(3), random.IntN(8)
		text := tool("a", fmt.Sprint(variant))
		switch step {
		case 0, 1, 2:
			_, _ = r.Approve(r.Context(), crm("a"), digest(text), step == 0, ann)
		case 3:
			_, _ = r.Reject(r.Context(), crm("a"), digest(text), ann)
		case 4:
			r.revoke("a")
		default:
			r.list(text)
		}
		story = append(story, fmt.Sprint([]string{"replace", "approve", "approve", "reject", "revoke", "list", "list", "list"}[step], variant))
	}
	return story
}

func TestNoRestoredPinAllowsWhatItHadStoppedAllowing(t *testing.T) {
	st := newStore(t)
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 5))
		openRig(t, st).wipe("")
		running := openRig(t, st)
		running.list(tool("a", "0"))
		story := running.playAtRandom(random)
		restore := running.backUp()
		story = slices.Concat(story, []string{"backup"}, running.playAtRandom(random))
		last, log := running.Pin(crm("a")), slices.Clone(running.log)

		intact := running.replica()
		intact.Recall(log)
		if intact.Unsaved() {
			t.Fatalf("%v: the log changed a store that lacks nothing", story)
		}
		restore()
		stopped := running.replica()
		stopped.Recall(log)
		running.reload()
		for source, r := range map[string]*rig{"log": stopped, "memory": running} {
			pin := r.Pin(crm("a"))
			for _, approved := range pin.Digests(Accepted) {
				if !last.Approves(approved) {
					t.Fatalf("%v: with the %s, an approval is back", story, source)
				}
			}
			if pin.State() == Approved && last.State() != Approved {
				t.Fatalf("%v: with the %s, a pin that was %s is approved", story, source, last.State())
			}
			keepsRefusals(t, fmt.Sprint(story, " with the ", source), pin, last)
		}

		stopped.wipe("")
		recovered := stopped.replica()
		recovered.Recall(log)
		must(t, recovered.Flush(t.Context()))
		recovered = recovered.replica()
		l := recovered.listing(tool("a", fmt.Sprint(random.IntN(3))))
		l.Restored = true
		recovered.observe(l)
		pin := recovered.Pin(crm("a"))
		keepsRefusals(t, fmt.Sprint(story, " with nothing but the log"), pin, last)
		if pin.Revoked != last.Revoked || len(pin.Digests(Refused)) != len(last.Digests(Refused)) {
			t.Fatalf("%v: the log has brought back a refusal that was overruled", story)
		}
	}
}

func keepsRefusals(t *testing.T, story string, pin, last *Pin) {
	t.Helper()
	if last.Revoked && !pin.Revoked {
		t.Fatalf("%s: the revocation is lost", story)
	}
	for _, refused := range last.Digests(Refused) {
		if pin.Version(refused).ruling() != Refused {
			t.Fatalf("%s: a rejection is lost", story)
		}
	}
}
