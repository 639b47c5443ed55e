package journal

import (
	"fmt"
	"maps"
	"slices"

	"toolpin/config"
	"toolpin/internal/audit"
	"toolpin/internal/notify"
	"toolpin/pinning"
)

// ImagesChanged tells people of each image that is new since the last config, if any, and puts pins up for review.
// No pin changes in the store for that, so the journal never hears of it.
func (j *Journal) ImagesChanged(last, next *config.Config) {
	awaiting := map[string]int{}
	for name, server := range next.Servers {
		if server.Image != "" && (last == nil || last.Servers[name] == nil || last.Servers[name].Image != server.Image) {
			awaiting[name] = 0
		}
	}
	if len(awaiting) == 0 {
		return
	}
	for _, pin := range j.Pins.Pins() {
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
		j.Log.Warn("a new image awaits review", "server", name, "image", image, "pins", awaiting[name])
		j.Audit.Append(&audit.Record{Event: audit.Pin, Action: "image", Server: name, To: string(pinning.Drifted), Image: image, Version: server.Version, Detail: change})
		j.Notifier.Send(notify.Event{Type: notify.Drift, Server: name, Kind: "image", Name: image, Changes: []string{change}})
	}
	j.Notifier.Save()
}
