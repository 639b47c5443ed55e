package pinning

import "time"

// Ruling is the decision on one version.
type Ruling string

// The rulings.
const (
	Unreviewed Ruling = "unreviewed"
	Accepted   Ruling = "approved"
	Refused    Ruling = "rejected"
	// byLock is stored for a version that was served while the lock file approved it. No caller sees it.
	byLock Ruling = "lock"
)

// Version is one definition that was served under a pin's name.
type Version struct {
	Digest Digest `json:"digest"`
	Ruling Ruling `json:"ruling"`
	// Definition is the JSON text as served. It is empty if Flag kept it from being held.
	Definition string    `json:"definition,omitempty"`
	Flag       string    `json:"flag,omitempty"`
	FirstSeen  time.Time `json:"firstSeen"`
	Decision   Decision  `json:"decision,omitzero"`
	// Basis is set where pins.accept approved the version. The approval lasts as long as that of Basis.
	Basis Digest `json:"basis,omitempty"`
	// Locked says that the lock file approves the version. It is never stored.
	Locked bool `json:"locked,omitempty"`

	// enforced is set in a view, where an enum varies.
	enforced *Version
}

// Decision says who ruled on a version, when and why.
type Decision struct {
	By     string    `json:"by"`
	At     time.Time `json:"at"`
	Reason string    `json:"reason,omitempty"`
	// Seen, if set, makes a decision on one pin fail with [ErrStandingChanged] unless the pin still has it. It is not kept.
	Seen Standing `json:"-"`
	// Image and Version are the server's release, and Contract is the digest of
	// the tool's contract. Those left empty are filled from the [Settings].
	Image    string `json:"image,omitempty"`
	Version  string `json:"version,omitempty"`
	Contract string `json:"contract,omitempty"`

	// terms spells out Contract, on its way to [Pin.Terms].
	terms string
}

// IsReviewable reports whether the version is held and awaits a ruling. A nil Version is not.
func (v *Version) IsReviewable() bool { return v != nil && v.Ruling == Unreviewed && v.Flag == "" }

// isReviewed reports whether a person, the baseline or the lock file approved the version.
func (v *Version) isReviewed() bool { return v != nil && v.Ruling == Accepted && v.Basis == "" }

// isFirstUse reports whether the baseline approved the version.
func (v *Version) isFirstUse() bool { return v.isReviewed() && v.Decision.By == byBaseline }

// ruling is "" for a nil Version.
func (v *Version) ruling() Ruling {
	if v == nil {
		return ""
	}
	return v.Ruling
}

func (v *Version) unreviewed() Version {
	return Version{Digest: v.Digest, Ruling: Unreviewed, Definition: v.Definition, FirstSeen: v.FirstSeen}
}
