package pinning

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"toolpin/config"
	"toolpin/internal/printable"
)

// Setup is what an approval is for, besides the definition. An empty field binds nothing.
type Setup struct {
	Image string `json:"image,omitempty"`
	// Version is the server's.
	Version string `json:"version,omitempty"`
	// Contract is the digest of the tool's contract, or "none".
	Contract string `json:"contract,omitempty"`
}

// IsZero reports whether the setup binds nothing.
func (s Setup) IsZero() bool { return s == Setup{} }

// Parts yields the name and value of each field that is set. The names are those of the config's keys and the commands' flags.
func (s Setup) Parts(yield func(name, value string) bool) {
	for _, b := range bindings {
		if value := *b.in(&s); value != "" && !yield(b.name, value) {
			return
		}
	}
}

// A binding is one field of a [Setup]. A pin drifts while the config has a value that no approval of it was for.
type binding struct {
	name string
	in   func(*Setup) *string
	// approved returns the values that a pin was approved for, oldest first. It keeps the last few, as many as remembered.
	approved   func(*Pin) *[]string
	remembered int
	same       func(a, b string) bool
	// ofServer says that all of a server's pins share the value. A lock file that gives none then holds for any.
	ofServer bool
	// describe says what has changed for a reviewer. The terms are the contract's, where they are known.
	describe func(before, after, termsBefore, termsAfter string) []Difference
}

var (
	imageBinding = &binding{
		name: "image", in: func(s *Setup) *string { return &s.Image }, approved: func(p *Pin) *[]string { return &p.Images },
		remembered: maxReleases, same: sameImage, ofServer: true, describe: describeImage,
	}
	versionBinding = &binding{
		name: config.ToVersion, in: func(s *Setup) *string { return &s.Version }, approved: func(p *Pin) *[]string { return &p.ServerVersions },
		remembered: maxReleases, same: equal, ofServer: true, describe: describeVersion,
	}
	// A return to an earlier contract may loosen it, so only the last one counts.
	contractBinding = &binding{
		name: config.ToContract, in: func(s *Setup) *string { return &s.Contract }, approved: func(p *Pin) *[]string { return &p.Contracts },
		remembered: 1, same: equal, describe: describeContract,
	}
	bindings = []*binding{imageBinding, versionBinding, contractBinding}
)

// maxReleases is how far back a rollback needs no review.
const maxReleases = 16

func equal(a, b string) bool { return a == b }

// sameImage compares digests, so that a move to a mirror is no new image.
func sameImage(a, b string) bool {
	return a[strings.LastIndexByte(a, '@')+1:] == b[strings.LastIndexByte(b, '@')+1:]
}

func (b *binding) of(s Setup) string { return *b.in(&s) }

// with returns a list of approved values with one more at its end.
func (b *binding) with(approved []string, value string, most int) []string {
	if value == "" {
		return approved
	}
	return appendLast(slices.DeleteFunc(slices.Clone(approved), func(known string) bool { return known == value }), value, most)
}

// isMet reports whether a value leaves the pin nothing to review.
func (b *binding) isMet(p *Pin, value string) bool {
	return value == "" || p.Newest(Accepted) == nil || slices.ContainsFunc(*b.approved(p), func(known string) bool { return b.same(known, value) })
}

// lockHolds reports whether one of a pin's entries in the lock file is for this value.
func (b *binding) lockHolds(locked []Version, value string) bool {
	return slices.ContainsFunc(locked, func(v Version) bool {
		named := b.of(v.Decision.named())
		return named == "" && b.ofServer || b.same(named, value)
	})
}

func (s *Settings) binds(b *binding) bool {
	return b == imageBinding || slices.Contains(s.BoundTo, b.name)
}

// setup returns what an approval of a pin is bound to under the settings. A key with only a server gives what its pins share.
func (s *Settings) setup(key Key) Setup {
	release := s.Releases[key.Server]
	setup := Setup{Image: string(release.Image)}
	if s.binds(versionBinding) {
		setup.Version = release.Version
	}
	if s.binds(contractBinding) && s.Servers[key.Server] != nil {
		setup.Contract = contractOf(key.Kind, s.contract(key))
	}
	return setup
}

// newSetup returns the parts of the settings' setup that neither a pin's approvals nor its entries in the lock file are for.
func (s *Settings) newSetup(pin *Pin) (unmet Setup) {
	if pin.Newest(Accepted) == nil {
		return unmet
	}
	var locked []Version
	if pin.last(func(v *Version) bool { return v.Locked }) != nil {
		locked = s.Lock.all()[pin.Key]
	}
	setup := s.setup(pin.Key)
	for _, b := range bindings {
		if value := b.of(setup); !b.isMet(pin, value) && !b.lockHolds(locked, value) {
			*b.in(&unmet) = value
		}
	}
	return unmet
}

// named returns the setup as the decision spells it.
func (d *Decision) named() Setup { return Setup{d.Image, d.Version, d.Contract} }

// setup returns what a decision on a pin of this kind was made under, whether or not that was bound.
func (d *Decision) setup(kind Kind) Setup {
	return Setup{d.Image, d.Version, contractOf(kind, d.Contract)}
}

// approveSetup adds what an approval was made under. All of it is kept, so that binding a part later needs no review.
func (p *Pin) approveSetup(by *Decision) {
	for _, b := range bindings {
		*b.approved(p) = b.with(*b.approved(p), b.of(by.setup(p.Kind)), b.remembered)
	}
	p.Terms = by.terms
}

func (p *Pin) clearSetups() { p.Images, p.ServerVersions, p.Contracts, p.Terms = nil, nil, nil, "" }

// deriveSetups is for a stored pin that lists only its images. Its approvals say what else they were made under.
func (p *Pin) deriveSetups() {
	images := p.Images
	for _, v := range p.Versions {
		if v.isReviewed() {
			p.approveSetup(&v.Decision)
		}
	}
	p.Images = images
}

// check returns why an approval that names one setup may not fall on the one in force.
func (s Setup) check(inForce Setup, server string) error {
	for _, b := range bindings {
		switch named, running := b.of(s), b.of(inForce); {
		case b.same(running, named):
		case running == "":
			return fmt.Errorf("%w: this approval on server %q is bound to no %s; review it again, and approve without --%[3]s", ErrSetChanged, server, b.name)
		case named == "":
			return fmt.Errorf("%w: this approval on server %q is bound to a %s; review it again, and name that with --%[3]s", ErrSetChanged, server, b.name)
		case b == imageBinding && !strings.Contains(named, "sha256:"):
			return fmt.Errorf("the image %q has no digest; give the one that `toolpin pins diff` shows", named)
		default:
			return fmt.Errorf("%w: the %s on server %q is now %q; review it again", ErrSetChanged, b.name, server, running)
		}
	}
	return nil
}

// setupChanges describes each part of the setup that a pin awaits review for. from is the approved version that the review compares with.
func (s *Settings) setupChanges(pin *Pin, from *Version) (changes []Difference) {
	for _, b := range bindings {
		after := b.of(pin.NewSetup)
		if after == "" {
			continue
		}
		before, terms := b.of(from.Decision.named()), from.Decision.terms
		if approved := *b.approved(pin); len(approved) > 0 {
			before, terms = approved[len(approved)-1], pin.Terms
		}
		changes = append(changes, b.describe(before, after, terms, s.terms(pin.Key))...)
	}
	return changes
}

const newImage = "the server runs a new image"

func describeImage(before, after, _, _ string) []Difference {
	return []Difference{{Path: "image", Sentence: newImage, Class: Other, Before: printable.Line(before), After: printable.Line(after)}}
}

func describeVersion(before, after, _, _ string) []Difference {
	before, after = printable.Line(before), printable.Line(after)
	sentence := fmt.Sprintf("the server's version changed from %s to %s", cmp.Or(before, "none"), after)
	return []Difference{{Path: "version", Sentence: sentence, Class: Other, Before: before, After: after}}
}

// IsImage reports whether the change is of the server's image, and so holds no text from the server.
func (d *Difference) IsImage() bool { return d.Sentence == newImage }
