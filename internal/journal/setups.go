package journal

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"toolpin/config"
	"toolpin/internal/audit"
	"toolpin/internal/notify"
	"toolpin/pinning"
)

// awaitedSetups holds what each pin awaited review for under the last config.
type awaitedSetups struct {
	mu    sync.Mutex
	parts map[awaitedPart]bool
}

type awaitedPart struct {
	pinning.Key
	name, value string
}

// A setupChange is one server's new image, its new version, or its tools' new contracts.
type setupChange struct {
	server, name string
	// fresh is the first part that the last config did not have.
	fresh awaitedPart
	pins  int
}

// SetupsChanged tells people of each image, version or contract that a config has newly put pins up for review for.
// No pin changes in the store for that, so the journal never hears of it.
func (j *Journal) SetupsChanged(next *config.Config) {
	changes := j.setups.renew(j.Pins.Pins())
	for _, c := range changes {
		image, version := string(next.Servers[c.server].Image), next.Servers[c.server].Version
		event := notify.Event{Type: notify.Drift, Server: c.server, Kind: c.name, Name: c.fresh.value}
		change := fmt.Sprintf("the server runs a new %s; pins that await review: %d", c.name, c.pins)
		if c.name == config.ToContract {
			event.Name, event.Digest = c.fresh.Name, c.fresh.value
			change = fmt.Sprintf("a contract has changed; pins that await review: %d", c.pins)
		}
		event.Changes = []string{change}
		j.Log.Warn("a new "+c.name+" awaits review", "server", c.server, c.name, c.fresh.value, "pins", c.pins)
		j.Audit.Append(&audit.Record{Event: audit.Pin, Action: c.name, Server: c.server, To: string(pinning.Drifted), Image: image, Version: version, Detail: change})
		j.Notifier.Send(event)
	}
	if len(changes) > 0 {
		j.Notifier.Save()
	}
}

// renew takes the pins, ordered by key, and returns the changes that are new since it last did.
func (a *awaitedSetups) renew(pins []*pinning.Pin) (changes []setupChange) {
	a.mu.Lock()
	defer a.mu.Unlock()
	last := a.parts
	a.parts = map[awaitedPart]bool{}
	for _, pin := range pins {
		if pin.State() != pinning.Drifted {
			continue
		}
		for name, value := range pin.NewSetup.Parts {
			at := slices.IndexFunc(changes, func(c setupChange) bool { return c.server == pin.Server && c.name == name })
			if at < 0 {
				at, changes = len(changes), append(changes, setupChange{server: pin.Server, name: name})
			}
			part := awaitedPart{pin.Key, name, value}
			a.parts[part] = true
			changes[at].pins++
			if !last[part] {
				changes[at].fresh = cmp.Or(changes[at].fresh, part)
			}
		}
	}
	return slices.DeleteFunc(changes, func(c setupChange) bool { return c.fresh == awaitedPart{} })
}
