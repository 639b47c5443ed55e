package discovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"

	"toolpin/config"
)

// A worker syncs one server under one set of settings.
type worker struct {
	name     string
	endpoint Endpoint
	release  config.Release
	deliver  Deliver
	log      *slog.Logger
	pause    time.Duration

	ctx     context.Context
	stop    context.CancelFunc
	pokes   chan struct{}
	demands chan chan outcome

	failures atomic.Int64
}

type outcome struct {
	listing *Listing
	err     error
}

func (w *worker) poke() {
	select {
	case w.pokes <- struct{}{}:
	default:
	}
}

func (w *worker) newBackoff() *backoff.ExponentialBackOff {
	b := &backoff.ExponentialBackOff{InitialInterval: 2 * w.pause, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: time.Minute}
	b.Reset()
	return b
}

func (w *worker) run() {
	retries := w.newBackoff()
	var waiting []chan outcome
	for w.ctx.Err() == nil {
		began := time.Now()
		waiting = w.gather(waiting)
		o := w.sync()
		if w.ctx.Err() != nil {
			return
		}
		w.record(o.err)
		for _, done := range waiting {
			done <- o
		}
		next := w.endpoint.Interval.Std()
		if o.err == nil {
			retries.Reset()
		} else {
			next = min(next, retries.NextBackOff())
		}
		// Resting as long as the listing took keeps a server that floods notifications to half a worker's time.
		waiting = w.wait(next, max(w.pause, time.Since(began)))
	}
}

// gather takes every poke and demand so far, since the listing that starts now serves them all.
func (w *worker) gather(waiting []chan outcome) []chan outcome {
	select {
	case <-w.pokes:
	default:
	}
	for {
		select {
		case done := <-w.demands:
			waiting = append(waiting, done)
		default:
			return waiting
		}
	}
}

// wait returns when next has passed, on a demand, or on a poke once rest has passed.
func (w *worker) wait(next, rest time.Duration) []chan outcome {
	due, rested := time.After(next), time.After(rest)
	var pokes chan struct{}
	for {
		select {
		case <-rested:
			pokes = w.pokes
			continue
		case done := <-w.demands:
			return []chan outcome{done}
		case <-pokes:
		case <-due:
		case <-w.ctx.Done():
		}
		return nil
	}
}

func (w *worker) sync() (o outcome) {
	defer survive(&o.err)
	listing, err := List(w.ctx, w.endpoint)
	if err == nil {
		err = w.deliver(w.ctx, w.name, listing)
	}
	if err != nil {
		return outcome{err: err}
	}
	return outcome{listing: listing}
}

// survive turns a panic into an error, so that what one server sends cannot stop the process that guards the others.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("internal error: %v", cause)
	}
}

// record logs only the first failure of a run of them, and the success that ends it.
func (w *worker) record(err error) {
	switch {
	case err != nil && w.failures.Add(1) == 1:
		w.log.Warn("sync failed, and is being retried", "error", err)
	case err == nil && w.failures.Swap(0) > 0:
		w.log.Info("sync works again")
	}
}

// subscribe keeps a subscription open. Its failures only delay what the interval finds anyway.
func (w *worker) subscribe() {
	retries := w.newBackoff()
	for w.ctx.Err() == nil {
		began := time.Now()
		err := watch(w.ctx, w.endpoint, w.poke)
		w.log.Debug("the subscription to list_changed ended", "cause", err)
		if time.Since(began) > retries.MaxInterval {
			retries.Reset()
		}
		if errors.Is(err, errNoNotifications) {
			sleep(w.ctx, w.endpoint.Interval.Std())
		} else {
			sleep(w.ctx, retries.NextBackOff())
		}
	}
}
