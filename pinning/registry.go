package pinning

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"toolpin/internal/store"
)

// Registry holds every pin. It is safe for concurrent use, and several can share a store.
type Registry struct {
	commons
	// rosters holds a *roster by server.
	rosters sync.Map
	// switching is held while the rosters go over to other settings. Either it or joining permits reading settings.
	switching sync.RWMutex
	// joining orders a new roster against a change of settings.
	joining  sync.Mutex
	settings *Settings
}

// commons is what all rosters share.
type commons struct {
	store   store.Store
	journal Journal
	// lost counts the store keys that have vanished from the store.
	lost atomic.Int64
}

// Open loads the registry from a store.
func Open(ctx context.Context, st store.Store, journal Journal) (*Registry, error) {
	r := &Registry{commons: commons{store: st, journal: journal}, settings: &Settings{}}
	if err := r.Reload(ctx, nil); err != nil {
		return nil, err
	}
	return r, nil
}

// roster returns a server's roster, and makes it if there is none.
func (r *Registry) roster(server string) *roster {
	if known, ok := r.rosters.Load(server); ok {
		return known.(*roster)
	}
	r.joining.Lock()
	defer r.joining.Unlock()
	known, _ := r.rosters.LoadOrStore(server, newRoster(&r.commons, server, r.settings))
	return known.(*roster)
}

// all returns every roster, ordered by server.
func (r *Registry) all() (rosters []*roster) {
	for _, known := range r.rosters.Range {
		rosters = append(rosters, known.(*roster))
	}
	slices.SortFunc(rosters, func(a, b *roster) int { return cmp.Compare(a.server, b.server) })
	return rosters
}

// together works on rosters side by side, so that one that is busy holds up no other.
func together(rosters []*roster, work func(*roster) error) error {
	var group sync.WaitGroup
	failures := make([]error, len(rosters))
	for i, r := range rosters {
		group.Go(func() { failures[i] = surviving(func() error { return work(r) }) })
	}
	group.Wait()
	// An outage fails them all alike.
	return errors.Join(slices.CompactFunc(slices.DeleteFunc(failures, isNil), func(a, b error) bool { return a.Error() == b.Error() })...)
}

func isNil(err error) bool { return err == nil }

// surviving turns a panic into an error, for work on a goroutine of its own.
func surviving(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	return work()
}

// Pin returns the pin with this key, or nil. It never waits for the store.
func (r *Registry) Pin(key Key) *Pin { return r.slot(key).view }

// Find is [Registry.Pin] with an error that wraps [ErrNoPin] in place of nil.
func (r *Registry) Find(key Key) (*Pin, error) {
	if pin := r.Pin(key); pin != nil {
		return pin, nil
	}
	err := fmt.Errorf("%w: server %q has listed no %s named %q", ErrNoPin, key.Server, key.Kind, key.Name)
	for _, kind := range kinds {
		if r.Pin(Key{key.Server, kind, key.Name}) != nil {
			return nil, fmt.Errorf("%w\nhint: add --kind %s", err, kind)
		}
	}
	if known, ok := r.rosters.Load(key.Server); ok {
		if cause := known.(*roster).crowding(); cause != "" {
			err = fmt.Errorf("%w: server %q has none for the %s %q, and any new name that it lists is hidden, since %s", ErrNoPin, key.Server, key.Kind, key.Name, cause)
		}
	}
	return nil, err
}

// crowding says why a new name may get no pin, if there is a reason.
func (r *roster) crowding() string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	switch most := r.settings.PinsPerServer; {
	case r.lacksSpace.Load():
		return flagSpace + "\nhint: add space, and list the server again"
	case most > 0 && r.usage.pins >= most:
		return fmt.Sprintf("it is at its %d pins (%s)\nhint: raise the limit, or reject pending pins, and list the server again", most, flagPins)
	default:
		return ""
	}
}

func (r *Registry) slot(key Key) *slot {
	if known, ok := r.rosters.Load(key.Server); ok {
		return known.(*roster).slot(key)
	}
	return &noSlot
}

// Pins returns every pin, ordered by key.
func (r *Registry) Pins() []*Pin { return r.pinsOf() }

// pinsOf returns the pins of these servers, or of all.
func (r *Registry) pinsOf(servers ...string) (pins []*Pin) {
	for _, roster := range r.all() {
		if len(servers) == 0 || slices.Contains(servers, roster.server) {
			own, _ := roster.pins()
			pins = append(pins, own...)
		}
	}
	return pins
}

// Missing counts the entries that the store once held and has lost. While there
// are any, no baseline approves anything.
func (r *Registry) Missing() int { return int(r.lost.Load()) }
