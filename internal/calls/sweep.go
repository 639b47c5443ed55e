package calls

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"toolpin/internal/store"
)

const (
	// SweepInterval is how often [Ledger.Sweep] must run.
	SweepInterval = 2 * time.Second
	leaseTTL      = 5 * SweepInterval
	// searchInterval bounds how long a call can stay lost where nothing has hinted at it.
	searchInterval = 10 * time.Minute
)

func leaseKey(replica string) string { return "lease/" + replica }

// A sweeper is what [Ledger.Sweep] remembers. Records with an open outcome can be very many, so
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

// Sweep renews this process's lease, and ends as [Unknown] each call that nobody
// waits on any more: its process died, or could not store the outcome. It returns those.
// One goroutine at a time may call it.
func (l *Ledger) Sweep(ctx context.Context, cipher *Cipher, epoch string) (lost []Record, err error) {
	if epoch != l.epoch {
		l.epoch, l.searched = epoch, time.Time{}
	}
	if err := l.renewLease(ctx); err != nil {
		l.cutOff, l.searched = time.Now(), time.Time{}
		return nil, err
	}
	// An outage lets every lease lapse, so the others get time to renew theirs.
	if time.Since(l.searched) > searchInterval && time.Since(l.cutOff) >= leaseTTL {
		if err := l.search(ctx); err != nil {
			return nil, err
		}
	}
	for id := range l.doubted.Range {
		record, changed, err := l.giveUpOn(ctx, cipher, id.(string))
		if err != nil {
			return lost, err
		}
		l.doubted.Delete(id)
		if changed {
			lost = append(lost, record)
		}
	}
	return lost, nil
}

// renewLease also makes a search due if another replica's lease has lapsed.
func (l *Ledger) renewLease(ctx context.Context) error {
	if !l.shared {
		return nil
	}
	if err := l.store.Commit(ctx, store.Tx{Writes: []store.Write{{Key: leaseKey(l.replica), Value: []byte("alive"), TTL: leaseTTL}}}); err != nil {
		return err
	}
	entries, err := l.store.Scan(ctx, leaseKey(""))
	if err != nil {
		return err
	}
	var leases []string
	for _, entry := range entries {
		leases = append(leases, entry.Key)
	}
	if slices.ContainsFunc(l.leases, func(lease string) bool { return !slices.Contains(leases, lease) }) {
		l.searched = time.Time{}
	}
	l.leases = leases
	return nil
}

// Replica returns this process's name.
func (l *Ledger) Replica() string { return l.replica }

// OtherReplicas returns the names of the other processes that have a lease on the store.
func (l *Ledger) OtherReplicas(ctx context.Context) (names []string, err error) {
	if !l.shared {
		return nil, nil
	}
	leases, err := l.store.Scan(ctx, leaseKey(""))
	for _, lease := range leases {
		if lease.Key != leaseKey(l.replica) {
			names = append(names, strings.TrimPrefix(lease.Key, leaseKey("")))
		}
	}
	return names, err
}

// search doubts each call that is running with nobody to wait on it.
func (l *Ledger) search(ctx context.Context) error {
	entries, err := l.store.Scan(ctx, recordKey(""))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !bytes.Contains(entry.Value, []byte(`"`+Running+`"`)) {
			continue
		}
		record, err := decode[Record](entry)
		if err != nil {
			return err
		}
		orphaned, err := l.isOrphan(ctx, &record.value)
		if err != nil {
			return err
		}
		if orphaned {
			l.doubted.Store(record.value.ID, nil)
		}
	}
	l.searched = time.Now()
	return nil
}

func (l *Ledger) isOrphan(ctx context.Context, r *Record) (bool, error) {
	switch _, watched := l.active.Load(r.ID); {
	case r.State != Running || watched:
		return false, nil
	case r.Replica == l.replica || !l.shared:
		return true, nil
	}
	lease, err := l.store.Get(ctx, leaseKey(r.Replica))
	if lease.Version != 0 && !slices.Contains(l.leases, leaseKey(r.Replica)) {
		l.leases = append(l.leases, leaseKey(r.Replica))
	}
	return lease.Version == 0, err
}

func (l *Ledger) giveUpOn(ctx context.Context, cipher *Cipher, id string) (record Record, changed bool, err error) {
	stored, err := read[Record](ctx, l.store, recordKey(id))
	if err != nil || stored.value.State != Running {
		return record, false, err
	}
	changed, err = l.Finish(ctx, cipher, &stored.value, Outcome{State: Unknown, Cause: "lost"})
	return stored.value, changed, err
}
