package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
)

// A queued is a commit on its way through a lane.
type queued struct {
	tx Tx
	// fence is the binding under which the caller decided on tx.
	fence *binding
	done  chan error
}

var errClosed = errors.New("the store is closed")

func (p *postgresStore) Commit(ctx context.Context, tx Tx) error {
	if err := tx.checkKeys(); err != nil {
		return err
	}
	if !tx.durable() {
		return p.enqueue(ctx, p.volatile, tx)
	}
	// Only the commit that initialises a store comes before a binding.
	if p.binding.Load().mark == 0 {
		if err := p.createSchema(ctx); err != nil {
			return err
		}
	}
	return p.enqueue(ctx, p.durable, tx)
}

func (p *postgresStore) confirm(ctx context.Context) error { return p.enqueue(ctx, p.durable, Tx{}) }

func (p *postgresStore) enqueue(ctx context.Context, lane chan<- *queued, tx Tx) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// The caller may leave, and use its slices again, while the commit is under way.
	q := &queued{Tx{slices.Clone(tx.Writes), slices.Clone(tx.Adds)}, p.binding.Load(), make(chan error, 1)}
	for i, w := range tx.Writes {
		q.tx.Writes[i].Value = bytes.Clone(w.Value)
	}
	select {
	case lane <- q:
	case <-p.closing:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-q.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// send is a lane's only sender. Commits that arrive during one round trip share the next, with its lock and its disk write.
func (p *postgresStore) send(lane <-chan *queued, durable bool) {
	for {
		select {
		case first := <-lane:
			b := &batch{durable: durable, fence: new(binding), places: map[string]int{}}
			if durable {
				b.fence = p.binding.Load()
			}
			for q := first; q != nil; q = waiting(lane) {
				b.add(q)
				if b.isFull() {
					break
				}
			}
			if err := p.sendBatch(b); errors.Is(err, ErrDown) || errors.Is(err, ErrUnconfirmed) {
				// Those behind it must not each wait out a timeout of their own.
				for q := waiting(lane); q != nil; q = waiting(lane) {
					q.done <- fmt.Errorf("%w, since %w", errNotSent, err)
				}
			}
		case <-p.closing:
			return
		}
	}
}

func waiting(lane <-chan *queued) *queued {
	select {
	case q := <-lane:
		return q
	default:
		return nil
	}
}

// A batch holds the arguments of toolpin.apply, which describes them.
type batch struct {
	durable bool
	fence   *binding
	commits []*queued
	size    int
	// places numbers the records by name, from 1.
	places map[string]int

	ids, longNames, contents                 [][]byte
	ends, targets                            []int
	ttls, expected, floors, deltas, ceilings []int64
	// adds has each step's index in its commit's adds, or -1 for a write.
	adds []int
}

func (b *batch) isFull() bool { return b.size > batchBytes || len(b.targets) >= batchRecords }

func (b *batch) add(q *queued) {
	if b.durable && q.fence != b.fence {
		q.done <- ErrReinitialised
		return
	}
	for _, w := range q.tx.Writes {
		expected := int64(-1)
		if w.Conditional {
			expected = int64(min(w.Version, 1<<63-1))
		}
		b.step(entryLetter+w.Key, -1, expected, w.Value, Add{TTL: w.TTL})
	}
	for i, a := range q.tx.durableFirst {
		letter := volatileLetter
		if a.Durable {
			letter = counterLetter
		}
		b.step(letter+a.Key, i, -1, nil, a)
	}
	b.commits, b.ends, b.size = append(b.commits, q), append(b.ends, len(b.targets)), b.size+q.tx.Size()
}

func (b *batch) step(name string, index int, expected int64, content []byte, a Add) {
	if b.places[name] == 0 {
		id, longName := identify(name)
		b.ids, b.longNames = append(b.ids, id), append(b.longNames, longName)
		b.places[name] = len(b.ids)
	}
	b.targets, b.adds, b.ttls = append(b.targets, b.places[name]), append(b.adds, index), append(b.ttls, millis(a.TTL))
	b.expected, b.contents = append(b.expected, expected), append(b.contents, content)
	b.floors, b.deltas, b.ceilings = append(b.floors, a.Floor), append(b.deltas, a.Delta), append(b.ceilings, a.Ceiling)
}

// An outcome is the result of toolpin.apply.
type outcome struct {
	newest uint64
	stops  []int
	seen   []int64
}

// sendBatch answers each of the batch's commits, and returns what failed them all.
func (p *postgresStore) sendBatch(b *batch) error {
	if len(b.commits) == 0 {
		return nil
	}
	o, err := query(context.Background(), p, extraTimeouts(b.size, len(b.targets)), func(ctx context.Context, conn *pgx.Conn) (outcome, error) {
		// The server gives up first, so that a missing standby is not taken for an outage.
		end, _ := ctx.Deadline()
		patience, cancel := context.WithDeadline(ctx, end.Add(-p.timeout/4))
		defer cancel()
		if b.durable {
			defer context.AfterFunc(patience, p.stopWaiting)()
		}
		o, err := p.apply(ctx, conn, b, p.deadline(patience))
		if errors.Is(err, errLate) && !errors.Is(err, ErrDown) && patience.Err() == nil {
			// Nothing ran, and the reply has corrected this client's idea of the server's clock.
			return p.apply(ctx, conn, b, p.deadline(patience))
		}
		return o, err
	})
	if b.durable && errors.Is(err, errLate) {
		err = fmt.Errorf("%w: it did not get its turn, since the server is overloaded or lacks a synchronous standby", ErrUnconfirmed)
	}
	if err == nil {
		b.fence.acknowledge(o.newest)
	}
	for t, q := range b.commits {
		switch {
		case err != nil || o.stops[t] == 0:
			q.done <- err
		case b.adds[o.stops[t]-1] < 0:
			q.done <- ErrConflict
		default:
			q.done <- q.tx.refusal(b.adds[o.stops[t]-1], o.seen[t])
		}
	}
	return err
}

func (p *postgresStore) apply(ctx context.Context, conn *pgx.Conn, b *batch, deadline int64) (o outcome, err error) {
	var status string
	var clock int64
	// A nil slice would be NULL, which has no length.
	ids := append([][]byte{}, b.ids...)
	err = conn.QueryRow(ctx, "select * from toolpin.apply($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)",
		b.fence.arguments(deadline, b.durable, ids, b.longNames, b.ends, b.targets, b.ttls, b.expected, b.contents, b.floors, b.deltas, b.ceilings)...).
		Scan(&status, &clock, &o.newest, &o.stops, &o.seen)
	if err != nil {
		return o, postgresFailure(err)
	}
	p.setClock(clock)
	return o, statusErrors[status]
}
