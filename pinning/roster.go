package pinning

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

// A roster holds the pins of one server. Rosters share no lock, so no server waits for another.
//
// Its locks nest in the order of their fields. Only turn is held across I/O, and calls take only mu.
type roster struct {
	*commons
	server string

	// turn is the right to use the store, and guards marks.
	turn  chan struct{}
	marks map[string]mark
	// down says that the last use of the store failed or took too long.
	down    atomic.Bool
	backlog backlog
	// lacksSpace says that the last listing with news was cramped.
	lacksSpace atomic.Bool

	// editing orders changes to memory. Holding it also permits reading what mu guards.
	editing   sync.Mutex
	usage     usage
	evictions allowance
	// turnedAway holds the last digest of each pin that limits.unreviewedDigests left no place for.
	turnedAway map[Key]Digest

	mu        sync.RWMutex
	settings  *Settings
	slots     map[Key]*slot
	baselines map[scope]baseline
	// dirty holds the pins with news that the store lacks.
	dirty map[Key]bool
	// missing holds the store keys that have vanished from the store.
	missing map[string]bool
	// revision counts the changes to slots.
	revision atomic.Uint64

	spellings  spellings
	attendance attendance
	// cataloged is nil whenever slots has changed.
	cataloged atomic.Pointer[Catalog]
	shelf     shelf
}

func newRoster(c *commons, server string, settings *Settings) *roster {
	r := &roster{
		commons: c, server: server, turn: make(chan struct{}, 1), marks: map[string]mark{}, dirty: map[Key]bool{},
		baselines: map[scope]baseline{}, missing: map[string]bool{}, turnedAway: map[Key]Digest{},
	}
	r.use(settings)
	return r
}

// A slot is one pin in memory. Only settled and variant change once the registry holds it.
type slot struct {
	// saved is what the store holds, facts adds what is unsaved, and view adds the settings. A forgotten pin has no view.
	saved, facts, view *Pin
	unsaved            []*observation
	// settled says that to be served the same digest again changes nothing.
	settled atomic.Bool
	variant atomic.Pointer[variant]
}

var noSlot slot

func newSlot(key Key, saved *Pin, unsaved []*observation, settings *Settings) *slot {
	s := &slot{saved: saved, facts: saved, unsaved: unsaved}
	for _, o := range unsaved {
		s.facts = o.apply(s.facts)
	}
	s.view = settings.view(key, s.facts)
	s.settled.Store(s.facts != nil && s.facts.Version(s.facts.Served).isReviewed() && s.view.Approves(s.facts.Served))
	return s
}

type usage struct{ pins, bytes int }

func (u usage) replacing(old, next *Pin) usage {
	u.pins += next.places() - old.places()
	u.bytes += next.size() - old.size()
	return u
}

func (r *roster) slot(key Key) *slot {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if s := r.slots[key]; s != nil {
		return s
	}
	return &noSlot
}

// pins returns every pin, ordered by key, and the settings that they are seen under.
func (r *roster) pins() ([]*Pin, *Settings) {
	r.mu.RLock()
	pins, settings := make([]*Pin, 0, len(r.slots)), r.settings
	for _, s := range r.slots {
		if s.view != nil {
			pins = append(pins, s.view)
		}
	}
	r.mu.RUnlock()
	slices.SortFunc(pins, func(a, b *Pin) int { return a.compare(b.Key) })
	return pins, settings
}

// place puts a pin in force. The caller holds editing and mu.
func (r *roster) place(key Key, saved *Pin, unsaved []*observation) {
	next, old := newSlot(key, saved, unsaved, r.settings), r.slots[key]
	if old == nil {
		old = &noSlot
	}
	// The pin's own key keeps no listing alive.
	key = cmp.Or(next.view, next.facts).Key
	r.usage = r.usage.replacing(old.facts, next.facts)
	r.slots[key] = next
	r.cataloged.Store(nil)
	r.revision.Add(1)
	delete(r.dirty, key)
	if slices.ContainsFunc(unsaved, (*observation).isNews) {
		r.dirty[key] = true
	}
}

// drop takes an evicted pin out of memory. The caller holds editing and mu.
func (r *roster) drop(key Key) {
	r.usage = r.usage.replacing(r.slots[key].facts, nil)
	delete(r.slots, key)
	r.cataloged.Store(nil)
	r.revision.Add(1)
	delete(r.dirty, key)
	delete(r.turnedAway, key)
	if r.settings.Lock.all()[key] != nil {
		r.slots[key] = newSlot(key, nil, nil, r.settings)
	}
}
