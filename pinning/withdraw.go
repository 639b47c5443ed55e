package pinning

import (
	"context"
	"errors"

	"toolpin/config"
	"toolpin/internal/resource"
)

const hiddenInFile = "one of its files has hidden characters"

// WithdrawFirstUse sends back to review each skill that vouches for a file with hidden characters on the baseline's word
// alone. The baseline sees only a file's digest. It reports whether there was any, which holds even with an error.
func (r *Registry) WithdrawFirstUse(ctx context.Context, server, uri string, content resource.Content, limits *config.Limits) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, limits.DecisionTimeout.Std()/2)
	defer cancel()
	roster := r.roster(server)
	catalog := roster.catalog()
	for _, pin := range catalog.SkillsOver(uri) {
		v := pin.last(func(v *Version) bool { return v.isFirstUse() && catalog.Manifest(v).Vouches(uri, content) })
		if v != nil {
			withdraw := func(d *delta) error { d.unapprove(pin.Key, v.Digest); return nil }
			found, err = true, errors.Join(err, roster.inTurn(ctx, func() error { return roster.transact(ctx, withdraw) }))
		}
	}
	return found, err
}

func (d *delta) unapprove(key Key, digest Digest) {
	v := d.facts(key).Version(digest)
	if !v.isFirstUse() {
		return
	}
	pin, open := d.facts(key).edited(key), v.unreviewed()
	open.Decision.Reason = hiddenInFile
	pin.put(open)
	c := Change{Key: key, Action: "observe", Digest: digest, From: d.view(key).State(), To: d.settings.view(key, pin).State(), Decision: Decision{At: now(), Reason: hiddenInFile}}
	pin.remember(&c)
	d.set(pin)
	d.changes = append(d.changes, c)
}
