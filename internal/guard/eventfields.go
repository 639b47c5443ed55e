package guard

import (
	"strings"
	"sync"

	"toolpin/internal/mcp"
	"toolpin/internal/pii"
)

// SealFields seals all of an event but its data. A field that cannot be sealed is left empty.
func (v *Visit) SealFields(event *mcp.Event) {
	// An observed client gets the server's own ids, and resumes by those.
	if !v.Seals() || v.observing {
		return
	}
	echoable := sync.OnceValues(func() (pii.Opened, *mcp.Denial) { return v.echoable(new(mcp.Message), nil) })
	event.EditFields(func(name, text string) string {
		if word := strings.TrimSpace(text); name == "event" && (word == "message" || word == "endpoint") {
			return text
		}
		opened, d := echoable()
		switch {
		case d != nil && name == "event":
			// Clients take an event with no name for a message.
			return "withheld"
		case d != nil:
			return ""
		case name == "id":
			return v.server.pii.SealEventID(text, v.caller.Tenant, opened)
		default:
			return v.server.pii.SealText(text, v.caller.Tenant, opened)
		}
	})
}

// OpenLastEventID returns the header that gives the server its own event id back, if the client has a sealed one.
func (v *Visit) OpenLastEventID() []mcp.Header {
	if !v.Seals() || v.observing {
		return nil
	}
	id, sealed := v.server.pii.OpenEventID(v.headers.Get("last-event-id"), v.caller.Tenant)
	if !sealed {
		return nil
	}
	return []mcp.Header{{Name: "last-event-id", Value: id}}
}
