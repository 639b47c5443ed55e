package guard

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"toolpin/internal/mcp"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
	"toolpin/internal/telemetry"
)

// endpointTTL clears away the sessions of a toolpin that was killed.
const endpointTTL = 30 * 24 * time.Hour

// In the 2024-11-05 transport, a GET stream names an endpoint for its POSTs, and
// brings every reply. That endpoint is the session.

// sharedEndpoint marks an endpoint that is its stream's own URL. Clients of later
// revisions post there too, and only they accept an event stream in reply.
const sharedEndpoint = "shared"

// crowdedEndpoint marks an endpoint that has had two streams at once since it was opened.
const crowdedEndpoint = "+crowded"

// endpointSession names a session by its URL's query, where there is one, since a gateway in front may rewrite the path.
func endpointSession(endpoint *url.URL) string {
	return "\nendpoint " + store.Hash(cmp.Or(endpoint.Query().Encode(), endpoint.Path))
}

func (v *Visit) endpointKey(session string) string { return "endpoint/" + store.Hash(v.name, session) }

// OpenEndpoint makes this visit the GET stream of a 2024-11-05 session.
func (v *Visit) OpenEndpoint(endpoint *url.URL) error {
	if v.session != "" || v.server == nil {
		return nil
	}
	defer v.guard.plainTargets.forget()
	v.session, v.legacy = endpointSession(endpoint), true
	v.endpointUse = "open"
	if own, err := url.ParseRequestURI(v.headers.Get(":path")); err == nil && endpointSession(own) == v.session {
		v.endpointUse = sharedEndpoint
	}
	_, err := v.countStreams(1)
	if err != nil {
		v.endpointUse = ""
		return err
	}
	v.guard.ownEndpoints.count(v.endpointKey(v.session), v.endpointUse, 1)
	v.Listen()
	return nil
}

// countStreams changes the number of streams that have named the endpoint, since a server may give them all the same.
func (v *Visit) countStreams(change int) (streams int, _ error) {
	for ctx, key := context.WithoutCancel(v.ctx), v.endpointKey(v.session); ; {
		entry, err := v.guard.Store.Get(ctx, key)
		if err != nil {
			return 0, err
		}
		write := store.Write{Key: key, TTL: endpointTTL, Conditional: true, Version: entry.Version}
		was, count, _ := strings.Cut(string(entry.Value), " ")
		streams, _ = strconv.Atoi(count) // An endpoint that is not on record has none.
		use := v.endpointUse
		if streams += change; streams > 1 || strings.HasSuffix(was, crowdedEndpoint) {
			use += crowdedEndpoint
		}
		if streams > 0 {
			write.Value = []byte(use + " " + strconv.Itoa(streams))
		}
		if err = v.guard.Store.Commit(ctx, store.Tx{Writes: []store.Write{write}}); !errors.Is(err, store.ErrConflict) {
			return streams, err
		}
	}
}

func (v *Visit) endpointIsCrowded() (bool, error) {
	entry, err := v.guard.Store.Get(v.ctx, v.endpointKey(v.session))
	v.logFailure("read a session", err)
	return strings.Contains(string(entry.Value), crowdedEndpoint), err
}

// CloseEndpoint undoes [Visit.OpenEndpoint]. With its last stream, the session ends, and every call in it.
func (v *Visit) CloseEndpoint() {
	if v.endpointUse == "" {
		return
	}
	v.guard.ownEndpoints.count(v.endpointKey(v.session), v.endpointUse, -1)
	streams, err := v.countStreams(-1)
	if v.logFailure("close a session", err); streams > 0 {
		return
	}
	for _, c := range v.Outstanding() {
		v.lose(c, telemetry.Ending{Outcome: unknown, ErrorType: "no_reply"}, 0)
	}
}

// JoinEndpoint reports whether a POST to target belongs to a 2024-11-05 session.
func (v *Visit) JoinEndpoint(target string) bool {
	// A session can outlast its server's registration, and its client would wait for ever for that denial.
	known := v.server != nil || v.unreachable.Reason == mcp.ServerUnregistered
	if v.session != "" || !known || mcp.IsStateless(v.headers.Get("mcp-protocol-version")) {
		return false
	}
	// Another replica may have opened the endpoint since, which matters unless the client speaks a later revision.
	later := strings.Contains(v.headers.Get("accept"), "text/event-stream")
	if (later || v.Store == nil) && v.guard.plainTargets.has(v.name, target) {
		return false
	}
	endpoint, err := url.ParseRequestURI(target)
	if err != nil {
		return false
	}
	session := endpointSession(endpoint)
	entry, err := v.guard.Store.Get(v.ctx, v.endpointKey(session))
	v.sessionFault = err
	if v.logFailure("read a session", err); entry.Version == 0 && err == nil && endpoint.RawQuery == "" {
		v.guard.plainTargets.add(v.name, target)
	}
	use := string(entry.Value)
	if err != nil {
		use = v.guard.ownEndpoints.use(v.endpointKey(session))
		// No later revision posts like this, so the stream is on another replica, which could not match the reply to its request.
		v.stranded = use == "" && !later && endpoint.RawQuery != ""
	}
	if v.stranded || use != "" && (!strings.HasPrefix(use, sharedEndpoint) || !later) {
		v.session, v.legacy = session, true
	}
	return v.legacy
}

// ownEndpoints holds the endpoints that this replica has a stream of, for when the store cannot be read.
type ownEndpoints struct {
	mu   sync.Mutex
	open map[string]ownEndpoint
}

type ownEndpoint struct {
	use     string
	streams int
}

func (o *ownEndpoints) count(key, use string, change int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.open == nil {
		o.open = map[string]ownEndpoint{}
	}
	if o.open[key] = (ownEndpoint{use, o.open[key].streams + change}); o.open[key].streams == 0 {
		delete(o.open, key)
	}
}

func (o *ownEndpoints) use(key string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.open[key].use
}

// Courier returns a ping to send in place of a denied request. A 2024-11-05 client
// ignores a POST's reply, so the denial rides to the GET stream in the ping's id.
func (v *Visit) Courier(reply string) string {
	return `{"jsonrpc":"2.0","id":"` + envelopePrefix + v.envelopes.Seal([]byte(reply), v.endpointKey(v.session)) + `","method":"ping"}`
}

// Delivered returns the reply that a [Visit.Courier] with this id carried.
func (v *Visit) Delivered(id strictjson.Value) (reply string, ok bool) {
	sealed, ok := strings.CutPrefix(id.Text(), envelopePrefix)
	if !ok || !v.legacy {
		return "", false
	}
	plain, ok := v.envelopes.Open(sealed, v.endpointKey(v.session))
	return string(plain), ok
}
