package mcp

import (
	"strings"

	"toolpin/internal/mcp/wire"
	"toolpin/internal/strictjson"
)

const acknowledged = "notifications/subscriptions/acknowledged"

// A subscription is a subscriptions/listen that asks for changes of tools or prompts.
// toolpin grants those, whatever the server grants.
type subscription struct {
	// id is the request's, as JSON, and key its [wire.IDKey].
	id, key string
	// acknowledged says that the client has been told what it is granted, which must come first.
	acknowledged bool
	// served says that the server has granted something, so that its end is the subscription's.
	served bool
}

func subscriptionMeta(id string) string {
	return `"_meta":{"io.modelcontextprotocol/subscriptionId":` + id + "}"
}

// MaySubscribe implements [exchange.Conversation].
func (t *conversation) MaySubscribe() bool { return t.headers.Get("mcp-method") == wire.Listen }

// subscribe takes a subscriptions/listen on its way to the server.
func (t *conversation) subscribe(request *wire.Message) {
	var lists []followed
	for _, list := range changeables {
		if request.Params.Get("notifications").Get(list.filterKey()).IsTrue() {
			lists = append(lists, followed{changeable: list})
		}
	}
	if lists != nil {
		s := &subscription{id: strings.Clone(request.ID.Raw()), key: wire.IDKey(request.ID)}
		t.herald = &herald{talk: t, channel: subscriptionStream, lists: lists, subscription: s}
	}
}

// acknowledgement is for a subscription that the server has refused.
func (h *herald) acknowledgement() string {
	var granted []string
	for _, list := range h.lists {
		granted = append(granted, `"`+list.filterKey()+`":true`)
	}
	return `{"jsonrpc":"2.0","method":"` + acknowledged + `","params":{` + subscriptionMeta(h.subscription.id) + `,"notifications":{` + strings.Join(granted, ",") + "}}}"
}

// intercept takes a message of the server's, and returns the one to go on with, if any.
func (h *herald) intercept(message strictjson.Value) strictjson.Value {
	if h.subscription == nil {
		return message
	}
	m, cause := wire.Read(message)
	switch {
	case cause != "":
		return message
	case m.Method == acknowledged && !h.subscription.acknowledged:
		return h.grant(&m)
	case m.IsReply() && wire.IsID(m.ID) && wire.IDKey(m.ID) == h.subscription.key && h.Outlasts():
		h.talk.checker.pinUndelivered(&m)
		return strictjson.Value{}
	default:
		return message
	}
}

// grant adds toolpin's part to the server's acknowledgement.
func (h *herald) grant(m *wire.Message) strictjson.Value {
	granted := m.Params.Get("notifications")
	h.subscription.acknowledged = true
	for _, value := range granted.Members() {
		h.subscription.served = h.subscription.served || value.IsTrue() || value.Len() > 0
	}
	var patch strictjson.Patch
	for _, list := range h.lists {
		if !granted.Get(list.filterKey()).IsTrue() {
			patch.Set(granted, list.filterKey(), "true")
		}
	}
	return patch.Reparse(m.Value)
}

// Outlasts holds for a subscription of which the server serves nothing, and which it therefore ends at once.
func (h *herald) Outlasts() bool {
	if h.subscription != nil && !h.subscription.served && h.mayStandIn() {
		h.standsIn = true
	}
	return h.standsIn
}
