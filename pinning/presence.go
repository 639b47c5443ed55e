package pinning

import (
	"slices"
	"time"
)

// absenceLimit is how long others' listings must lack what one caller was shown, before it counts as withdrawn from all.
const absenceLimit = 24 * time.Hour

// Presence says whether a server still lists a pin. It informs a review, and gives no trust.
type Presence struct {
	// LastListed is zero if no listing is on record. Another replica's listing may take ten minutes to show.
	LastListed time.Time `json:"lastListed,omitzero"`
	// Gone says that the server's latest complete listing lacks the name. Where the server is known
	// to show the name to some callers only, another caller's listing counts only after a day.
	Gone bool `json:"gone,omitempty"`
	// Replaced holds the versions that are no longer served: the caller who was last shown one has
	// been shown another since, or others have for a day. One that awaits review still keeps the pin from being approved.
	Replaced []Digest `json:"replaced,omitempty"`
}

// IsReplaced reports whether the version with this digest is no longer served.
func (p Presence) IsReplaced(digest Digest) bool { return slices.Contains(p.Replaced, digest) }

// Presence returns what listings say of a pin. It never waits for the store, and may be called while a decision is planned.
func (r *Registry) Presence(key Key) Presence {
	pin := r.Pin(key)
	if pin == nil {
		return Presence{}
	}
	a := &r.roster(key.Server).attendance
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.known[key.Kind].presence(pin)
}

// A showing is when something was listed, and to whom.
type showing struct {
	At     time.Time `json:"at,omitzero"`
	Caller string    `json:"caller,omitempty"`
}

func (s showing) latest(other showing) showing {
	if other.At.After(s.At) {
		return other
	}
	return s
}

// outdates reports whether a listing that lacks what was shown earlier speaks for that showing's caller too.
func (s showing) outdates(earlier showing) bool {
	return s.At.After(earlier.At) && (s.Caller == earlier.Caller || s.At.Sub(earlier.At) > absenceLimit)
}

// A register is what the listings of one server and kind have shown. Registers merge in any order.
type register struct {
	// Complete is the start of the latest listing that was seen to its last page.
	Complete showing                `json:"complete,omitzero"`
	Names    map[string]*listedName `json:"names"`
}

type listedName struct {
	showing
	// PerCaller says that one caller was shown the name after another's listing lacked it.
	PerCaller bool            `json:"perCaller,omitempty"`
	Versions  []listedVersion `json:"versions,omitempty"`
}

type listedVersion struct {
	showing
	Digest Digest `json:"digest"`
	// Replaced says that a listing of the name has outdated this showing.
	Replaced bool `json:"replaced,omitempty"`
}

func newRegister() *register { return &register{Names: map[string]*listedName{}} }

func (g *register) name(name string) *listedName {
	n := g.Names[name]
	if n == nil {
		n = new(listedName)
		g.Names[name] = n
	}
	return n
}

func (n *listedName) version(digest Digest) *listedVersion {
	for i := range n.Versions {
		if n.Versions[i].Digest == digest {
			return &n.Versions[i]
		}
	}
	return nil
}

// show records a version's showing, unless a later one is known.
func (n *listedName) show(v listedVersion) {
	switch known := n.version(v.Digest); {
	case known == nil:
		n.Versions = append(n.Versions, v)
	case v.At.After(known.At):
		*known = v
	case v.At.Equal(known.At):
		known.Replaced = known.Replaced || v.Replaced
	}
}

// replace marks the versions that a showing of the name outdates.
func (n *listedName) replace(by showing) {
	for i := range n.Versions {
		v := &n.Versions[i]
		v.Replaced = v.Replaced || by.outdates(v.showing)
	}
}

// note records a page's entries.
func (g *register) note(sightings []Sighting, shown showing) {
	for i := range sightings {
		s := &sightings[i]
		if s.Pin == nil {
			continue
		}
		n := g.name(s.Pin.Name)
		returns := !n.At.IsZero() && g.Complete.At.After(n.At)
		n.PerCaller = n.PerCaller || returns && g.Complete.Caller != shown.Caller
		n.showing = n.latest(shown)
		if s.Pin.Version(s.Digest) != nil {
			n.show(listedVersion{showing: shown, Digest: s.Digest})
		}
		n.replace(shown)
	}
}

func (g *register) merge(other *register) {
	g.Complete = g.Complete.latest(other.Complete)
	for name, theirs := range other.Names {
		if theirs == nil {
			continue
		}
		n := g.name(name)
		own := n.showing
		n.showing, n.PerCaller = n.latest(theirs.showing), n.PerCaller || theirs.PerCaller
		for _, v := range theirs.Versions {
			n.show(v)
		}
		n.replace(own)
		n.replace(theirs.showing)
	}
}

// presence takes a nil register for an empty one. Where no listing is on record, a version's first sighting stands in.
func (g *register) presence(pin *Pin) (p Presence) {
	if g == nil {
		return p
	}
	var n listedName
	if known := g.Names[pin.Name]; known != nil {
		n = *known
	}
	p.LastListed = n.At
	for _, v := range pin.Versions {
		if n.At.IsZero() {
			p.LastListed = later(p.LastListed, v.FirstSeen)
		}
		listed := n.version(v.Digest)
		longUnseen := listed == nil && !v.FirstSeen.IsZero() && n.At.Sub(v.FirstSeen) > absenceLimit
		if longUnseen || listed != nil && listed.Replaced {
			p.Replaced = append(p.Replaced, v.Digest)
		}
	}
	p.Gone = g.Complete.At.After(p.LastListed) && (!n.PerCaller || g.Complete.outdates(n.showing))
	return p
}
