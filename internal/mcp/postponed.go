package mcp

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolpin/internal/exchange"
	"toolpin/internal/header"
	"toolpin/internal/mcp/wire"
)

// Envoy takes no bytes for a response on which the server has sent none, and many servers leave their GET
// stream silent. Clients open that stream again when it breaks. So toolpin resets it, and answers the
// next GET itself, with the notices alone. The GET after that goes to the server.

const (
	// firstBytesPause is how long a new stream waits for the bytes with which some servers start one.
	firstBytesPause = 250 * time.Millisecond
	// reopenWindow is how long postponed notices wait for the streams of a caller who has no session.
	reopenWindow = 15 * time.Second

	// postponedTopic is that of a note with a time, which names the notices, and the lists that they are about.
	postponedTopic = "postponed"
	nonePostponed  = "none"
	// ownEventPrefix starts the id of toolpin's answer. Go's client gives up on a session after five streams without a new id.
	ownEventPrefix = wire.SealedPrefix + "changed."
)

// serversEventID returns the request's Last-Event-ID, unless that is toolpin's own.
func serversEventID(headers header.List) string {
	if id := headers.Get(lastEventHeader); !strings.HasPrefix(id, ownEventPrefix) {
		return id
	}
	return ""
}

// Postpone gives up only a stream that the client opens afresh, so no event id of the server's is lost.
func (h *herald) Postpone() bool {
	if h.channel != standaloneStream || h.hasEventID || h.standsIn {
		return false
	}
	if patience := h.opened.Add(firstBytesPause); patience.After(time.Now()) {
		h.remind(patience)
		return false
	}
	t, all := h.talk, h.talk.checker.audiences
	for i := range h.lists {
		// A session that has listed since, as one does whose list shows the drift, keeps its stream.
		if list := &h.lists[i]; list.owed && t.stream.InSession() {
			listed, outdated := all.compare(t.visit, h.audience, list.kind, list.view)
			list.owed = outdated || !listed
		}
	}
	owed := h.settle()
	if owed == nil {
		return false
	}
	note := strconv.FormatInt(time.Now().UnixMicro(), 10)
	for _, list := range owed {
		note += " " + list.name
	}
	all.shown.Write(t.visit, h.audience, postponedTopic, note)
	return true
}

// postponedNotices returns a whole event stream with the notices that an earlier one could not carry, or nil.
func (t *conversation) postponedNotices() *exchange.Reply {
	shown, audience := t.checker.audiences.shown, t.stream.Audience()
	stamp, names, found := strings.Cut(shown.Read(t.visit, audience, postponedTopic), " ")
	micros, _ := strconv.ParseInt(stamp, 10, 64)
	id := ownEventPrefix + stamp
	switch {
	case !found, t.headers.Get(lastEventHeader) == id:
		return nil
	case t.stream.InSession():
		shown.Write(t.visit, audience, postponedTopic, nonePostponed)
	case time.Since(time.UnixMicro(micros)) > reopenWindow:
		return nil
	}
	var events string
	for _, list := range changeables {
		if slices.Contains(strings.Fields(names), list.name) {
			events += "event: message\nid: " + id + "\ndata: " + list.notice("") + "\n\n"
		}
	}
	return &exchange.Reply{Status: http.StatusOK, Body: events, IsEvents: true}
}
