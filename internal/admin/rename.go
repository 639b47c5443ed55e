package admin

import (
	"cmp"
	"maps"
	"slices"

	"toolpin/config"
	"toolpin/internal/policy"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
)

const (
	// A new definition is taken for a gone one from this likeness, and for a copy of one that is still listed from the higher.
	renameLikeness, copyLikeness = 0.5, 0.85
	// maxPairs bounds the comparisons in one review, and maxProfileBytes how much of a text each reads.
	maxPairs        = 100_000
	maxProfileBytes = 1 << 10
)

// Origin is the tool or prompt that a new one most likely was.
type Origin struct {
	Name   string         `json:"name"`
	Digest pinning.Digest `json:"digest"`
	// Listed says that the server still lists it, so that the new one is a copy and no rename.
	Listed bool `json:"listed,omitempty"`
	// Settings holds all that name it, and not the new one. Frees holds those of them that restrict it.
	Settings []policy.Mention `json:"settings,omitempty"`
	Frees    []policy.Mention `json:"frees,omitempty"`
}

// A profile is what a definition is recognised by.
type profile struct {
	pinning.Key
	version                *pinning.Version
	description, arguments map[string]bool
	listed                 bool
	// restricted says that some setting restricts this name.
	restricted bool
}

func profileOf(key pinning.Key, v *pinning.Version) *profile {
	p, definition := &profile{Key: key, version: v, description: map[string]bool{}, arguments: map[string]bool{}}, v.Parse()
	addWords(p.description, definition.Get("description").Text())
	var arguments string
	add := func(name string, argument strictjson.Value) {
		if len(arguments) < maxProfileBytes {
			arguments += " " + name + " " + argument.Get("description").Text()
		}
	}
	for name, argument := range definition.Get("inputSchema").Get("properties").Members() {
		add(name, argument)
	}
	for argument := range definition.Get("arguments").Elements() {
		add(argument.Get("name").Text(), argument)
	}
	addWords(p.arguments, arguments)
	return p
}

var fillers = []string{"a", "an", "and", "for", "in", "of", "the", "to"}

func addWords(set map[string]bool, text string) {
	for _, word := range config.Words(text[:min(len(text), maxProfileBytes)]) {
		if !slices.Contains(fillers, word) {
			set[word] = true
		}
	}
}

// likeness runs from 0 to 1. The description counts double, and what neither has does not count.
func (p *profile) likeness(other *profile) float64 {
	sum, weights := config.Glob(p.Name).Likeness(other.Name), 1.0
	if sum == 1 {
		return 1
	}
	weigh := func(weight float64, a, b map[string]bool) {
		if len(a)+len(b) == 0 {
			return
		}
		var shared int
		for word := range a {
			if b[word] {
				shared++
			}
		}
		sum, weights = sum+weight*float64(2*shared)/float64(len(a)+len(b)), weights+weight
	}
	weigh(2, p.description, other.description)
	weigh(1, p.arguments, other.arguments)
	return sum / weights
}

// saysTheSame reports whether two definitions describe themselves and their arguments in the same words.
func (p *profile) saysTheSame(other *profile) bool {
	return len(p.description) > 0 && maps.Equal(p.description, other.description) && maps.Equal(p.arguments, other.arguments)
}

// A lineage finds the origins of one server's new names.
type lineage struct {
	*request
	server   string
	mentions []policy.Mention
}

func lineageOf(r *request, server string) lineage {
	return lineage{r, server, slices.DeleteFunc(r.Mentions(), func(m policy.Mention) bool { return !m.Servers.Match(server) })}
}

// origins returns the origin of each new name that has one. Several can have the same, since a tool can be split.
func (l lineage) origins() map[pinning.Key]*Origin {
	fresh, old := l.profiles()
	// Past the bound, those that a setting restricts are the ones to keep.
	slices.SortStableFunc(old, func(a, b *profile) int { return trueFirst(a.restricted, b.restricted) })
	old = old[:min(len(old), maxPairs/max(len(fresh), 1))]
	origins := map[pinning.Key]*Origin{}
	for _, p := range fresh {
		var best *profile
		var bestLikeness float64
		var frees []policy.Mention
		for _, o := range old {
			if o.Kind != p.Kind || o.Name == p.Name {
				continue
			}
			likeness := o.likeness(p)
			if likeness < renameLikeness || o.listed && likeness < copyLikeness && !o.saysTheSame(p) {
				continue
			}
			// Whichever of several it was, the reviewer hears of the restrictions of each.
			lost := slices.DeleteFunc(l.lost(o.Key, p.Key), func(m policy.Mention) bool { return !m.Restricts() })
			frees = append(frees, lost...)
			if likeness > bestLikeness && (!o.listed || len(lost) > 0) {
				best, bestLikeness = o, likeness
			}
		}
		if best != nil {
			frees = slices.CompactFunc(frees, func(a, b policy.Mention) bool { return a.String() == b.String() })
			origins[p.Key] = &Origin{Name: best.Name, Digest: best.version.Digest, Listed: best.listed, Settings: l.lost(best.Key, p.Key), Frees: frees}
		}
	}
	return origins
}

// profiles returns the listed names that have never been approved, and those that they could have been: the gone and the restricted.
func (l lineage) profiles() (fresh, old []*profile) {
	var pending []*pinning.Pin
	for _, pin := range l.Pins.Pins() {
		if pin.Server != l.server || pin.Kind != pinning.Tool && pin.Kind != pinning.Prompt {
			continue
		}
		v := cmp.Or(pin.Newest(pinning.Accepted), pin.Version(pin.Served))
		if v == nil || v.Flag != "" {
			continue
		}
		listed := !l.Pins.Presence(pin.Key).Gone
		restricted := slices.ContainsFunc(l.mentions, func(m policy.Mention) bool { return m.Restricts() && l.names(m, pin.Key) })
		switch {
		case listed && pin.State() == pinning.Pending:
			pending = append(pending, pin)
		case !listed || restricted:
			p := profileOf(pin.Key, v)
			p.listed, p.restricted, old = listed, restricted, append(old, p)
		}
	}
	if old == nil {
		return nil, nil
	}
	for _, pin := range pending {
		fresh = append(fresh, profileOf(pin.Key, pin.Version(pin.Served)))
	}
	return fresh, old
}

func (l lineage) names(m policy.Mention, key pinning.Key) bool {
	return m.Covers(l.server, policy.Target{Kind: policy.TargetKind(key.Kind), Name: key.Name})
}

// lost returns the settings that name the old name and not the new. One that was written for the new name takes the place of those of its sort.
func (l lineage) lost(old, next pinning.Key) (lost []policy.Mention) {
	for _, m := range l.mentions {
		carriesOn := func(other policy.Mention) bool {
			return other.Setting == m.Setting && l.names(other, next) && (other.SharesRule(m) || !other.Name.IsWild())
		}
		if l.names(m, old) && !l.names(m, next) && !slices.ContainsFunc(l.mentions, carriesOn) {
			lost = append(lost, m)
		}
	}
	return lost
}

func trueFirst(a, b bool) int {
	place := map[bool]int{false: 1}
	return place[a] - place[b]
}
