package guard

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"toolpin/internal/limit"
	"toolpin/internal/store"
)

// maxRenewals bounds the leases that are renewed at once.
const maxRenewals = 32

// slots keeps the leases on concurrency limits alive while their calls run.
type slots struct {
	store store.Store
	// holders has a key for each call whose lease this replica renews.
	holders sync.Map
}

// hold gives a call the lease on the slots among its claims, which were taken at now.
func (s *slots) hold(c *Call, claims []limit.Claim, now time.Time) {
	for _, claim := range claims {
		if claim.IsSlot() {
			c.Slots.Hold(claim, now)
		}
	}
	s.keepRenewing(c)
}

// keepRenewing must come before another goroutine can reach the call.
func (s *slots) keepRenewing(c *Call) {
	if c.Slots.Held() {
		s.holders.Store(c, nil)
	}
}

// take returns a locked call's lease, which is renewed no more.
func (s *slots) take(c *Call) limit.Lease {
	lease := c.Slots
	if lease.Held() {
		c.Slots = limit.Lease{}
		s.holders.Delete(c)
	}
	return lease
}

// renewAll leaves a lease that it cannot renew for the next time.
func (s *slots) renewAll(ctx context.Context) error {
	var renewals errgroup.Group
	renewals.SetLimit(maxRenewals)
	for holder := range s.holders.Range {
		renewals.Go(func() error { return s.renew(ctx, holder.(*Call)) })
	}
	return renewals.Wait()
}

// renew keeps the call locked through its commit, so that a release cannot overtake it.
func (s *slots) renew(ctx context.Context, c *Call) error {
	c.Lock()
	defer c.Unlock()
	next, adds := c.Slots.Renew(time.Now())
	if !c.Slots.Held() {
		s.holders.Delete(c)
	}
	if len(adds) == 0 {
		return nil
	}
	if c.Keeper != nil {
		if stored, err := c.Keeper.Renew(ctx); stored {
			return err
		}
	}
	err := s.store.Commit(ctx, store.Tx{Adds: adds})
	if err == nil {
		c.Slots = next
	}
	return err
}
