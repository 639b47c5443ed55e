package pinning

import (
	"slices"
	"sync/atomic"
	"time"
)

// An observation is what one entry of a listing says about its pin. It can be
// applied again to the pin as another replica has left it.
type observation struct {
	// Change has no Action where only the digest last served moves between ruled
	// versions, as it does all through a rolling update. That is not worth a write.
	Change
	// version, if set, takes the place of a stored version whose ruling is replaces.
	version  *Version
	replaces Ruling
	// displaces, if set, is the unreviewed version that makes room for version.
	displaces Digest
	// serves is false for all but the last entry of a name that is listed twice.
	serves bool
	// revokes says that a revocation comes back, with the version if there is one.
	revokes bool
	// forgets, if set, is the time of a forgetting that comes back. Such an observation says nothing else.
	forgets    time.Time
	journalled atomic.Bool
}

func (o *observation) isNews() bool { return o.Action != "" }

// apply returns the pin after the observation. It never undoes a ruling that the observation did not see.
func (o *observation) apply(before *Pin) *Pin {
	pin, learnt := before.edited(o.Key), false
	if !o.forgets.IsZero() {
		pin.forgetUpTo(o.forgets)
		pin.remember(&o.Change)
		return pin
	}
	if held := pin.Version(o.Digest); o.version != nil && held.ruling() == o.replaces {
		learnt = true
		if o.version.Ruling == o.replaces {
			*held = *o.version
		} else {
			pin.put(*o.version)
		}
		if pin.Version(o.displaces).ruling() == Unreviewed {
			pin.remove(o.displaces)
		}
		if o.version.isReviewed() {
			pin.approveSetup(&o.version.Decision)
		}
	}
	if o.revokes && (learnt || o.version == nil) {
		learnt, pin.Revoked = true, true
	}
	if o.serves || pin.Served == "" {
		learnt, pin.Served = learnt || pin.Served != o.Digest, o.Digest
	}
	if learnt && o.isNews() {
		pin.remember(&o.Change)
	}
	return pin
}

// after returns unsaved with o at its end, less what o makes redundant, so that a server that alternates cannot grow it.
func (o *observation) after(unsaved []*observation) []*observation {
	return append(slices.DeleteFunc(slices.Clone(unsaved), func(old *observation) bool {
		return o.serves && old.version == nil && !old.revokes && old.forgets.IsZero() && (o.isNews() || !old.isNews())
	}), o)
}
