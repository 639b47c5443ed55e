package fair

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// A room counts its owners' use once less than this share of it is free, and is short below [ShortShare].
	countedShare = 0.25
	// ShortShare is also the threshold of the alert.
	ShortShare = 0.10
	// finishing is how much further than its start a call's end may go.
	finishing = 4
)

// ErrNoRoom says that space is short, and that an owner has had its share.
var ErrNoRoom = errors.New("toolpin is short of space for its records")

// Space is the size of a disk or a store, and how much of it is free, in bytes. A Size of 0 is no limit.
type Space struct{ Size, Free float64 }

// DiskSpace measures the disk that holds a path.
func DiskSpace(path string) (Space, error) {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(path, &disk); err != nil {
		return Space{}, fmt.Errorf("measure the disk of %s: %w", path, err)
	}
	return Space{Size: float64(disk.Blocks) * float64(disk.Bsize), Free: float64(disk.Bavail) * float64(disk.Bsize)}, nil
}

type payerKey struct{}

// PaidBy returns a context whose writes count against an owner. Those of any other are never refused.
func PaidBy(ctx context.Context, o Owner) context.Context {
	return context.WithValue(ctx, payerKey{}, o)
}

// Payer returns the owner that [PaidBy] gave a context.
func Payer(ctx context.Context) (o Owner, found bool) {
	o, found = ctx.Value(payerKey{}).(Owner)
	return o, found
}

// A Room shares out the last of a disk or a store. While that is short, a caller may have recently written as much
// as is still free, and all of a server's together twice that. So whoever writes most stops first, with room left for the others.
// The zero Room has no limit. It is safe for concurrent use, and takes no lock while space is plentiful.
type Room struct {
	// free is what was measured, less what was charged since.
	size, measured, free atomic.Int64

	mu    sync.Mutex
	used  Accounts
	faded time.Time
}

// Measured takes note of the real space.
func (r *Room) Measured(s Space) {
	r.free.Store(int64(s.Free))
	r.measured.Store(int64(s.Free))
	r.size.Store(int64(s.Size))
}

// NeedsMeasuring reports whether so much was charged since [Room.Measured] that an error in the charges could matter.
func (r *Room) NeedsMeasuring() bool { return !r.Fits(4 * int(r.measured.Load()-r.free.Load())) }

func (r *Room) isBelow(share float64, free int64) bool {
	size := r.size.Load()
	return size > 0 && float64(free) < share*float64(size)
}

// Fits reports whether so many bytes would leave as many again.
func (r *Room) Fits(bytes int) bool { return r.size.Load() == 0 || 2*int64(bytes) <= r.free.Load() }

// Charge takes note of bytes that are written.
func (r *Room) Charge(ctx context.Context, bytes int) {
	if !r.isBelow(countedShare, r.free.Add(-int64(bytes))) {
		return
	}
	if o, found := Payer(ctx); found {
		r.mu.Lock()
		defer r.mu.Unlock()
		caller, server := r.accountsOf(o)
		r.used.Add(float64(bytes), caller, server)
	}
}

// Admit returns an error that wraps [ErrNoRoom] unless the payer may start something that writes so many bytes.
func (r *Room) Admit(ctx context.Context, bytes int) error { return r.check(ctx, bytes, 1) }

// Take charges for a write, unless the payer is so far past its share that not even what was admitted may finish.
func (r *Room) Take(ctx context.Context, bytes int) error {
	if bytes == 0 {
		return nil
	}
	err := r.check(ctx, bytes, finishing)
	if err == nil {
		r.Charge(ctx, bytes)
	}
	return err
}

func (r *Room) check(ctx context.Context, bytes int, leeway float64) error {
	left := r.free.Load() - int64(bytes)
	if !r.isBelow(ShortShare, left) {
		return nil
	}
	o, found := Payer(ctx)
	if !found {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	caller, server := r.accountsOf(o)
	// What the heaviest caller has past its own share does not count against its server, or it alone could shut out the others there.
	excess := ^server
	switch share := leeway * float64(max(left, 0)); {
	case r.exceeds(caller, bytes, share):
		r.used[excess] = max(r.used[excess], r.used[caller]-share)
		return fmt.Errorf("%w, and this caller has used its share of what is left", ErrNoRoom)
	case r.exceeds(server, bytes, 2*share+r.used[excess]):
		return fmt.Errorf("%w, and this server's callers have used their share of what is left", ErrNoRoom)
	}
	return nil
}

// exceeds keeps an account that is past its share from fading back under it, or a steady flood would take the rest bit by bit.
func (r *Room) exceeds(account uint64, bytes int, share float64) bool {
	used := r.used[account]
	if used > share {
		r.used[account] = max(used, 1.1*share)
	}
	return used+float64(bytes) > share
}

var seed = maphash.MakeSeed()

// accountsOf also brings the accounts up to date. The caller holds mu.
func (r *Room) accountsOf(o Owner) (caller, server uint64) {
	if r.used == nil {
		r.used, r.faded = Accounts{}, time.Now()
	}
	if passed := time.Since(r.faded); passed >= time.Minute {
		r.used.Fade(passed)
		r.faded = time.Now()
	}
	return maphash.Comparable(seed, o), maphash.String(seed, o.Server)
}
