package pinning

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"toolpin/internal/codec"
	"toolpin/internal/store"
)

// maxAttempts bounds the redoing of one change. Each conflict is another replica's progress.
const maxAttempts = 100

// One commit holds the store's only writer, so a delta that need not be atomic is saved in parts of about this size.
const (
	partBytes = 2 << 20
	partPins  = 1024
)

// A delta is a set of changes to one server's pins.
type delta struct {
	*roster
	// pins holds nil for a pin that is evicted.
	pins     map[Key]*Pin
	advanced []baseline
	changes  []Change
	// included holds the unsaved observations that the pins contain.
	included map[*observation]bool
	// decided says that an operator made the changes.
	decided bool
	// spent counts the evictions that the allowance must pay for.
	spent int
}

// newDelta needs editing held for as long as the delta is worked on.
func (r *roster) newDelta() *delta {
	return &delta{roster: r, pins: map[Key]*Pin{}, included: map[*observation]bool{}}
}

func (d *delta) facts(key Key) *Pin {
	if pin := d.pins[key]; pin != nil {
		return pin
	}
	return d.slot(key).facts
}

func (d *delta) view(key Key) *Pin {
	if pin := d.pins[key]; pin != nil {
		return d.settings.view(key, pin)
	}
	return d.slot(key).view
}

func (d *delta) set(pin *Pin) {
	d.pins[pin.Key] = pin
	for _, o := range d.slot(pin.Key).unsaved {
		d.included[o] = true
	}
}

func (d *delta) storeKeys() (keys []string) {
	for key := range d.pins {
		keys = append(keys, key.storeKey())
	}
	for _, b := range d.advanced {
		keys = append(keys, b.storeKey())
	}
	return keys
}

// parts divides a delta for the store. A baseline and an operator's decision take effect whole or not at all.
func (d *delta) parts() []*delta {
	if len(d.advanced) > 0 || d.decided {
		return []*delta{d}
	}
	var parts []*delta
	var part *delta
	partOf, bytes := map[Key]*delta{}, 0
	for key, pin := range d.pins {
		if part == nil || bytes >= partBytes || len(part.pins) == partPins {
			part, bytes = &delta{roster: d.roster, pins: map[Key]*Pin{}, included: d.included}, 0
			parts = append(parts, part)
		}
		part.pins[key], partOf[key] = pin, part
		bytes += pin.size()
	}
	for _, c := range d.changes {
		partOf[c.Key].changes = append(partOf[c.Key].changes, c)
	}
	return parts
}

func (r *roster) inTurn(ctx context.Context, work func() error) error {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
		return work()
	case <-ctx.Done():
		return fmt.Errorf("wait for the store: %w", ctx.Err())
	}
}

// Flush saves what was seen while the store was down, and what is due of each [Presence]. With nothing to save it does not touch the store.
func (r *Registry) Flush(ctx context.Context) error {
	return together(r.all(), func(r *roster) error {
		return errors.Join(r.catchUp(ctx), r.flush(ctx), registrar{r}.flush(ctx), r.flushTerms(ctx))
	})
}

func (r *roster) flush(ctx context.Context) error {
	if !r.hasUnsaved() {
		return nil
	}
	return r.inTurn(ctx, func() error {
		if err := r.journalUnsaved(); err != nil {
			return err
		}
		return r.transact(ctx, func(*delta) error { return nil })
	})
}

// transact saves what plan puts in a delta, with all that is unsaved, and then puts it in
// force. plan runs again whenever the store is ahead of memory. The caller has the turn.
func (r *roster) transact(ctx context.Context, plan func(*delta) error) error {
	read := map[string]bool{}
	for range maxAttempts {
		d, err := r.prepare(plan)
		if err != nil {
			return err
		}
		// Reading first gives the versions to write on, and keeps changes that are bound to conflict out of the journal.
		if keys := slices.DeleteFunc(d.storeKeys(), func(key string) bool { return read[key] }); len(keys) > 0 {
			if err := r.fetch(ctx, keys); err != nil {
				return err
			}
			for _, key := range keys {
				read[key] = true
			}
			continue
		}
		if err := r.commitAll(ctx, d.parts()); !errors.Is(err, store.ErrConflict) {
			return err
		}
		clear(read)
	}
	return fmt.Errorf("save pins: %w", store.ErrConflict)
}

func (r *roster) prepare(plan func(*delta) error) (*delta, error) {
	r.editing.Lock()
	defer r.editing.Unlock()
	d := r.newDelta()
	for key := range r.dirty {
		d.set(r.slots[key].facts)
	}
	return d, plan(d)
}

func (r *roster) commitAll(ctx context.Context, parts []*delta) error {
	for _, part := range parts {
		if err := r.commit(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

func (r *roster) commit(ctx context.Context, d *delta) error {
	var tx store.Tx
	var pins []*Pin
	put := func(key string, value []byte) {
		tx.Writes = append(tx.Writes, store.Write{Key: key, Value: value, Conditional: true, Version: r.marks[key].version})
	}
	for key, pin := range d.pins {
		if pin == nil {
			put(key.storeKey(), nil)
			continue
		}
		pins = append(pins, pin)
		put(key.storeKey(), codec.MustMarshal(storedPin{Format: storedFormat, HasSetups: true, Pin: *pin}))
	}
	for _, b := range d.advanced {
		put(b.storeKey(), codec.MustMarshal(storedBaseline{storedFormat, b}))
	}
	if len(tx.Writes) == 0 {
		return nil
	}
	if err := errors.Join(r.journalUnsaved(), r.record(d.changes)); err != nil {
		return err
	}
	if err := r.note(r.store.Commit(ctx, tx)); err != nil {
		return errors.Join(fmt.Errorf("save pins: %w", err), r.record(abandoned(d.changes)))
	}
	present := map[string]bool{}
	for _, w := range tx.Writes {
		r.mark(w.Key, markOf(w.Version, w.Value))
		present[w.Key] = w.Value != nil
	}
	r.install(pins, d.advanced, present, d.included)
	return nil
}

func abandoned(changes []Change) []Change {
	undone := make([]Change, len(changes))
	for i, c := range changes {
		undone[i] = Change{Key: c.Key, Action: "abandon", Digest: c.Digest, From: c.From, To: c.From, Decision: c.Decision}
	}
	return undone
}

// journalUnsaved journals each unsaved observation once, so that drift is reported while the store is down too.
func (r *roster) journalUnsaved() error {
	var taken []*observation
	var changes []Change
	r.editing.Lock()
	for _, key := range slices.SortedFunc(maps.Keys(r.dirty), Key.compare) {
		for _, o := range r.slots[key].unsaved {
			if o.isNews() && !o.journalled.Swap(true) {
				taken, changes = append(taken, o), append(changes, o.Change)
			}
		}
	}
	r.editing.Unlock()
	err := r.record(changes)
	for _, o := range taken {
		o.journalled.Store(err == nil)
	}
	return err
}

func (r *roster) record(changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	if err := r.journal(changes); err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	return nil
}
