package guard

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"toolpin/internal/codec"
	"toolpin/internal/keyring"
	"toolpin/internal/pii"
	"toolpin/internal/store"
)

const (
	// A caller's latest marks are shared with the other replicas for a while.
	sharedMarks    = 512
	sharedMarksTTL = time.Hour
	sharingTries   = 3

	// A store that takes longer than patience over one errand is not waited for during slowSpell.
	patience  = 50 * time.Millisecond
	slowSpell = time.Minute
	// Errands hold errandRoom bytes at most, and each counts as leastErrand or more.
	errandRoom  = 32 << 20
	leastErrand = errandRoom / 64
)

// errands runs work on the store that no verdict in force depends on. It is safe for concurrent use.
type errands struct {
	log  *slog.Logger
	held atomic.Int64
	// slowUntil is in Unix nanoseconds.
	slowUntil atomic.Int64
}

// start runs work that holds size bytes, and closes the channel after it. It returns nil, and drops the work, if there is no room.
func (e *errands) start(size int, work func()) <-chan struct{} {
	weight := int64(min(max(size, leastErrand), errandRoom))
	if e.held.Add(weight) > errandRoom {
		e.held.Add(-weight)
		return nil
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer e.held.Add(-weight)
		defer e.logPanic()
		began := time.Now()
		work()
		if time.Since(began) > patience {
			e.noteSlow()
		}
	}()
	return done
}

func (e *errands) logPanic() {
	if cause := recover(); cause != nil {
		e.log.Error("panic", "cause", cause, "stack", string(debug.Stack()))
	}
}

func (e *errands) noteSlow() { e.slowUntil.Store(time.Now().Add(slowSpell).UnixNano()) }

func (e *errands) areSlow() bool { return time.Now().UnixNano() < e.slowUntil.Load() }

// await reports whether an errand has ended. It waits only for a store that has lately been quick.
func (e *errands) await(done <-chan struct{}) bool {
	if done == nil || e.areSlow() {
		return false
	}
	select {
	case <-done:
		return true
	case <-time.After(patience):
		e.noteSlow()
		return false
	}
}

// markEntry is where the store keeps one caller's marks. It can outlast their visit.
type markEntry struct {
	db        *store.DB
	envelopes *keyring.Sealer
	log       *slog.Logger
	key       string
}

// load adds the entry's marks to a memory. Without the store, what that has already still serves.
func (m markEntry) load(ctx context.Context, into *pii.Memory) {
	marks, _, _ := m.read(ctx)
	into.Add(marks)
}

// read returns no marks for an entry that this keyring does not open.
func (m markEntry) read(ctx context.Context) (marks []pii.Mark, version uint64, _ error) {
	entry, err := m.db.Get(ctx, m.key)
	if plain, opens := m.envelopes.Open(string(entry.Value), m.key); err == nil && opens {
		err = codec.Unmarshal(plain, &marks)
	}
	return marks, entry.Version, err
}

// add puts marks in front of those that the entry has.
func (m markEntry) add(ctx context.Context, marks []pii.Mark) {
	err := store.ErrConflict
	for try := 0; try < sharingTries && errors.Is(err, store.ErrConflict); try++ {
		err = m.tryToAdd(ctx, marks)
	}
	if err != nil && !store.IsOutage(err) {
		m.log.Warn("cannot tell other replicas what observe mode would have sealed", "error", err)
	}
}

func (m markEntry) tryToAdd(ctx context.Context, marks []pii.Mark) error {
	earlier, version, err := m.read(ctx)
	if err != nil {
		return err
	}
	latest, taken := make([]pii.Mark, 0, sharedMarks), map[uint64]bool{}
	for _, mark := range slices.Concat(marks, earlier) {
		if !taken[mark.Sum] && len(latest) < sharedMarks {
			latest, taken[mark.Sum] = append(latest, mark), true
		}
	}
	value := []byte(m.envelopes.Seal(codec.MustMarshal(latest), m.key))
	tx := store.Tx{Writes: []store.Write{{Key: m.key, Value: value, TTL: sharedMarksTTL, Conditional: true, Version: version}}}
	if err := m.db.Room().Admit(ctx, tx.Size()); err != nil {
		return err
	}
	return m.db.Commit(ctx, tx)
}
