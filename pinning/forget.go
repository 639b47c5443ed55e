package pinning

import (
	"context"
	"errors"
	"slices"
	"time"
)

// actionForget is the change by which an operator removes a pin.
const actionForget = "forget"

// ErrLocked says that a pin cannot be forgotten, since the lock file would approve it again.
var ErrLocked = errors.New("the lock file has this pin; delete its entry there first")

// Forget removes a pin, with its approvals and rejections. Its name is pending if it is listed again.
//
// The store keeps the name and its history, which take no place under limits.pinsPerServer. That tells
// other replicas that nothing was lost, and keeps the name from any baseline.
func (r *Registry) Forget(ctx context.Context, key Key, by Decision) error {
	_, err := r.decideOne(ctx, key, by.Seen, func(d *delta) error {
		if d.settings.Lock.all()[key] != nil {
			return ErrLocked
		}
		d.decide(Change{Key: key, Action: actionForget, Decision: by}, func(pin, _ *Pin, by Decision) {
			*pin = Pin{Key: pin.Key, Forgotten: by.At, History: pin.History}
		})
		return nil
	})
	return err
}

// isForgotten reports whether the pin is only what [Registry.Forget] leaves.
func (p *Pin) isForgotten() bool { return p.wasForgotten() && p.Served == "" }

// wasForgotten reports whether the name was ever forgotten.
func (p *Pin) wasForgotten() bool { return p != nil && !p.Forgotten.IsZero() }

// forgetUpTo repeats a forgetting that the store has lost. What came after it stays.
func (p *Pin) forgetUpTo(at time.Time) {
	p.Forgotten = at
	p.Versions = slices.DeleteFunc(p.Versions, func(v Version) bool { return v.predates(at) })
	if len(p.Versions) == 0 {
		*p = Pin{Key: p.Key, Forgotten: at, History: p.History}
	}
}

// lacksForgetting reports whether the pin shows no sign of having been forgotten at this time.
func (p *Pin) lacksForgetting(at time.Time) bool {
	return !p.wasForgotten() || p.Forgotten.Before(at) && p.last(func(v *Version) bool { return v.predates(at) }) != nil
}

func (v *Version) predates(at time.Time) bool {
	return v.FirstSeen.Before(at) && v.Decision.At.Before(at)
}
