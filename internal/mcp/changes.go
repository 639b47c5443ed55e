package mcp

import (
	"strconv"
	"sync"

	"toolpin/internal/guard"
	"toolpin/internal/mcp/session"
	"toolpin/internal/mcp/wire"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
)

// A list can change with no change on the server: by an approval, a block, drift or a reload.
// So toolpin does what a server does whose lists change, and sends list_changed itself.

// A changeable is a list of which toolpin can say that it has changed.
type changeable struct {
	kind pinning.Kind
	// name is the list's in capabilities and in methods.
	name string
}

var changeables = [...]changeable{{pinning.Tool, "tools"}, {pinning.Prompt, "prompts"}}

// filterKey is how a subscription asks for the list's changes.
func (l changeable) filterKey() string { return l.name + "ListChanged" }

// notice returns the list's list_changed. subscription is the id of the one that it goes to, as JSON, or "".
func (l changeable) notice(subscription string) string {
	head := `{"jsonrpc":"2.0","method":"notifications/` + l.name + `/list_changed"`
	if subscription == "" {
		return head + "}"
	}
	return head + `,"params":{` + subscriptionMeta(subscription) + "}}"
}

// promiseChanges makes a greeting say that its lists can change, since clients listen only then.
func promiseChanges(reply *wire.Edit) {
	for _, list := range changeables {
		if capability := reply.Result.Get("capabilities").Get(list.name); !capability.Get("listChanged").IsTrue() {
			reply.Patch.Set(capability, "listChanged", "true")
		}
	}
}

// alteredTTL is the longest that a client may cache a result which toolpin has altered, in milliseconds.
const alteredTTL = 1000

// shortenTTL is for a result whose server cannot know how long it holds.
func shortenTTL(reply *wire.Edit) {
	ttl := reply.Result.Get("ttlMs")
	if ms, _ := strconv.ParseFloat(ttl.Raw(), 64); ttl.Kind() == strictjson.Number && ms > alteredTTL {
		reply.Patch.Replace(ttl, strconv.Itoa(alteredTTL))
	}
}

// audiences knows what lists each audience was shown, and its streams on this replica. It is safe for concurrent use.
type audiences struct {
	shown *session.Shown

	mu      sync.Mutex
	heralds map[session.Audience]map[*herald]bool
}

// viewMark starts the note of a view, which may be empty.
const viewMark = "view "

func (all *audiences) noteView(v *guard.Visit, a session.Audience, kind pinning.Kind, view guard.View) {
	all.shown.Write(v, a, string(kind), viewMark+string(view))
}

// compare reports whether an audience is known to have had a list, and whether that was other than view.
func (all *audiences) compare(v *guard.Visit, a session.Audience, kind pinning.Kind, view guard.View) (listed, outdated bool) {
	note := all.shown.Read(v, a, string(kind))
	return note != "", note != "" && note != viewMark+string(view)
}

// noteList takes the first page of a list that a client gets.
func (k checker) noteList(kind pinning.Kind) {
	if guard.HasViews(kind) {
		k.audiences.noteView(k.visit, k.stream.Audience(), kind, guard.ViewOf(k.visit, kind))
	}
}

// askToList is for a call that was denied as unlisted. If toolpin has seen no list of its kind,
// the client has kept one from elsewhere, and is told to get another.
func (t *conversation) askToList(kind pinning.Kind) {
	if !guard.HasViews(kind) || guard.ViewOf(t.visit, kind) != guard.NeverListed {
		return
	}
	all, audience := t.checker.audiences, t.stream.Audience()
	all.noteView(t.visit, audience, kind, guard.UnknownView)
	all.mu.Lock()
	defer all.mu.Unlock()
	for h := range all.heralds[audience] {
		h.doubt()
	}
}

func (all *audiences) join(a session.Audience, h *herald) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.heralds[a] == nil {
		all.heralds[a] = map[*herald]bool{}
	}
	all.heralds[a][h] = true
}

func (all *audiences) leave(a session.Audience, h *herald) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.heralds[a], h)
	if len(all.heralds[a]) == 0 {
		delete(all.heralds, a)
	}
}
