package audit

import (
	"hash/fnv"
	"time"

	"toolpin/internal/fair"
)

const (
	// A budget's capacity is this share of the disk's free space, up to maxCapacity.
	freeShare   = 16
	maxCapacity = 1 << 30

	// Each account may hold this share of what the one above it has left.
	serverShare, callerShare, causeShare = 8, 4, 2
)

// A budget says which of the records that anyone can cause at will are written in full.
//
// It holds capacity bytes, and refills once in each retention period. A record is charged to its
// server, to its caller on that server, and to its cause for that caller. Since each gets only a
// share of what is left above it, a flood stops while there is still room for everyone else.
type budget struct {
	// Spent is what has not been refilled yet.
	Spent    float64       `json:"spent"`
	Accounts fair.Accounts `json:"accounts"`
	Aged     time.Time     `json:"aged"`

	capacity float64
	period   time.Duration
}

// fit sizes the budget for a disk. It shrinks as the disk fills, whatever fills it.
func (b *budget) fit(space fair.Space) { b.capacity = max(1, min(space.Free/freeShare, maxCapacity)) }

// refill returns how many bytes come back in so much time.
func (b *budget) refill(d time.Duration) float64 { return b.capacity * float64(d) / float64(b.period) }

// cost returns how long so many bytes take to come back, or a whole period if that is less.
func (b *budget) cost(bytes int) time.Duration {
	return time.Duration(min(float64(bytes)/b.capacity, 1) * float64(b.period))
}

// spend charges a record of this size to its accounts, and reports whether they can bear it.
func (b *budget) spend(r *Record, known Known, size float64) bool {
	b.age(r.Time)
	accounts, room := accountsOf(r, known), b.capacity-b.Spent
	for i, share := range [...]float64{serverShare, callerShare, causeShare} {
		room = room/share - b.Accounts[accounts[i]]
	}
	if room < size {
		return false
	}
	b.Spent += size
	b.Accounts.Add(size, accounts[:]...)
	return true
}

func (b *budget) age(now time.Time) {
	passed := now.Sub(b.Aged)
	if passed.Abs() < time.Minute {
		return
	}
	// A clock that goes back refills nothing.
	b.Aged, passed = now, max(passed, 0)
	b.Spent = max(0, b.Spent-b.refill(passed))
	b.Accounts.Fade(passed)
}

// accountsOf names the accounts of a record's server, caller and cause. Unregistered servers share theirs.
func accountsOf(r *Record, known Known) (accounts [3]uint64) {
	hash := fnv.New64a()
	for i, names := range [...][4]string{{orAny(r.Server, known.Server)}, {r.User, r.Agent, r.Tenant, r.Key}, {string(r.Event), r.Reason}} {
		for _, name := range names {
			hash.Write([]byte(name))
			hash.Write([]byte{0})
		}
		accounts[i] = hash.Sum64()
	}
	return accounts
}
