package pinning

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
)

// Approvals is the result of [Registry.ApproveFrom].
type Approvals struct {
	Approved []ReviewItem `json:"approved"`
	// Unchanged counts the definitions that were approved already.
	Unchanged int `json:"unchanged"`
	// Refused lists what an operator has rejected or revoked. That stands until it is approved by name.
	Refused []ReviewItem `json:"refused"`
}

// ApproveFrom approves a lock's definitions, each server's in one step, for the lock's image, and for
// the one that runs if that has been approved. Earlier approvals stay, so the release causes no denial.
func (r *Registry) ApproveFrom(ctx context.Context, lock *Lock, by Decision) (Approvals, error) {
	r.joining.Lock()
	registered := r.settings.Releases
	r.joining.Unlock()
	var rosters []*roster
	results := map[string]*Approvals{}
	for _, server := range lock.Servers() {
		if _, known := registered[server]; !known && registered != nil {
			return Approvals{}, fmt.Errorf("%w: the lock file names the server %q, which is not registered", ErrNoPin, server)
		}
		rosters, results[server] = append(rosters, r.roster(server)), new(Approvals)
	}
	keys := lock.keys()
	err := together(rosters, func(r *roster) error {
		err := r.decideOn(ctx, func(d *delta) error {
			*results[r.server] = d.approveLock(lock, keys, by)
			return nil
		})
		if err != nil {
			return fmt.Errorf("server %q: %w", r.server, err)
		}
		return nil
	})
	if err != nil {
		return Approvals{}, err
	}
	all := Approvals{Approved: []ReviewItem{}, Refused: []ReviewItem{}}
	for _, server := range lock.Servers() {
		own := results[server]
		all = Approvals{append(all.Approved, own.Approved...), all.Unchanged + own.Unchanged, append(all.Refused, own.Refused...)}
	}
	return all, nil
}

func (d *delta) approveLock(lock *Lock, keys []Key, by Decision) (result Approvals) {
	vouched := d.vouchedImage()
	for _, key := range keys {
		if key.Server != d.server {
			continue
		}
		for _, v := range lock.pins[key] {
			d.approveAhead(key, v, vouched, by, &result)
		}
	}
	return result
}

// vouchedImage returns the server's image if any approval is for it, and otherwise "".
func (d *delta) vouchedImage() string {
	running := d.settings.image(d.server)
	for _, s := range d.slots {
		if s.view.Newest(Accepted) != nil && s.view.NewImage == "" {
			return running
		}
	}
	return ""
}

func (d *delta) approveAhead(key Key, v Version, vouched string, by Decision, result *Approvals) {
	facts, item, running := d.facts(key), ReviewItem{Key: key, Digest: v.Digest}, d.settings.image(key.Server)
	held := facts.Version(v.Digest)
	// A file that names no image says nothing for one that awaits review.
	view := d.view(key)
	unnamed := v.Decision.Image == "" && (vouched != running || view != nil && view.NewImage != "")
	by.Image, by.Version = cmp.Or(v.Decision.Image, by.Image, running), cmp.Or(v.Decision.Version, by.Version)
	switch {
	case facts != nil && facts.Revoked || held.ruling() == Refused:
		result.Refused = append(result.Refused, item)
		return
	case held.isReviewed() && !d.settings.disowns(key, held) && (unnamed || facts.isFor(by.Image)):
		result.Unchanged++
		return
	case held != nil:
		v.FirstSeen, v.Definition = held.FirstSeen, cmp.Or(held.Definition, v.Definition)
	}
	result.Approved = append(result.Approved, item)
	d.decide(Change{Key: key, Action: "approve", Digest: v.Digest, Decision: by}, func(pin, view *Pin, by Decision) {
		// The new build may answer before the config names it. A running image that awaits review still does.
		if view == nil || view.NewImage == "" {
			pin.approveImage(vouched)
		}
		images := pin.Images
		pin.Served = cmp.Or(pin.Served, v.Digest)
		pin.rule(&v, Accepted, by)
		if unnamed {
			pin.Images = images
		}
	})
}

// Servers returns the names of the lock's servers, in order.
func (l *Lock) Servers() []string {
	if l == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(l.servers))
}

// Definitions returns what the lock approves on one server.
func (l *Lock) Definitions(server string) Definitions {
	definitions := Definitions{}
	for _, key := range l.keys() {
		for _, v := range l.pins[key] {
			if key.Server == server {
				definitions[key.Kind] = append(definitions[key.Kind], v.Parse())
			}
		}
	}
	return definitions
}
