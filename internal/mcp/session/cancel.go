package session

import (
	"time"

	"toolpin/internal/calls"
	"toolpin/internal/guard"
	"toolpin/internal/strictjson"
)

// cancelGrace is how long a cancelled call's own stream may still bring its reply.
// Some servers answer with an error at once. Others leave the stream open, and never answer.
const cancelGrace = time.Second

// WhenCancelled has f called, on another goroutine, if the call ends by a cancellation.
func (c *Call) WhenCancelled(f func()) {
	c.Lock()
	defer c.Unlock()
	c.onCancel = f
}

// Cancel ends the wait for a reply that the client no longer wants.
func (s *Stream) Cancel(id strictjson.Value) {
	c, _ := s.MatchInSession(id)
	if c == nil {
		return
	}
	c.Lock()
	first := !c.cancelled
	c.cancelled = true
	c.Unlock()
	c.endIfCancelled(s.visit)
	if first && c.isRunning() {
		later := s.visit.Outlast()
		time.AfterFunc(cancelGrace, func() { c.endCancelled(later) })
	}
}

// endIfCancelled ends a cancelled call at once if it has left its own stream.
func (c *Call) endIfCancelled(v *guard.Visit) {
	c.Lock()
	cancelled := c.cancelled
	c.Unlock()
	if cancelled && c.hasLeftItsStream() {
		c.endCancelled(v)
	}
}

func (c *Call) endCancelled(v *guard.Visit) {
	c.Lock()
	running, tell := c.State == calls.Running, c.onCancel
	c.Unlock()
	if !running {
		return
	}
	c.lose(v, "cancelled", replayWindow)
	if tell != nil {
		tell()
	}
}
