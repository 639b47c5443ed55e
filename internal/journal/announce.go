package journal

import (
	"toolpin/internal/notify"
	"toolpin/internal/printable"
	"toolpin/pinning"
)

// maxDescribed is how many of a listing's changes get a line in the log, and their diff in a webhook.
const maxDescribed = 64

// announceReviews tells people what needs a review. The events are saved before the changes are, so no crash falls between the two.
func (j *Journal) announceReviews(changes []pinning.Change) {
	described := map[string]int{}
	for i := range changes {
		c := &changes[i]
		_, announced := j.announced.Load(c.Key)
		needsReview := c.Action == "observe" && (c.To == pinning.Drifted || c.To == pinning.Pending)
		if needsReview && !announced {
			described[c.Server]++
			j.announceReview(c, described[c.Server] <= maxDescribed)
		}
	}
	if len(described) > 0 {
		j.Notifier.Save()
	}
}

func (j *Journal) announceReview(c *pinning.Change, inFull bool) {
	event := notify.Event{Type: notify.NewTool, Server: c.Server, Kind: string(c.Kind), Name: c.Name, Digest: string(c.Digest)}
	if c.To == pinning.Drifted {
		event.Type = notify.Drift
	}
	if inFull {
		log := j.Log
		if c.Decision.Reason != "" {
			log = log.With("cause", c.Decision.Reason)
		}
		log.Warn("a definition awaits review", "server", c.Server, "kind", c.Kind, "name", printable.Clip(c.Name, 128), "state", c.To, "digest", c.Digest)
		if diff, err := j.Pins.Diff(c.Key, c.Digest); err == nil && c.To == pinning.Drifted {
			event.Changes = sentences(diff.Changes)
		}
	}
	j.Notifier.Send(event)
}

func sentences(differences []pinning.Difference) (all []string) {
	for _, d := range differences {
		all = append(all, d.Sentence)
	}
	return all
}
