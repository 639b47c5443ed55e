package calls

import (
	"bytes"
	"context"
	"slices"
	"time"

	"toolpin/internal/store"
)

const (
	// SweepInterval is how often [Book.Sweep] must run.
	SweepInterval = 2 * time.Second
	leaseTTL      = 5 * SweepInterval
	// searchInterval bounds how long a run can stay lost where nothing has hinted at it.
	searchInterval = 10 * time.Minute
)

func leaseKey(replica string) string { return "lease/" + replica }

// A sweeper is what [Book.Sweep] remembers. Runs with an open outcome can be very many, so
// it searches them only when one may have been lost: after a start, a restore or a replica's death.
type sweeper struct {
	// cutOff is when the lease could last not be renewed.
	cutOff time.Time
	// leases are those of the last sweep.
	leases []string
	epoch  string
	// searched is when the last search ended. It is zero while another is due.
	searched time.Time
}

// Sweep renews this process's lease, and ends as [Unknown] each run that nobody
// waits on any more: its process died, or could not store the outcome. It returns those.
// One goroutine at a time may call it.
func (b *Book) Sweep(ctx context.Context, keys *Keys, epoch string) (lost []Run, err error) {
	if epoch != b.epoch {
		b.epoch, b.searched = epoch, time.Time{}
	}
	if err := b.renewLease(ctx); err != nil {
		b.cutOff, b.searched = time.Now(), time.Time{}
		return nil, err
	}
	// An outage lets every lease lapse, so the others get time to renew theirs.
	if time.Since(b.searched) > searchInterval && time.Since(b.cutOff) >= leaseTTL {
		if err := b.search(ctx); err != nil {
			return nil, err
		}
	}
	for id := range b.doubted.Range {
		run, changed, err := b.giveUpOn(ctx, keys, id.(string))
		if err != nil {
			return lost, err
		}
		b.doubted.Delete(id)
		if changed {
			lost = append(lost, run)
		}
	}
	return lost, nil
}

// renewLease also makes a search due if another replica's lease has lapsed.
func (b *Book) renewLease(ctx context.Context) error {
	if !b.shared {
		return nil
	}
	if err := b.store.Commit(ctx, store.Tx{Writes: []store.Write{{Key: leaseKey(b.replica), Value: []byte("alive"), TTL: leaseTTL}}}); err != nil {
		return err
	}
	entries, err := b.store.Scan(ctx, leaseKey(""))
	if err != nil {
		return err
	}
	var leases []string
	for _, entry := range entries {
		leases = append(leases, entry.Key)
	}
	if slices.ContainsFunc(b.leases, func(lease string) bool { return !slices.Contains(leases, lease) }) {
		b.searched = time.Time{}
	}
	b.leases = leases
	return nil
}

// search doubts each run that is running with nobody to wait on it.
func (b *Book) search(ctx context.Context) error {
	entries, err := b.store.Scan(ctx, runKey(""))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !bytes.Contains(entry.Value, []byte(`"`+Running+`"`)) {
			continue
		}
		run, err := decode[Run](entry)
		if err != nil {
			return err
		}
		orphaned, err := b.isOrphan(ctx, &run.value)
		if err != nil {
			return err
		}
		if orphaned {
			b.doubted.Store(run.value.ID, nil)
		}
	}
	b.searched = time.Now()
	return nil
}

func (b *Book) isOrphan(ctx context.Context, r *Run) (bool, error) {
	switch _, watched := b.active.Load(r.ID); {
	case r.State != Running || watched:
		return false, nil
	case r.Replica == b.replica || !b.shared:
		return true, nil
	}
	lease, err := b.store.Get(ctx, leaseKey(r.Replica))
	if lease.Version != 0 && !slices.Contains(b.leases, leaseKey(r.Replica)) {
		b.leases = append(b.leases, leaseKey(r.Replica))
	}
	return lease.Version == 0, err
}

func (b *Book) giveUpOn(ctx context.Context, keys *Keys, id string) (run Run, changed bool, err error) {
	stored, err := read[Run](ctx, b.store, runKey(id))
	if err != nil || stored.value.State != Running {
		return run, false, err
	}
	changed, err = b.Finish(ctx, keys, &stored.value, Ending{State: Unknown, Cause: "lost"})
	return stored.value, changed, err
}
