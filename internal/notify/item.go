package notify

import (
	"encoding/json"
	"time"

	"toolpin/internal/codec"
	"toolpin/internal/store"
)

const (
	itemPrefix = "webhook/"
	// itemTTL lets an event wait behind a message that is retried for as long as can be, and then be retried itself.
	itemTTL = 3 * retryFor
)

// An item is what is kept of a webhook until it is delivered: an event, a count of events that found no room, or a message.
type item struct {
	// Route stands for the receiver and the type, and reveals neither.
	Route string `json:"route"`
	// Owner is the process that delivers the item. None has taken on an event from [Notifier.Writes] yet.
	Owner string    `json:"owner,omitempty"`
	Time  time.Time `json:"time"`

	Event *Event `json:"event,omitempty"`
	// Caller tells apart those who share a server's room in the queue.
	Caller string `json:"caller,omitempty"`

	// Count is how many events a count or a message stands for.
	Count int `json:"count,omitempty"`
	// ID and Body are a message's, and the same in every try.
	ID   string          `json:"id,omitempty"`
	Body json.RawMessage `json:"body,omitempty"`

	key  string
	text []byte
}

func (e *item) encode() { e.text = codec.MustMarshal(e) }

func (e *item) write() store.Write { return store.Write{Key: e.key, Value: e.text, TTL: itemTTL} }
