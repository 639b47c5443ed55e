package pinning

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"toolpin/config"
	"toolpin/internal/codec"
)

// ErrSetChanged says that what awaits review is not what the reviewer saw.
var ErrSetChanged = errors.New("what awaits review has changed")

// ReviewSet is everything that awaits review on one server.
type ReviewSet struct {
	Server string `json:"server"`
	// Digest covers every item, and the setup of each.
	Digest Digest `json:"digest"`
	// Setup is what an approval would be for, but for each tool's own contract.
	Setup
	Items []ReviewItem `json:"items"`
}

// ReviewItem is one version that awaits review.
type ReviewItem struct {
	Key
	Digest Digest `json:"digest"`
	// Flag is set if the definition is not held. Such a version can only be rejected.
	Flag string `json:"flag,omitempty"`
	// Unserved says that the server has replaced the definition, or has stopped listing its name.
	Unserved bool `json:"noLongerServed,omitempty"`
}

// Review returns what awaits review on a server. Revoked pins are no part of it.
func (r *Registry) Review(server string) ReviewSet {
	pins, settings := r.roster(server).pins()
	set := ReviewSet{Server: server, Setup: settings.setup(Key{Server: server}), Items: []ReviewItem{}}
	for _, pin := range pins {
		for _, v := range pin.Versions {
			if !pin.Revoked && (v.Ruling == Unreviewed || pin.awaitsSetup(&v)) {
				set.Items = append(set.Items, ReviewItem{pin.Key, v.Digest, v.Flag, r.IsUnserved(pin, v.Digest)})
			}
		}
	}
	covered := []any{server, set.Image, set.Items}
	if len(settings.BoundTo) > 0 {
		for _, item := range set.Items {
			covered = append(covered, settings.setup(item.Key))
		}
	}
	sum := sha256.Sum256(codec.MustMarshal(covered))
	set.Digest = Digest("tps1:" + hex.EncodeToString(sum[:]))
	return set
}

// IsUnserved reports whether the server has replaced a version, or has stopped listing its name.
func (r *Registry) IsUnserved(pin *Pin, digest Digest) bool {
	presence := r.Presence(pin.Key)
	return presence.Gone || presence.IsReplaced(digest) && digest != pin.Served
}

// awaitsSetup reports whether an approved version is up for review because the config has a new setup.
func (p *Pin) awaitsSetup(v *Version) bool {
	return v.Ruling == Accepted && !p.NewSetup.IsZero() && v.Digest == p.Served
}

// ApproveAll approves a server's [ReviewSet] in one step, and returns the items
// that it approved. It returns [ErrSetChanged] unless the set has the digest seen.
//
// It leaves the names in except as they are, and approves nothing that is no longer served.
// It dismisses a replaced version, which would keep its pin from working. That is drift again if it returns.
func (r *Registry) ApproveAll(ctx context.Context, server string, seen Digest, by Decision, except ...string) ([]ReviewItem, error) {
	return r.decideAll(ctx, server, seen, except, func(d *delta, item ReviewItem) (bool, error) {
		pin := d.view(item.Key)
		hasSuccessor := item.Digest != pin.Served && pin.Version(pin.Served) != nil
		if item.Unserved && hasSuccessor {
			d.decide(Change{Key: item.Key, Action: "dismiss", Digest: item.Digest, Decision: by}, func(pin, _ *Pin, _ Decision) { pin.remove(item.Digest) })
		}
		if item.Flag != "" || item.Unserved {
			return false, nil
		}
		return true, d.approve(item.Key, item.Digest, false, by)
	})
}

// RejectAll is [Registry.ApproveAll] for a rejection. It leaves the items of which only
// the setup is new, and returns [ErrSetupOnly] if there are no others.
func (r *Registry) RejectAll(ctx context.Context, server string, seen Digest, by Decision, except ...string) ([]ReviewItem, error) {
	var left error
	rejected, err := r.decideAll(ctx, server, seen, except, func(d *delta, item ReviewItem) (bool, error) {
		err := d.reject(item.Key, item.Digest, by)
		if errors.Is(err, ErrSetupOnly) {
			left = err
			return false, nil
		}
		return true, err
	})
	if err == nil && len(rejected) == 0 {
		err = left
	}
	return rejected, err
}

func (r *Registry) decideAll(ctx context.Context, server string, seen Digest, except []string, decide func(*delta, ReviewItem) (bool, error)) ([]ReviewItem, error) {
	var decided []ReviewItem
	err := r.roster(server).decideOn(ctx, func(d *delta) error {
		set := r.Review(server)
		decided = []ReviewItem{}
		if set.Digest != seen {
			return fmt.Errorf("%w on server %q; review it again", ErrSetChanged, server)
		}
		items, err := set.without(except)
		if err != nil {
			return err
		}
		for _, item := range items {
			if done, err := decide(d, item); err != nil {
				return err
			} else if done {
				decided = append(decided, item)
			}
		}
		d.lighten()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return decided, nil
}

// without refuses a name that is not in the set, since a slip would decide on what was to be left.
func (s ReviewSet) without(except []string) ([]ReviewItem, error) {
	names := make([]string, len(s.Items))
	for i, item := range s.Items {
		names[i] = item.Name
	}
	for _, name := range except {
		if slices.Contains(names, name) {
			continue
		}
		err := fmt.Errorf("nothing named %.200q awaits review on server %q, so nothing was decided", name, s.Server)
		if near := config.Glob(name).Nearest(names); near != "" {
			err = fmt.Errorf("%w; did you mean %q?", err, near)
		}
		return nil, err
	}
	return slices.DeleteFunc(s.Items, func(item ReviewItem) bool { return slices.Contains(except, item.Name) }), nil
}

// lighten drops the rejected texts from a delta that the store has no room for. It writes a pin anew before it frees the old.
func (d *delta) lighten() {
	var bytes int
	for _, pin := range d.pins {
		bytes += pin.size()
	}
	if d.store.Room().Fits(bytes) {
		return
	}
	for key, pin := range d.pins {
		pin = pin.edited(key)
		for i := range pin.Versions {
			if v := &pin.Versions[i]; v.Ruling == Refused && v.Definition != "" {
				v.Definition, v.Flag = "", flagSpace
			}
		}
		d.pins[key] = pin
	}
}

// decideOn runs a plan on the server's pins as the store has them now.
func (r *roster) decideOn(ctx context.Context, plan func(*delta) error) error {
	return r.inTurn(ctx, func() error {
		if err := r.scan(ctx, serverPrefix(r.server)); err != nil {
			return err
		}
		return r.transact(ctx, plan)
	})
}
