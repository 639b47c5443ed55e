// Package pinning binds approval to the exact definition that was reviewed.
//
// A [Pin] holds what a server was seen to serve under one name, and what
// operators decided about it. Its [State] is derived from those facts and never
// stored, and the lock file is laid over them. The [Registry] keeps every pin in
// memory for calls to read. A change that gives trust is durable before it takes
// effect; drift takes effect at once.
package pinning

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"toolpin/internal/vary"
)

// Kind is what a definition defines.
type Kind string

// The kinds. A server has one pin of the kind Instructions, which is also its name.
const (
	Tool         Kind = "tool"
	Prompt       Kind = "prompt"
	Instructions Kind = "instructions"
	// A Skill and an App are named by their URIs.
	Skill Kind = "skill"
	App   Kind = "app"
)

// Key names a pin.
type Key struct {
	Server string `json:"server"`
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
}

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Server, other.Server), cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Name, other.Name))
}

// State says whether a pin's definition may be shown and used.
type State string

// The states. Unlisted is that of a name with no pin.
const (
	Unlisted State = ""
	Approved State = "approved"
	Pending  State = "pending"
	Drifted  State = "drifted"
	Rejected State = "rejected"
)

// Pin is immutable once the registry holds it. A nil Pin is [Unlisted].
type Pin struct {
	Key
	// Versions is ordered by when each got its ruling, oldest first.
	Versions []Version `json:"versions"`
	// Served is the digest last served. It is missing from Versions if too many await review.
	Served  Digest `json:"served"`
	Revoked bool   `json:"revoked,omitempty"`
	// Images, ServerVersions and Contracts list the last values of each part of a [Setup] that the pin was approved for.
	Images         []string `json:"images,omitempty"`
	ServerVersions []string `json:"serverVersions,omitempty"`
	Contracts      []string `json:"contracts,omitempty"`
	// Terms is the last of those contracts as JSON, for a review to compare with. It is empty if there are none, or they are not known.
	Terms string `json:"terms,omitempty"`
	// NewSetup holds the parts of the config's setup for which the pin has no approval. It is never stored.
	NewSetup Setup `json:"-"`
	// Forgotten is when an operator last forgot the pin. No baseline approves it after that.
	Forgotten time.Time `json:"forgotten,omitzero"`
	// History holds the last changes, oldest first.
	History []Event `json:"history,omitempty"`

	// varies is set in a view, for a tool whose text changes by design.
	varies vary.Rules
}

// State derives the pin's state.
func (p *Pin) State() State {
	if p == nil {
		return Unlisted
	}
	served := p.Version(p.Served)
	awaitsReview := served == nil || p.Newest(Unreviewed) != nil || !p.NewSetup.IsZero() && served.Ruling == Accepted
	switch {
	case p.Revoked:
		return Rejected
	case awaitsReview && p.Newest(Accepted) != nil:
		return Drifted
	case awaitsReview:
		return Pending
	case served.Ruling == Accepted:
		return Approved
	default:
		return Rejected
	}
}

// Version returns the version with this digest, or nil.
func (p *Pin) Version(digest Digest) *Version {
	return p.last(func(v *Version) bool { return v.Digest == digest })
}

// Newest returns the last version to get this ruling, or nil.
func (p *Pin) Newest(ruling Ruling) *Version {
	return p.last(func(v *Version) bool { return v.Ruling == ruling })
}

func (p *Pin) last(match func(*Version) bool) *Version {
	if p != nil {
		for i := len(p.Versions) - 1; i >= 0; i-- {
			if match(&p.Versions[i]) {
				return &p.Versions[i]
			}
		}
	}
	return nil
}

// Approves reports whether the version with this digest is approved.
func (p *Pin) Approves(digest Digest) bool {
	v := p.Version(digest)
	return v != nil && v.Ruling == Accepted
}

// Digests returns the digests with this ruling, oldest first.
func (p *Pin) Digests(ruling Ruling) []Digest {
	digests := []Digest{}
	if p == nil {
		return digests
	}
	for _, v := range p.Versions {
		if v.Ruling == ruling {
			digests = append(digests, v.Digest)
		}
	}
	return digests
}

// Observed returns the digest for a reviewer to look at: the one last served,
// unless that has a ruling while another awaits one.
func (p *Pin) Observed() Digest {
	if served, open := p.Version(p.Served), p.Newest(Unreviewed); open != nil && (served == nil || served.Ruling != Unreviewed) {
		return open.Digest
	}
	return p.Served
}

// Flag names the limit or fault that keeps the definition last served from being reviewed, if any.
func (p *Pin) Flag() string {
	if served := p.Version(p.Served); served != nil {
		return served.Flag
	}
	return flagUnreviewed
}

// Obstacle says why first-use trust did not approve a definition that awaits review, if it otherwise would have.
func (p *Pin) Obstacle() string {
	if v := p.last(func(v *Version) bool { return v.Ruling == Unreviewed && v.Decision.Reason != "" }); v != nil {
		return v.Decision.Reason
	}
	return ""
}

// Locked reports whether the approval in use comes from the lock file, and so needs no store.
func (p *Pin) Locked() bool {
	if p == nil {
		return false
	}
	if served := p.Version(p.Served); served != nil && served.Ruling == Accepted {
		return served.Locked || served.Basis != "" && p.Version(served.Basis).Locked
	}
	return p.last(func(v *Version) bool { return v.Locked }) != nil
}

// edited returns a copy of the pin, or a new pin with this key, that may be changed.
func (p *Pin) edited(key Key) *Pin {
	if p == nil {
		key.Name = strings.Clone(key.Name)
		return &Pin{Key: key}
	}
	next := *p
	next.Versions = slices.Clone(p.Versions)
	return &next
}

// put adds a version, or moves it to the end in its new form.
func (p *Pin) put(v Version) {
	p.remove(v.Digest)
	p.Versions = append(p.Versions, v)
}

func (p *Pin) remove(digest Digest) {
	p.Versions = slices.DeleteFunc(p.Versions, func(v Version) bool { return v.Digest == digest })
}

func (p *Pin) size() (bytes int) {
	if p != nil {
		for _, v := range p.Versions {
			bytes += len(v.Definition)
		}
	}
	return bytes
}
