package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"toolpin/config"
	"toolpin/internal/fair"
)

func connectShared(cfg *config.Store) (backend, error) {
	address, err := cfg.Address()
	switch {
	case err != nil:
		return nil, err
	case address.Postgres != "":
		return connectPostgres(cfg, address)
	}
	return connectValkey(cfg, address)
}

// remote is what a client of any shared store keeps: what the server must still hold, and its clock.
type remote struct {
	timeout time.Duration
	// witness names the record that each of this client's durable commits advances, unless it is bound to an earlier process's.
	witness string
	binding atomic.Pointer[binding]
	started time.Time
	// clock is what the server's clock read at started, in Unix milliseconds.
	clock atomic.Int64
	room  fair.Room
}

func newRemote(cfg *config.Store) *remote {
	r := &remote{timeout: cmp.Or(cfg.Timeout.Std(), time.Second), witness: rand.Text(), started: time.Now()}
	r.binding.Store(new(binding))
	return r
}

func (r *remote) Room() *fair.Room { return &r.room }

// A binding is what the store must still hold for this client to trust it. Any store satisfies the zero value.
type binding struct {
	mark    uint64
	witness string
	// acknowledged is the newest version that the store confirmed to this client.
	// A failover that loses only unconfirmed commits keeps the witness at or above it.
	acknowledged atomic.Uint64
}

func (b *binding) acknowledge(version uint64) {
	for old := b.acknowledged.Load(); old < version && !b.acknowledged.CompareAndSwap(old, version); {
		old = b.acknowledged.Load()
	}
}

// rebind is the bind of the backend that embeds r.
func (r *remote) rebind(ctx context.Context, server backend, mark uint64, since progress) error {
	b := &binding{mark: mark, witness: cmp.Or(since.Client, r.witness)}
	b.acknowledged.Store(since.Version)
	r.binding.Store(b)
	_, err := server.Get(ctx, markKey)
	if errors.Is(err, ErrWentBack) {
		_ = server.confirm(ctx) // It fails in the same way, and flags the store for the other replicas.
	}
	return err
}

func (r *remote) progress() progress {
	b := r.binding.Load()
	return progress{b.witness, b.acknowledged.Load()}
}

// setClock takes the server's time, in Unix milliseconds, from a reply.
func (r *remote) setClock(now int64) { r.clock.Store(now - time.Since(r.started).Milliseconds()) }

// deadline returns the time on the server's clock after which it must not start a commit, or 0 if that clock is not known.
func (r *remote) deadline(ctx context.Context) int64 {
	clock := r.clock.Load()
	if clock == 0 {
		return 0
	}
	end, _ := ctx.Deadline()
	// The last eighth of the time is left for the reply.
	return clock + (end.Sub(r.started) - time.Until(end)/8).Milliseconds()
}

// extraTimeouts says how many more timeouts a server gets to write so much.
func extraTimeouts(bytes, records int) int { return bytes>>22 + records>>12 }

var (
	errLate    = errors.New("the store did not get to it in time, and changed nothing")
	errNotSent = errors.New("nothing was sent")
)

// statusErrors translates the statuses of valkey.lua and postgres.sql.
var statusErrors = map[string]error{
	"conflict":   ErrConflict,
	"wiped":      ErrNotInitialised,
	"anew":       ErrReinitialised,
	"wentback":   ErrWentBack,
	"notempty":   ErrNotEmpty,
	"late":       errLate,
	"standby":    fmt.Errorf("%w: %s", ErrUnsafe, usePrimary),
	"isolation":  fmt.Errorf("%w: %s", ErrUnsafe, useReadCommitted),
	"incomplete": errors.New("the store lost part of the import before it was complete; run it again"),
}

// A serverRefusal is an error reply, after which the server has changed nothing.
type serverRefusal struct{ error }

func refusedBy(reply error) error { return serverRefusal{fmt.Errorf("the store answered: %w", reply)} }

// wrongSettings holds the remedy for each setting of a server that can lose data.
type wrongSettings []error

func (w *wrongSettings) demand(holds bool, remedy string) {
	if !holds {
		*w = append(*w, errors.New(remedy))
	}
}

func (w wrongSettings) err(hint string) error {
	if w == nil {
		return nil
	}
	return fmt.Errorf("%w:\n%w\nhint: %s", ErrUnsafe, errors.Join(w...), hint)
}

// The first letter of a record's name. Its key follows.
const (
	entryLetter   = "e"
	counterLetter = "c"
)

func (it item) name() string {
	if it.isCounter {
		return counterLetter + it.key
	}
	return entryLetter + it.key
}

// pastPrefix returns the first name after all that have a prefix, which starts with a letter.
func pastPrefix(prefix string) string {
	end := []byte(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return string(end)
}

// millis is negative for a TTL that has passed, and 0 for ever. It rounds up, so that a short TTL does not become for ever.
func millis(ttl time.Duration) int64 {
	switch {
	case ttl < 0:
		return -1
	case expiry(time.Now().UnixNano(), ttl) == 0:
		return 0
	}
	return (ttl - 1).Milliseconds() + 1
}

// durableFirst yields the adds, each with its index, in the order in which a server tries them.
func (tx Tx) durableFirst(yield func(int, Add) bool) {
	for _, durable := range []bool{true, false} {
		for i, a := range tx.Adds {
			if a.Durable == durable && !yield(i, a) {
				return
			}
		}
	}
}

// refusal explains an add that a server refused, given the value that it found.
func (tx Tx) refusal(index int, found int64) error {
	_, err := tx.Adds[index].apply(found, index)
	return cmp.Or(err, errors.New("store: the server refused an add that fits"))
}

// A batch is full at either of these.
const (
	batchBytes   = 1 << 20
	batchRecords = 1000
)

// inBatches hands all items to stage, with each batch's size in bytes.
func inBatches(items iter.Seq2[item, error], stage func(batch []item, size int) error) error {
	var batch []item
	size := 0
	for it, err := range items {
		if err == nil && (size > batchBytes || len(batch) >= batchRecords) {
			err = stage(batch, size)
			batch, size = nil, 0
		}
		if err != nil {
			return err
		}
		batch, size = append(batch, it), size+len(it.key)+len(it.value)
	}
	return stage(batch, size)
}
