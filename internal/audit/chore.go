package audit

import (
	"context"
	"log/slog"
	"time"
)

// A chore is background work that no call waits for. It runs at the start, when
// woken and at the end, and is tried again until it succeeds. A nil chore does nothing.
type chore struct {
	name string
	log  *slog.Logger
	work func(context.Context) error
	// pause is the least time between runs, and every the most, if set.
	pause, every time.Duration

	woken, stopping, stopped chan struct{}
	cancel                   context.CancelFunc
}

func newChore(name string, pause time.Duration, log *slog.Logger, work func(context.Context) error) *chore {
	return &chore{
		name: name, log: log, work: work, pause: pause,
		woken: make(chan struct{}, 1), stopping: make(chan struct{}), stopped: make(chan struct{}),
	}
}

func (c *chore) start() {
	if c != nil {
		ctx, cancel := context.WithCancel(context.Background())
		c.cancel = cancel
		go c.run(ctx)
	}
}

func (c *chore) wake() {
	if c == nil {
		return
	}
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

// stop waits for the last run, but not for one that hangs, as a write to a full pipe does.
func (c *chore) stop() {
	if c == nil {
		return
	}
	defer c.cancel()
	close(c.stopping)
	select {
	case <-c.stopped:
	case <-time.After(closeTimeout):
		c.log.Warn("cannot "+c.name+" before stopping", "waited", closeTimeout)
	}
}

func (c *chore) run(ctx context.Context) {
	defer close(c.stopped)
	for failing, last := false, false; ; last = !c.wait(failing) {
		err := c.work(ctx)
		if err != nil && !failing {
			c.log.Warn("cannot "+c.name+"; retrying", "error", err)
		} else if err == nil && failing {
			c.log.Info("can " + c.name + " again")
		}
		failing = err != nil
		if last {
			return
		}
	}
}

// wait reports false once the chore is stopping.
func (c *chore) wait(failing bool) bool {
	pause := c.pause
	if failing {
		pause = max(pause, time.Second)
		c.wake()
	}
	select {
	case <-time.After(pause):
	case <-c.stopping:
		return false
	}
	var due <-chan time.Time
	if c.every > 0 {
		due = time.After(c.every)
	}
	select {
	case <-c.woken:
	case <-due:
	case <-c.stopping:
		return false
	}
	return true
}
