package pinning

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"toolpin/config"
	"toolpin/internal/store"
)

// watched is a store that shows each commit to a function first.
type watched struct {
	store.Store
	see func(store.Tx)
}

func (w watched) Commit(ctx context.Context, tx store.Tx) error {
	w.see(tx)
	return w.Store.Commit(ctx, tx)
}

func (r *rig) listAt(server string, tools ...string) error {
	l := r.listing(tools...)
	l.Server = server
	_, err := r.Observe(r.Context(), l)
	return err
}

func manyTools(n int, prefix, description string) (texts []string) {
	for i := range n {
		texts = append(texts, tool(fmt.Sprint(prefix, i), description))
	}
	return texts
}

func TestServerStuckInTheStoreHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		thaw, disk := make(chan struct{}), newStore(t)
		r, other := openRig(t, watched{disk, func(tx store.Tx) {
			if strings.Contains(tx.Writes[0].Key, "/slow/") {
				<-thaw
			}
		}}), openRig(t, disk)
		r.limits.DecisionTimeout = config.Duration(4 * time.Second)
		for range 2 {
			if err := r.listAt("slow", tool("s", "one")); !errors.Is(err, errStoreSlow) {
				t.Fatal(err)
			}
		}
		start := time.Now()
		r.list(a1, b1)
		r.list(a2)
		r.approve(a2)
		other.list(b2)
		must(t, other.listAt("slow", tool("z", "one")))
		must(t, r.Reload(t.Context(), []string{Key{"slow", Tool, "z"}.storeKey(), crm("b").storeKey()}))
		must(t, r.Flush(t.Context()))
		r.want("a=approved b=drifted")
		if waited := time.Since(start); waited != 0 {
			t.Errorf("the other server waited %v on the test's clock", waited)
		}
		close(thaw)
		synctest.Wait()
		r.want("a=approved b=drifted s=pending z=approved")
	})
}

func TestChangesThatFailToLoadInTheBackgroundAreReadLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		one := newRig(t)
		one.list(manyTools(maxGets+1, "t", "one")...)
		two := one.replica()
		var keys []string
		for _, s := range one.list(manyTools(maxGets+1, "t", "two")...) {
			keys = append(keys, s.Pin.storeKey())
		}
		two.disk.down.Store(true)
		must(t, two.Reload(t.Context(), keys))
		synctest.Wait()
		two.disk.down.Store(false)
		if err := two.Flush(t.Context()); !errors.Is(err, errDown) {
			t.Errorf("the failure is reported as %v", err)
		}
		synctest.Wait()
		must(t, two.Flush(t.Context()))
		two.want(one.states())
	})
}

func TestLargeDriftIsSavedInParts(t *testing.T) {
	var mu sync.Mutex
	var sizes []int
	r := openRig(t, watched{newStore(t), func(tx store.Tx) {
		mu.Lock()
		defer mu.Unlock()
		if !strings.HasPrefix(tx.Writes[0].Key, ListedPrefix) {
			sizes = append(sizes, len(tx.Writes))
		}
	}})
	r.list(a1)
	r.list(manyTools(6, "large", strings.Repeat("x", partBytes/3))...)
	r.list(manyTools(partPins+1, "small", "")...)
	if want := []int{2, 3, 3, partPins, 1}; !slices.Equal(sizes, want) || len(r.log) != partPins+8 {
		t.Errorf("the commits have %v writes, want %v; the journal has %d changes", sizes, want, len(r.log))
	}
	r.replica().want(r.states())
}
