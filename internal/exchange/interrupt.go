package exchange

import (
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"toolpin/internal/guard"
	"toolpin/internal/mcp"
)

// An exchange can be ended by something other than its traffic: its deadline passes, others
// need the memory that it holds, or its caller's credentials lapse.
type interrupts struct {
	// wake is nil until something can interrupt the exchange.
	wake    chan struct{}
	evicted atomic.Bool
	// unwatch is set while a change to the caller's credentials wakes the exchange.
	unwatch func()
	// lapsed is why the caller may be sent nothing more.
	lapsed *mcp.Denial
}

func (x *Exchange) allowInterrupts() {
	if x.wake == nil {
		x.wake = make(chan struct{}, 1)
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// evict is safe on any goroutine.
func (x *Exchange) evict() {
	x.evicted.Store(true)
	signal(x.wake)
}

// Interrupts returns a channel that tells when to ask [Exchange.Interrupted] without waiting for traffic. It may be nil.
func (x *Exchange) Interrupts() <-chan struct{} {
	if x.holding.counted == 0 && x.unwatch == nil {
		return nil
	}
	return x.wake
}

// Interrupted reports whether the exchange must be cut short now.
func (x *Exchange) Interrupted() bool {
	if x.holding.released > 0 && time.Until(x.holding.releasedUntil) <= 0 {
		x.hold(&x.holding.released, 0)
	}
	if x.evicted.Load() {
		if x.holding.counted > 0 {
			return true
		}
		x.evicted.Store(false)
	}
	x.recheckCaller()
	// A call that runs once keeps its silent stream, so that its outcome is recorded.
	streams := x.idle || x.framing == events && len(x.awaited) > 0 && !slices.ContainsFunc(x.awaited, (*guard.Call).RunsOnce)
	return x.lapsed != nil && streams && !x.visit.Observing()
}

// watchCaller has the exchange interrupted whenever its caller's credentials may have lapsed.
func (x *Exchange) watchCaller() {
	x.stopWatching()
	if x.visit.CanLapse(x.idle) {
		x.allowInterrupts()
		x.unwatch = x.visit.WhenInDoubt(x.idle, func() { signal(x.wake) })
	}
}

func (x *Exchange) stopWatching() {
	if x.unwatch != nil {
		x.unwatch()
		x.unwatch = nil
	}
}

func (x *Exchange) recheckCaller() {
	if x.lapsed != nil || !x.decided || !x.visit.InDoubt(x.idle) {
		return
	}
	x.noteLapse(x.visit.Readmit(x.idle))
	if x.unwatch != nil {
		x.watchCaller()
	}
}

func (x *Exchange) noteLapse(d *mcp.Denial) {
	if x.lapsed = d; d != nil {
		x.visit.CutOff(d)
	}
}

// Deadline returns when the exchange must be cut short, or zero for never. A batch has one response, which lasts as long as any of its calls may.
func (x *Exchange) Deadline() (last time.Time) {
	for _, c := range x.awaited {
		if c.Deadline.IsZero() {
			return time.Time{}
		}
		if c.Deadline.After(last) {
			last = c.Deadline
		}
	}
	return last
}

// CutRequest refuses a body that is still arriving, once it is interrupted or past [Exchange.BodyTimeout].
func (x *Exchange) CutRequest() Verdict {
	d := mcp.Deny(mcp.Timeout, "The request's body did not arrive within %s (limits.bodyTimeout).", x.visit.Limits.BodyTimeout).Because("limits.bodyTimeout")
	d.Status = http.StatusRequestTimeout
	if x.evicted.Load() {
		d = crowded(x.visit.Limits.HeldBytes)
		d.Status = http.StatusServiceUnavailable
	}
	x.holdNothing()
	return x.refuse(&mcp.Message{}, d)
}

// CutResponse gives up on the response, once it is interrupted or past [Exchange.Deadline]. It returns a whole
// reply unless the headers have been released, and after that the bytes that must end the response.
// With an error, the response must be reset.
func (x *Exchange) CutResponse(released bool) (verdict Verdict, rest []byte, err error) {
	defer x.holdNothing()
	d := x.whyCut()
	if !released {
		return x.refuseResponse(d), nil, nil
	}
	x.giveUp(d)
	x.leaveUnanswered(false)
	rest, x.out = x.out, nil
	return Verdict{}, rest, x.broken
}

func (x *Exchange) whyCut() *mcp.Denial {
	switch {
	case x.evicted.Load():
		return crowded(x.visit.Limits.HeldBytes)
	case x.lapsed != nil:
		return x.lapsed
	}
	return x.visit.TimedOut(slices.MaxFunc(x.awaited, func(a, b *guard.Call) int { return a.Deadline.Compare(b.Deadline) }))
}
