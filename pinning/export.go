package pinning

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"toolpin/config"
	"toolpin/internal/printable"
)

// Lock returns the approvals of these servers, or of all, and a warning for each
// sort of thing that it leaves out. A lock file counts as reviewed, so it has
// nothing that only pins.accept approved, and no setup that a pin was not approved for.
func (r *Registry) Lock(servers ...string) (lock *Lock, warnings []string) {
	r.switching.RLock()
	pins, settings := r.pinsOf(servers...), r.settings
	r.switching.RUnlock()
	lock = new(Lock)
	for _, server := range slices.Concat(servers, settings.Lock.Servers()) {
		if len(servers) == 0 || slices.Contains(servers, server) {
			lock.addServer(server, settings.Releases[server])
		}
	}
	notes := map[string][]string{}
	note := func(pin *Pin, what string) {
		heading := pin.Server + ": " + what
		notes[heading] = append(notes[heading], printable.Clip(pin.Name, 64))
	}
	for _, pin := range pins {
		if !lock.names(pin.Server) {
			lock.addServer(pin.Server, settings.Releases[pin.Server])
		}
		for _, why := range lock.take(pin) {
			note(pin, "left out, "+why)
		}
		if lock.pins[pin.Key] == nil {
			continue
		}
		setup, release := settings.setup(pin.Key), lock.release(pin.Server)
		lock.bindContract(pin.Key, setup.Contract, settings.terms(pin.Key))
		// A lock file with no image or version approves the pin under any, and that is no review of this one.
		switch loaded := settings.Lock.release(pin.Server); {
		case loaded.Image == "" && !imageBinding.isMet(pin, setup.Image):
			lock.addServer(pin.Server, config.Release{})
			note(pin, "the image is left out, so the file holds for any; not reviewed for it")
		case loaded.Version == "" && !versionBinding.isMet(pin, setup.Version):
			lock.addServer(pin.Server, config.Release{Image: release.Image})
			note(pin, "the version is left out, so the file holds for any; not reviewed for it")
		}
	}
	for _, heading := range slices.Sorted(maps.Keys(notes)) {
		warnings = append(warnings, heading+": "+some(notes[heading]))
	}
	return lock, warnings
}

// take adds a pin's reviewed versions, and returns why it leaves out others.
func (l *Lock) take(pin *Pin) (reasons []string) {
	switch {
	case pin.Revoked:
		return []string{"revoked"}
	case !pin.NewSetup.IsZero():
		for name := range pin.NewSetup.Parts {
			reasons = append(reasons, "awaiting review for a new "+name)
		}
		return reasons
	}
	for _, v := range pin.Versions {
		switch {
		case v.isReviewed():
			l.add(pin.Key, v.Digest, v.Parse())
		case v.Ruling == Accepted:
			reasons = append(reasons, "approved only by pins.accept")
		case v.Ruling == Unreviewed:
			reasons = append(reasons, "awaiting review")
		case v.Digest == pin.Served:
			reasons = append(reasons, "rejected")
		}
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
}

// some lists the first few words, and counts the rest.
func some(words []string) string {
	const most = 5
	if len(words) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
	}
	return strings.Join(words, ", ")
}
