package guard

import (
	"fmt"
	"maps"
	"slices"

	"toolpin/internal/audit"
	"toolpin/internal/notify"
	"toolpin/pinning"
)

// announceImages tells people of each image that is new since the last config, if any, and puts pins up for review.
// No pin changes in the store for that, so the journal never hears of it.
func (g *Guard) announceImages(last, next *Snapshot) {
	awaiting := map[string]int{}
	for name, server := range next.Servers {
		if server.Image != "" && (last == nil || last.pins.Releases[name].Image != server.Image) {
			awaiting[name] = 0
		}
	}
	if len(awaiting) == 0 {
		return
	}
	for _, pin := range g.Pins.Pins() {
		if _, changed := awaiting[pin.Server]; changed && pin.NewImage != "" && pin.State() == pinning.Drifted {
			awaiting[pin.Server]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(awaiting)) {
		if awaiting[name] == 0 {
			continue
		}
		server := next.Servers[name]
		image, change := string(server.Image), fmt.Sprintf("the server runs a new image; pins that await review: %d", awaiting[name])
		g.Log.Warn("a new image awaits review", "server", name, "image", image, "pins", awaiting[name])
		g.Audit.Append(&audit.Record{Event: audit.Pin, Action: "image", Server: name, To: string(pinning.Drifted), Image: image, Version: server.Version, Detail: change})
		g.Notifier.Send(notify.Event{Type: notify.Drift, Server: name, Kind: "image", Name: image, Changes: []string{change}})
	}
	g.Notifier.Save()
}
