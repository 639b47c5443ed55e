package exchange

import (
	"net/http"

	"toolpin/internal/header"
)

// A Herald adds toolpin's own messages to a stream on which a client listens.
type Herald interface {
	// HasNews reports whether Tell would emit anything.
	HasNews() bool
	// Tell emits whole events.
	Tell(out *Output)
	// Postpone is for news that the stream cannot carry at present. It reports whether the
	// stream is to be reset, so that the client hears the news when it opens the next.
	Postpone() bool
	// Outlasts is asked when the server is done with the stream, and reports whether it stays open for news.
	Outlasts() bool
}

// WantsDuplex reports, once the request's headers have their verdict, whether toolpin may have something of its own to say on the response.
func (x *Exchange) WantsDuplex() bool {
	return (x.listens || x.talk.MaySubscribe()) && !x.visit.Observes()
}

// SetDuplex says that the proxy lets toolpin add to the response at any time after its first chunk, and choose when it ends.
func (x *Exchange) SetDuplex() { x.duplex = true }

// CanOutlast implements [Host].
func (x *inspection) CanOutlast() bool { return x.duplex }

// Waker implements [Host].
func (x *inspection) Waker() func() {
	x.watch.alarm.arm()
	return x.watch.alarm.ring
}

// Outlasts reports whether the response stays open after the server's last chunk.
func (x *Exchange) Outlasts() bool { return x.response.unread }

// HasNews reports whether toolpin has something of its own for the client. Ask whenever [inspection.Interrupts] delivers.
// The news goes out with the next chunk, unless [Exchange.News] or [Exchange.Postpone] takes it first.
func (x *Exchange) HasNews() bool {
	if x.herald == nil {
		return false
	}
	// The mode can change only between events. Otherwise the next chunk brings the new config.
	if x.response.isBetweenEvents() {
		x.followConfig()
	}
	x.recheckCaller()
	return !x.visit.Stale() && x.hasNews()
}

// hasNews need not wait for the end of an event, since the client has been sent no part of one that is unfinished.
func (x *inspection) hasNews() bool {
	return x.herald != nil && x.response.framing == events && !x.response.silent && x.herald.HasNews()
}

// News returns what [Exchange.HasNews] has found.
func (x *Exchange) News() []byte {
	x.herald.Tell(&x.response.out)
	return x.response.out.take()
}

// Postpone is for what [Exchange.HasNews] has found, where nothing can be added to the response. It reports whether that must be reset.
func (x *Exchange) Postpone() bool { return x.herald.Postpone() }

// standIn turns a server's refusal of a stream into one that carries only news.
func (x *inspection) standIn() Instruction {
	x.response.begin(head{status: http.StatusOK, contentType: eventsType, listens: x.listens}, false)
	x.response.framing, x.response.unread = events, true
	// Where the refusal came in one piece, Envoy keeps the headers until toolpin has sent some of a body.
	x.response.out.Emit([]byte(":\n\n"))
	x.noteStream()
	return Instruction{
		Set:    []header.Field{{Name: ":status", Value: "200"}, {Name: "content-type", Value: eventsType}, {Name: "cache-control", Value: "no-store"}},
		Remove: []string{"allow", "content-encoding", "content-length"},
	}
}
