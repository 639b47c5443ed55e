package pinning

import (
	"slices"
	"time"

	"toolpin/internal/printable"
)

const (
	maxHistory   = 32
	maxSentences = 8
)

// Change is one change to a pin, for the journal.
type Change struct {
	Key
	// Action is "baseline", "observe", "accept", "approve", "reject", "revoke" or "forget".
	// "evict" drops a pending pin or a version's text, at the limit that Flag names.
	// "dismiss" drops a version that awaited review and is no longer served.
	// "keep" brings back drift or a rejection that an import took from the store.
	// "abandon" follows a change that was journalled and that the store did not confirm.
	Action   string
	Digest   Digest
	From, To State
	Flag     string
	// Replaces says that an approval retires the others.
	Replaces bool
	// Decision has By set only where an operator acted.
	Decision Decision
	// Differences is what pins.accept let through, for the action "accept".
	Differences []Difference
}

// Journal records changes durably. The registry applies none that it refuses,
// except those that only take trust away.
type Journal func(changes []Change) error

// Event is one entry of a pin's history.
type Event struct {
	Action string `json:"action"`
	Digest Digest `json:"digest,omitempty"`
	From   State  `json:"from,omitempty"`
	To     State  `json:"to"`
	Decision
	// Changes holds the first sentences of an accepted diff.
	Changes []string `json:"changes,omitempty"`
}

func (p *Pin) remember(c *Change) {
	e := Event{Action: c.Action, Digest: c.Digest, From: c.From, To: c.To, Decision: c.Decision}
	for _, d := range c.Differences[:min(len(c.Differences), maxSentences)] {
		e.Changes = append(e.Changes, printable.Clip(d.Sentence, 256))
	}
	p.History = appendLast(p.History, e, maxHistory)
}

// appendLast returns a new slice with the last limit elements, since readers share the old one.
func appendLast[T any](list []T, element T, limit int) []T {
	return slices.Concat(list[max(0, len(list)-limit+1):], []T{element})
}

func now() time.Time { return time.Now().UTC() }
