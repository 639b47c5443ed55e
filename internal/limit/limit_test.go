package limit

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolpin/internal/decision"
	"toolpin/internal/store"
)

func TestRateAdmitsABurstThenOneCallAnInterval(t *testing.T) {
	withRig(t, "rateLimits: [{per: [user], limit: 6, window: 1m, burst: 3}]", func(t *testing.T, r *rig) {
		d := r.admits(ada, 3)
		wantDenial(t, d, decision.RateLimited, 10*time.Second)
		if d.Text != "The limit of 6 calls in 1m per user is used up, so the call was not run. Retry in 10s." || d.Detail != "toolpin.yaml:1: 6 calls in 1m per user" {
			t.Errorf("%+v", d)
		}
		time.Sleep(9500 * time.Millisecond)
		wantDenial(t, r.admits(ada, 0), decision.RateLimited, 500*time.Millisecond)
		time.Sleep(500 * time.Millisecond)
		r.admits(ada, 1)
		time.Sleep(5 * time.Minute)
		r.admits(ada, 3)
	})
}

func TestRetryingAfterTheGivenTimeAlwaysWorks(t *testing.T) {
	withRig(t, "rateLimits: [{limit: 7, window: 1s}]", func(t *testing.T, r *rig) {
		start, d := time.Now(), r.admits(ada, 7)
		for range 700 {
			wait := d.Data["retryAfterMs"].(int64)
			time.Sleep(time.Duration(wait) * time.Millisecond)
			d = r.admits(ada, 1)
		}
		if took := time.Since(start); took < 100*time.Second || took > 100*time.Second+time.Millisecond {
			t.Errorf("700 calls took %s", took)
		}
	})
}

func TestHammeringGainsNothing(t *testing.T) {
	withRig(t, "rateLimits: [{limit: 10, window: 1s}]", func(t *testing.T, r *rig) {
		admitted := 0
		for range 10_001 {
			if r.call(ada) == nil {
				admitted++
			}
			time.Sleep(time.Millisecond)
		}
		if admitted != 110 {
			t.Errorf("%d calls in 10 s, want the burst of 10 and 100 more", admitted)
		}
	})
}

func TestBurstIsWholeWhenCallsCommitOutOfOrder(t *testing.T) {
	withRig(t, "rateLimits: [{limit: 2, window: 1m}]", func(t *testing.T, r *rig) {
		overtaken := time.Now()
		time.Sleep(20 * time.Millisecond)
		first := r.call(ada)
		if _, second, err := r.commit(ada, overtaken); first != nil || second != nil || err != nil {
			t.Errorf("%+v, %+v, %v", first, second, err)
		}
		r.admits(ada, 0)
	})
}

func TestLimitOf100AdmitsExactly100Of1000ConcurrentCalls(t *testing.T) {
	for _, budgets := range []string{"rateLimits: [{limit: 100, window: 1h}]", "quotas: [{limit: 100, period: day}]", "concurrency: [{limit: 100}]"} {
		withRig(t, budgets, func(t *testing.T, r *rig) {
			var admitted atomic.Int32
			var calls sync.WaitGroup
			for range 1000 {
				calls.Go(func() {
					if r.call(ada) == nil {
						admitted.Add(1)
					}
				})
			}
			calls.Wait()
			if admitted.Load() != 100 {
				t.Errorf("%s admitted %d", budgets, admitted.Load())
			}
		})
	}
}

func TestPerSaysWhoseCallsCountTogether(t *testing.T) {
	others := map[string]Subject{
		"user":   {"crm", "send", "x", "bot", "acme"},
		"agent":  {"crm", "send", "ada", "x", "acme"},
		"tenant": {"crm", "send", "ada", "bot", "x"},
		"tool":   {"crm", "x", "ada", "bot", "acme"},
		"server": {"x", "send", "ada", "bot", "acme"},
	}
	for _, per := range []string{"", "user", "agent", "tenant", "tool", "server"} {
		withRig(t, fmt.Sprintf("concurrency: [{per: [%s], limit: 1}]", per), func(t *testing.T, r *rig) {
			r.admits(ada, 1)
			for differs, other := range others {
				// Tools of two servers are two tools, whatever their names.
				if apart := differs == per || per == "tool" && differs == "server"; (r.call(other) == nil) != apart {
					t.Errorf("per [%s], another %s: want counted apart: %v", per, differs, apart)
				}
			}
		})
	}
}

func TestIdentitiesCannotRunTogether(t *testing.T) {
	withRig(t, "concurrency: [{per: [user, agent], limit: 1}]", func(_ *testing.T, r *rig) {
		r.admits(Subject{User: "ab", Agent: "c"}, 1)
		r.admits(Subject{User: "a", Agent: "bc"}, 1)
	})
}

func TestMissingIdentityIsUnauthenticated(t *testing.T) {
	for _, per := range []string{"user", "agent", "tenant"} {
		if _, d := compiled(t, "concurrency: [{per: [tool, "+per+"], limit: 1}]")[0].Claim(&Subject{}); d == nil || d.Reason != decision.Unauthenticated {
			t.Errorf("per %s: %+v", per, d)
		}
	}
}

func TestEndedCallFreesItsSlotAndNothingElse(t *testing.T) {
	withRig(t, "concurrency: [{limit: 2}]\nrateLimits: [{limit: 4, window: 4h}]", func(t *testing.T, r *rig) {
		lease, _, _ := r.commit(ada, time.Now())
		release := func() {
			if err := r.store.Commit(t.Context(), store.Tx{Adds: lease.Release()}); err != nil {
				t.Fatal(err)
			}
		}
		wantDenial(t, r.admits(ada, 1), decision.RateLimited, time.Second)
		for range 3 { // One more than is held, as after the counter expired.
			release()
		}
		r.admits(ada, 2)
		release()
		wantDenial(t, r.admits(ada, 0), decision.RateLimited, time.Hour)
	})
}

func TestDeniedCallUsesUpNothing(t *testing.T) {
	const shared = "{rateLimits: [{limit: 3, window: 24h}, %s], quotas: [{limit: 3, period: day}, %s], concurrency: [{limit: 3}, %s]}"
	for _, limits := range [][3]int{{1, 9, 9}, {9, 1, 9}, {9, 9, 1}} {
		own := func(i int, rest string) string { return fmt.Sprintf("{per: [user], limit: %d, %s}", limits[i], rest) }
		withRig(t, fmt.Sprintf(shared, own(0, "window: 1h"), own(1, "period: day"), own(2, "")), func(_ *testing.T, r *rig) {
			r.admits(ada, 1)
			for range 5 {
				r.admits(ada, 0)
			}
			r.admits(bob, 1)
			r.admits(Subject{User: "cy"}, 1)
			r.admits(Subject{User: "di"}, 0)
		})
	}
}

func TestLimitsOnOneCounterChargeACallOnce(t *testing.T) {
	withRig(t, "quotas: [{per: [user, tool], limit: 9, period: day}, {per: [tool, user], limit: 4, period: day}]", func(_ *testing.T, r *rig) {
		r.admits(ada, 4)
	})
}

func TestSectionsCountApart(t *testing.T) {
	const budgets = "concurrency: [{limit: 1}]"
	withRig(t, budgets, func(t *testing.T, r *rig) {
		for _, scope := range [][]string{nil, {"crm"}, {"crm", "send"}, {"crm send"}} {
			r.limits = compiled(t, budgets, scope...)
			r.admits(ada, 1)
		}
	})
}

func heapSize() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMillionCallersFillBoundedMemoryAndResetNobody(t *testing.T) {
	withRig(t, "rateLimits: [{per: [user], limit: 1, window: 1m, burst: 2}]", func(t *testing.T, r *rig) {
		r.counters = 100_000
		r.reopen()
		r.admits(ada, 2)
		first, before, refused := r.call(bob), heapSize(), 0
		for i := range 1_000_000 {
			if _, _, err := r.commit(Subject{User: strconv.Itoa(i)}, time.Now()); errors.Is(err, store.ErrCountersFull) {
				refused++
			}
		}
		grown := heapSize() - before
		t.Logf("%d bytes a counter", grown/int64(r.counters))
		if first != nil || refused != 900_002 || grown > 100*int64(r.counters) {
			t.Errorf("%d callers refused, heap grown by %d bytes", refused, grown)
		}
		r.admits(ada, 0)
		r.admits(bob, 1)
		time.Sleep(3 * time.Minute)
		r.admits(Subject{User: "newcomer"}, 2)
	})
}
