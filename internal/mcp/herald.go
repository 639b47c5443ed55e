package mcp

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"toolpin/internal/exchange"
	"toolpin/internal/guard"
	"toolpin/internal/header"
	"toolpin/internal/mcp/session"
	"toolpin/internal/mcp/wire"
)

const (
	// A stream gets burst notices at once, and then one each pace. Under a server that alternates between an approved
	// and a rejected definition, each list that a notice causes can cause the next.
	burst = 20
	pace  = 5 * time.Second
	// A client that was told may list at a replica which lacks the change yet.
	// So its list is compared again after firstDoubt, doubling up to lastDoubt.
	firstDoubt, lastDoubt = time.Second, 64 * time.Second
	// unknownPause is the wait for a view that cannot be told, as when OpenFGA is down.
	unknownPause = 5 * time.Second
)

// A channel is a kind of stream on which a client hears of changes.
type channel uint8

const (
	// someStream is a GET that does not show that it is MCP's.
	someStream channel = iota
	// endpointStream is the stream of a 2024-11-05 session.
	endpointStream
	// standaloneStream is the GET stream of Streamable HTTP, and resumedStream one that continues after an event of the server's.
	standaloneStream
	resumedStream
	subscriptionStream
)

// A herald sends list_changed on one stream. It implements [exchange.Herald].
type herald struct {
	talk     *conversation
	channel  channel
	audience session.Audience
	lists    []followed
	// subscription is nil on other channels.
	subscription *subscription
	// standsIn says that the server has refused the stream, and toolpin keeps it open.
	standsIn bool
	// hasEventID says that the server has given the client a place to resume from.
	hasEventID bool
	opened     time.Time

	// due asks for a look at the views, and doubted also at what the audience was shown. Any goroutine may set them.
	due, doubted atomic.Bool
	wake         func()
	stopWatching func()
	reminder     *time.Timer
	remindAt     time.Time

	// doubtAt is zero, or when the audience's lists are next compared, doubtPause after they last were.
	doubtAt    time.Time
	doubtPause time.Duration
	// changedSinceTold is unset while notices only repeat one, which starts no new round of doubts.
	changedSinceTold bool
	// paidUntil is when the notices so far would have ended at their pace.
	paidUntil time.Time
}

// A followed is a list whose changes a stream carries.
type followed struct {
	changeable
	view guard.View
	owed bool
}

// channelOfGet goes by the headers that a client of Streamable HTTP sends once it has been greeted.
func (t *conversation) channelOfGet() channel {
	revision := t.headers.Get("mcp-protocol-version")
	switch streamable := t.stream.InSession() || revision > "2024-11-05" && !wire.IsStateless(revision); {
	case !streamable:
		return someStream
	case serversEventID(t.headers) != "":
		return resumedStream
	default:
		return standaloneStream
	}
}

// Listen implements [exchange.Conversation].
func (t *conversation) Listen() (in exchange.Instruction) {
	t.herald = &herald{talk: t, channel: t.channelOfGet()}
	for _, list := range changeables {
		t.herald.lists = append(t.herald.lists, followed{changeable: list})
	}
	if serversEventID(t.headers) != t.headers.Get(lastEventHeader) {
		in.Remove = []string{lastEventHeader}
	}
	if t.herald.channel == standaloneStream && !t.visit.Observes() {
		in.Reply = t.postponedNotices()
	}
	return in
}

// respond takes the response's head, and reports whether the client will have a stream.
func (h *herald) respond(status int, headers header.List) bool {
	streams := status == http.StatusOK && strings.Contains(strings.ToLower(headers.Get("content-type")), "text/event-stream")
	h.standsIn = !streams && h.isRefusal(status) && h.mayStandIn()
	if !streams && !h.standsIn {
		return false
	}
	h.opened, h.wake, h.changedSinceTold = time.Now(), h.talk.host.Waker(), true
	h.stopWatching = guard.WatchViews(h.talk.visit, h.ring)
	for i := range h.lists {
		h.lists[i].view = guard.ViewOf(h.talk.visit, h.lists[i].kind)
	}
	h.join(h.channel)
	if h.channel != someStream {
		h.doubt()
	}
	return true
}

// isRefusal reports whether a status, on a response that is no stream, says that the server offers none.
func (h *herald) isRefusal(status int) bool {
	if h.channel == subscriptionStream {
		return status == http.StatusOK || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
	}
	return h.channel == standaloneStream && status == http.StatusMethodNotAllowed
}

func (h *herald) mayStandIn() bool { return h.talk.host.CanOutlast() && !h.talk.visit.Observes() }

// join makes the stream one of its present audience. It does nothing with a nil herald.
func (h *herald) join(c channel) {
	if h == nil {
		return
	}
	all := h.talk.checker.audiences
	all.leave(h.audience, h)
	h.channel, h.audience = c, h.talk.stream.Audience()
	all.join(h.audience, h)
}

// close does nothing with a nil herald.
func (h *herald) close() {
	if h == nil || h.stopWatching == nil {
		return
	}
	h.stopWatching()
	h.talk.checker.audiences.leave(h.audience, h)
	if h.reminder != nil {
		h.reminder.Stop()
	}
}

func (h *herald) ring() {
	h.due.Store(true)
	h.wake()
}

func (h *herald) doubt() {
	h.doubted.Store(true)
	h.ring()
}

// remind rings at a time, unless it is to ring before. Each look asks again for the reminders that it still needs.
func (h *herald) remind(at time.Time) {
	if h.reminder != nil {
		if h.remindAt.After(time.Now()) && h.remindAt.Before(at) {
			return
		}
		h.reminder.Stop()
	}
	h.reminder, h.remindAt = time.AfterFunc(time.Until(at), h.ring), at
}

func (h *herald) HasNews() bool {
	if h.due.Swap(false) {
		h.look()
	}
	if !h.maySpeak() {
		return false
	}
	if h.subscription != nil && !h.subscription.acknowledged {
		return h.standsIn
	}
	if !slices.ContainsFunc(h.lists, func(l followed) bool { return l.owed }) {
		return false
	}
	if allowed := h.paidUntil.Add(-(burst - 1) * pace); allowed.After(time.Now()) {
		h.remind(allowed)
		return false
	}
	return true
}

func (h *herald) maySpeak() bool {
	v := h.talk.visit
	return !v.Observes() && v.Unreachable() == nil
}

// look finds out which lists have changed for the client.
func (h *herald) look() {
	doubted := h.doubted.Swap(false)
	doubted = h.advanceDoubt() || doubted
	for i := range h.lists {
		list := &h.lists[i]
		view := guard.ViewOf(h.talk.visit, list.kind)
		switch {
		case !h.maySpeak():
			list.view, list.owed = view, false
		case view == guard.UnknownView:
			h.doubted.Store(true)
			h.remind(time.Now().Add(unknownPause))
		default:
			h.changedSinceTold = h.changedSinceTold || view != list.view
			list.owed = list.owed || h.isOutdated(list, view, doubted)
			list.view = view
		}
	}
}

// isOutdated reports whether the client may hold a list other than view.
func (h *herald) isOutdated(list *followed, view guard.View, doubted bool) bool {
	// A server's first list changes nothing for those who have had none.
	changed := view != list.view && list.view != guard.NeverListed
	if changed && h.channel != someStream {
		return true
	}
	if view == list.view && !doubted {
		return false
	}
	listed, outdated := h.talk.checker.audiences.compare(h.talk.visit, h.audience, list.kind, view)
	return outdated || changed && listed
}

// advanceDoubt reports whether it is time to compare the audience's lists again.
func (h *herald) advanceDoubt() (due bool) {
	if h.doubtAt.IsZero() {
		return false
	}
	if due = !h.doubtAt.After(time.Now()); due {
		h.doubtAfter(2 * h.doubtPause)
	} else {
		h.remind(h.doubtAt)
	}
	return due
}

func (h *herald) doubtAfter(pause time.Duration) {
	h.doubtAt, h.doubtPause = time.Time{}, pause
	if pause <= lastDoubt {
		h.doubtAt = time.Now().Add(pause)
		h.remind(h.doubtAt)
	}
}

func (h *herald) Tell(out *exchange.Output) {
	var messages []string
	var id string
	if s := h.subscription; s != nil {
		id = s.id
		if !s.acknowledged {
			s.acknowledged, messages = true, append(messages, h.acknowledgement())
		}
	}
	for _, list := range h.settle() {
		messages = append(messages, list.notice(id))
	}
	emitEvents(out, messages)
}

// settle returns the lists that are owed a notice, and takes it as given.
func (h *herald) settle() (owed []changeable) {
	v := h.talk.visit
	for i := range h.lists {
		if list := &h.lists[i]; list.owed {
			list.owed, owed = false, append(owed, list.changeable)
			h.talk.checker.audiences.noteView(v, h.audience, list.kind, list.view)
		}
	}
	if owed == nil {
		return nil
	}
	if now := time.Now(); h.paidUntil.Before(now) {
		h.paidUntil = now
	}
	h.paidUntil = h.paidUntil.Add(pace)
	if h.changedSinceTold && v.Store != nil {
		h.doubtAfter(firstDoubt)
	}
	h.changedSinceTold = false
	return owed
}
