package pinning

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"toolpin/internal/store"
)

// ErrStandingChanged says that a pin is no longer as the person who decides on it saw it.
var ErrStandingChanged = errors.New("this has changed since you opened it")

// Standing names all that a review shows of a pin beside the definitions' text: which there are, how each was ruled on, and which is served.
type Standing string

// Standing returns the pin's.
func (p *Pin) Standing() Standing {
	if p == nil {
		return "none"
	}
	parts := []string{string(p.State()), string(p.Served)}
	for _, v := range p.Versions {
		parts = append(parts, string(v.Digest), string(v.Ruling))
	}
	return Standing(store.Hash(parts...))
}

// check takes any pin where nothing was seen.
func (s Standing) check(p *Pin) error {
	if s == "" || s == p.Standing() {
		return nil
	}
	if p == nil || len(p.History) == 0 || p.History[len(p.History)-1].By == "" {
		return fmt.Errorf("%w: the server has listed another definition; review it again", ErrStandingChanged)
	}
	last := p.History[len(p.History)-1]
	return fmt.Errorf("%w: the last decision on it is %q by %s, and it is %s; review it again", ErrStandingChanged, last.Action, last.By, p.State())
}

// Judgement is how one of a pin's versions stands.
type Judgement struct {
	Digest Digest `json:"digest"`
	Ruling Ruling `json:"ruling"`
	// Revoked says that the version is rejected because its approval was withdrawn.
	Revoked bool `json:"revoked,omitempty"`
	// Served says that the server listed it last.
	Served bool      `json:"served,omitempty"`
	By     string    `json:"by,omitempty"`
	At     time.Time `json:"at,omitzero"`
	Reason string    `json:"reason,omitempty"`
}

// Outline returns a [Diff] to one of a pin's versions, without the comparison.
func Outline(p *Pin, to Digest) Diff {
	return Diff{Key: p.Key, State: p.State(), To: to, Standing: p.Standing(), Versions: judgementsOf(p)}
}

func judgementsOf(p *Pin) []Judgement {
	all := make([]Judgement, len(p.Versions))
	for i := range p.Versions {
		v := &p.Versions[i]
		all[i] = Judgement{v.Digest, v.Ruling, v.wasRevoked(p.History), v.Digest == p.Served, v.Decision.By, v.Decision.At, v.Decision.Reason}
	}
	return all
}

func (v *Version) wasRevoked(history []Event) bool {
	return v.Ruling == Refused && slices.ContainsFunc(history, func(e Event) bool { return e.Action == "revoke" && e.At.Equal(v.Decision.At) })
}
