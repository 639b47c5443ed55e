package guard

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"toolpin/config"
	"toolpin/internal/decision"
	"toolpin/internal/store"
	"toolpin/pinning"
)

// lookInterval is how often a server with watchers is looked at. All changes between two looks count as one.
const lookInterval = 200 * time.Millisecond

// A showcase works out what one server's lists can show, once for all callers, and tells its watchers when that changes.
type showcase struct {
	guard  *Guard
	server string

	building sync.Mutex
	catalog  *catalog

	mu       sync.Mutex
	watchers map[*func()]bool
	// looking says that a look is to come, and announced is the edition that the watchers know of.
	looking   bool
	announced int
}

// A catalog is what a server's lists can show, before the rules on callers.
type catalog struct {
	sources
	// edition moves whenever some caller's view may have.
	edition int
	shelves map[pinning.Kind]*shelf
}

// sources identifies what a catalog is made from.
type sources struct {
	snapshot *Snapshot
	pins     uint64
	blocks   context.Context //nolint:containedctx // It only identifies a set of blocks.
}

// showcase returns nil for a server that is not registered.
func (g *Guard) showcase(v *Visit) *showcase {
	if v.servers[v.name] == nil {
		return nil
	}
	known, ok := g.showcases.Load(v.name)
	if !ok {
		known, _ = g.showcases.LoadOrStore(v.name, &showcase{guard: g, server: v.name, watchers: map[*func()]bool{}})
	}
	return known.(*showcase)
}

// WatchViews has changed called, on another goroutine, whenever a view of the visit's server may have changed. changed must not block.
func WatchViews(v *Visit, changed func()) (stop func()) {
	s := v.guard.showcase(v)
	if s == nil {
		return func() {}
	}
	edition := s.current().edition
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[&changed] = true
	if !s.looking {
		s.looking, s.announced = true, edition
		time.AfterFunc(lookInterval, s.look)
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, &changed)
	}
}

func (s *showcase) look() {
	edition := s.current().edition
	s.mu.Lock()
	defer s.mu.Unlock()
	if edition != s.announced {
		s.announced = edition
		for changed := range s.watchers {
			(*changed)()
		}
	}
	if s.looking = len(s.watchers) > 0; s.looking {
		time.AfterFunc(lookInterval, s.look)
	}
}

// current returns the catalog in force, or nil for a nil showcase.
func (s *showcase) current() *catalog {
	if s == nil {
		return nil
	}
	s.building.Lock()
	defer s.building.Unlock()
	parts, last := &s.guard.parts, s.catalog
	from := sources{snapshot: s.guard.Snapshot(), pins: parts.Pins.Revision(s.server)}
	if parts.Blocks != nil {
		from.blocks = parts.Blocks.Unchanged()
	}
	if last != nil && last.sources == from {
		return last
	}
	next := &catalog{sources: from, shelves: s.stock(from.snapshot)}
	if last != nil {
		next.edition = last.edition
		if !next.showsTheSameAs(last) {
			next.edition++
		}
	}
	s.catalog = next
	return next
}

func (c *catalog) showsTheSameAs(other *catalog) bool {
	return c.snapshot == other.snapshot && maps.EqualFunc(c.shelves, other.shelves, func(a, b *shelf) bool { return slices.Equal(a.exhibits, b.exhibits) })
}

func (s *showcase) stock(snapshot *Snapshot) (shelves map[pinning.Kind]*shelf) {
	shelves = map[pinning.Kind]*shelf{}
	v := &Visit{Snapshot: snapshot, guard: s.guard, name: s.server, server: snapshot.servers[s.server]}
	if v.server == nil {
		return shelves
	}
	v.mode = mode(v.server.Mode)
	// A look has a goroutine of its own, where a panic would end the process.
	defer v.DenyPanic(new(*decision.Denial))
	for _, pin := range s.guard.parts.Pins.ServerPins(s.server) {
		if !HasViews(pin.Kind) {
			continue
		}
		if shelves[pin.Kind] == nil {
			shelves[pin.Kind] = new(shelf)
		}
		if forms := formsOf(v, pin); len(forms) > 0 {
			slices.Sort(forms)
			shelves[pin.Kind].exhibits = append(shelves[pin.Kind].exhibits, exhibit{pin.Name, store.Hash(append(forms, pin.Name)...)})
		}
	}
	return shelves
}

// formsOf identifies each definition that a list can show under a pin's name. Which of them was served last is
// left out: with variants, or in a rolling update, each list would otherwise send other clients to list again.
func formsOf(v *Visit, pin *pinning.Pin) (forms []string) {
	blocked := pin.Kind == pinning.Tool && v.Blocked(pin.Name) != nil
	if !v.Observes() && (blocked || v.server.checkPin(pin.Kind, pin) != nil) {
		return nil
	}
	showsDrift := v.server.posture(pin) == config.WarnDrift
	for i := range pin.Versions {
		version := &pin.Versions[i]
		trusted := version.Ruling == pinning.Accepted || showsDrift && version.IsReviewable()
		switch {
		case v.Observes() && (trusted || version.Digest == pin.Served):
			forms = append(forms, string(version.Digest))
		case trusted && v.guard.definitions.faultOf(pin, version, v.server.schema) == "":
			forms = append(forms, adaptedForm(v, pin, version))
		}
	}
	return forms
}

// adaptedForm is the digest of a definition as callers are shown it.
func adaptedForm(v *Visit, pin *pinning.Pin, version *pinning.Version) string {
	if !v.server.hasContracts && v.server.pii == nil {
		return string(version.Digest)
	}
	f, definition := filter{visit: v, page: &Page{Kind: pin.Kind}}, version.Parse()
	text := f.adapt(&pinning.Sighting{Entry: definition, Name: pin.Name, Digest: version.Digest, Pin: pin}, definition)
	if text == definition.Raw() {
		return string(version.Digest)
	}
	return string(pinning.DigestOf(pin.Kind, (&pinning.Version{Definition: text}).Parse()))
}
