package exchange

import (
	"sync/atomic"
	"time"

	"toolpin/internal/decision"
	"toolpin/internal/guard"
)

// An exchange can be ended by something other than its traffic: its deadline passes, others
// need the memory that it holds, or its caller's standing lapses.

// An alarm wakes an exchange from another goroutine.
type alarm struct {
	// wake is nil until something can ring.
	wake    chan struct{}
	evicted atomic.Bool
}

func (a *alarm) arm() {
	if a.wake == nil {
		a.wake = make(chan struct{}, 1)
	}
}

func (a *alarm) ring() { signal(a.wake) }

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// A watch follows a caller's standing.
type watch struct {
	alarm alarm
	// cancel is set while a doubt about the standing rings the alarm.
	cancel func()
	// lapsed is why the caller may be sent nothing more.
	lapsed *decision.Denial
}

func (w *watch) follow(standing guard.Standing) {
	w.stop()
	if standing.CanLapse() {
		w.alarm.arm()
		w.cancel = standing.WhenInDoubt(w.alarm.ring)
	}
}

func (w *watch) stop() {
	if w.cancel != nil {
		w.cancel()
		w.cancel = nil
	}
}

// standing lets a token's expiry end only a stream that the client simply opens again.
func (x *inspection) standing() guard.Standing {
	return x.visit.Standing(x.idle && !x.talk.EndsSession())
}

func (x *inspection) recheckCaller() {
	standing := x.standing()
	if x.watch.lapsed != nil || !x.decided || !standing.InDoubt() {
		return
	}
	x.lapse(standing.Recheck())
	if x.watch.cancel != nil {
		x.watch.follow(standing)
	}
}

// lapse does nothing with nil.
func (x *inspection) lapse(d *decision.Denial) {
	if d != nil {
		x.watch.stop()
		x.watch.lapsed, x.response.silent = d, true
		x.visit.CutOff(d)
	}
}

// Interrupts returns a channel that tells when to ask Interrupted and HasNews without waiting for traffic. It may be nil.
func (x *inspection) Interrupts() <-chan struct{} {
	if x.holding.counted == 0 && x.watch.cancel == nil && x.herald == nil {
		return nil
	}
	return x.watch.alarm.wake
}

// Interrupted reports whether the exchange must be cut short now.
func (x *inspection) Interrupted() bool {
	x.holding.dropStaleRelease()
	if x.watch.alarm.evicted.Load() {
		if x.holding.counted > 0 {
			return true
		}
		x.watch.alarm.evicted.Store(false)
	}
	x.recheckCaller()
	if x.watch.lapsed == nil || x.response.framing == discarded {
		return false
	}
	// A call that runs once keeps its silent stream, so that its outcome is recorded.
	return x.idle || x.response.framing == events && x.talk.Awaited() != nil && !x.talk.AwaitsAny((*guard.Call).RunsOnce)
}

// Deadline returns when the exchange must be cut short, or zero for never. A batch has one response, which lasts as long as any of its calls may.
func (x *inspection) Deadline() time.Time {
	if c := x.talk.Awaited(); c != nil {
		return c.Deadline
	}
	return time.Time{}
}

// Cut is how a response ends early: with a whole Reply, or if its headers are released with the Rest
// of its body. With Err, it must be reset.
type Cut struct {
	Reply *Reply
	Rest  []byte
	Err   error
}

func (x *inspection) cutResponse(released bool) *Cut {
	defer x.holding.clear()
	d := x.whyCut()
	if !released {
		return &Cut{Reply: x.refuseResponse(d).Reply}
	}
	x.response.giveUp(d)
	x.talk.Leave(false)
	return &Cut{Rest: x.response.out.take(), Err: x.response.broken}
}

func (x *inspection) whyCut() *decision.Denial {
	switch {
	case x.watch.alarm.evicted.Load():
		return crowded(x.visit)
	case x.watch.lapsed != nil:
		return x.watch.lapsed
	default:
		return x.talk.Awaited().Overdue()
	}
}
