package audit

import (
	"bytes"
	"time"
)

// The queue's bounds, in bytes. Refusals stop short of the point where [Log.Err]
// fails, so that no flood of them denies others. Past it is room for calls in flight.
const (
	refusalRoom = 16 << 20
	queueRoom   = 32 << 20
	spareRoom   = 64 << 20
)

// committed replaces the opening brace of a queued line that is void if its write fails.
const committed = '!'

// A queue holds records as lines of open JSON objects, until the writer chains them.
type queue struct {
	bodies  []byte
	dropped int
}

func (q *queue) push(r *Record) { q.bodies = append(appendBody(q.bodies, r), '\n') }

// offer queues a record, or counts it as dropped.
func (q *queue) offer(r *Record) {
	if len(q.bodies) >= spareRoom {
		q.dropped++
		return
	}
	q.push(r)
}

// tally queues a record of how many were dropped.
func (q *queue) tally(now time.Time) {
	if q.dropped > 0 {
		r := upkeep(actionDropped, "the queue was full")
		r.Time, r.Count, q.dropped = now, q.dropped, 0
		q.push(&r)
	}
}

// commit queues a record whatever the queue's size, since its caller waits.
func (q *queue) commit(r *Record) {
	start := len(q.bodies)
	q.push(r)
	q.bodies[start] = committed
}

// putBack returns a batch that could not be written to the front of the queue.
func (q *queue) putBack(batch []byte) {
	kept := batch[:0]
	for body := range bytes.Lines(batch) {
		if body[0] != committed {
			kept = append(kept, body...)
		}
	}
	q.bodies = append(kept, q.bodies...)
}
