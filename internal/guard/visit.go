package guard

import (
	"context"
	"slices"
	"time"

	"toolpin/config"
	"toolpin/internal/fair"
	"toolpin/internal/mcp"
	"toolpin/internal/policy"
	"toolpin/internal/printable"
	"toolpin/internal/telemetry"
)

// Origin is what Envoy says about an exchange. A client controls only the headers in it.
type Origin struct {
	// Server is the name in the gRPC metadata. Without one, Route and Cluster select the server.
	Server, Route, Cluster string
	// Proxy holds the verified names of the proxy, if proxies are authenticated.
	Proxy         []string
	Authenticated bool
	policy.Credentials
	// Trace is the context of Envoy's own span, if it traces.
	Trace telemetry.TraceContext
}

// Visit is the guard's side of one HTTP exchange. It is not safe for concurrent use.
type Visit struct {
	*Snapshot
	guard  *Guard
	origin *Origin
	ctx    context.Context //nolint:containedctx // A visit lasts as long as its request.

	// server is nil if there is none to forward to, and unreachable then says why.
	server      *server
	unreachable *mcp.Denial
	// name is what Envoy called the server.
	name      string
	observing bool

	caller       policy.Caller
	unidentified *mcp.Denial
	// keys ends when the virtual keys change from those that the caller was identified by.
	keys    context.Context //nolint:containedctx // It is a signal, and no request's.
	began   time.Time
	headers mcp.Headers
	trace   telemetry.TraceContext

	// session is empty if no reply can come on another stream.
	session string
	legacy  bool
	// sessionFault is why toolpin cannot tell whether the request is part of a session.
	sessionFault error
	// stranded says that for this reason no tool's result could reach the client.
	stranded bool
	// listening is the session for whose waiting calls this stream can bring replies.
	listening address
	// endpointUse is set while this visit is a stream of a 2024-11-05 endpoint.
	endpointUse string
	// events are the keys of a resumed stream's event ids.
	events []uint32
	// cutOff is why nothing more can reach the client.
	cutOff   *mcp.Denial
	withheld int
	// status is the response's, or 0 until there is one.
	status int
	// calls are those that this visit forwarded.
	calls []*Call
	// marked is the progress token last noted in the store.
	marked   string
	markedAt time.Time
	// markLost says that some call's progress could not be noted.
	markLost bool
}

// Begin starts a visit under the config in force.
func (g *Guard) Begin(ctx context.Context, o *Origin) *Visit {
	v := g.visit(ctx, o)
	if v.servers[v.name] != nil {
		g.Telemetry.Reached(v.name)
	}
	return v
}

// visit has no side effects.
func (g *Guard) visit(ctx context.Context, o *Origin) *Visit {
	v := &Visit{guard: g, origin: o, ctx: ctx, headers: o.Headers, trace: o.Trace, began: time.Now()}
	v.Refresh()
	if v.trace.Parent == "" {
		v.trace = traceContext(o.Headers.Get("traceparent"), o.Headers.Get("tracestate"))
	}
	v.session = o.Headers.Get("mcp-session-id")
	return v
}

// Stale reports whether the config has changed since the visit took it.
func (v *Visit) Stale() bool { return v.Snapshot != v.guard.Snapshot() }

// Refresh takes the config in force. A stream that listens needs it, since it carries the replies to new calls.
func (v *Visit) Refresh() {
	v.Snapshot, v.server, v.unreachable = v.guard.Snapshot(), nil, nil
	v.findServer(v.origin)
	v.keys = v.guard.Keys.Unchanged()
	v.caller, v.unidentified = v.policy.Identify(v.origin.Credentials, v.guard.Keys)
	v.distrustIfHeld()
}

// distrustIfHeld denies every caller while the store may lack a revocation or a block.
func (v *Visit) distrustIfHeld() {
	if err := v.guard.Store.Held(); err != nil {
		v.unidentified = mcp.Unavailable(err)
	}
}

// Responding notes the response's status.
func (v *Visit) Responding(status int) { v.status = status }

// CutOff says that no further reply reaches the client. Its call is settled as usual, and the reply recorded as withheld.
func (v *Visit) CutOff(d *mcp.Denial) { v.cutOff = d }

func (v *Visit) findServer(o *Origin) {
	found := v.Find(o.Server, o.Route, o.Cluster)
	if found == nil {
		v.name, v.observing = printable.Clip(o.Server, 128), v.Mode == config.Observe
		v.unreachable = unregistered().Because("no single server has the name %q, route %q or cluster %q", o.Server, o.Route, o.Cluster)
		return
	}
	v.name, v.observing = found.Name, found.Mode == config.Observe
	switch {
	case o.Authenticated && found.Proxies != nil && !slices.ContainsFunc(o.Proxy, found.Proxies.Match):
		v.unreachable = mcp.Deny(mcp.EnvoyMisconfigured, "This proxy may not speak for the server. An operator must add it to the server's proxies.").
			Because("%s does not list %q", found.At("proxies").Where(), o.Proxy)
	case !v.Reachable(found):
		v.unreachable = unregistered().Because("%s does not list %q", found.At("environments").Where(), v.Environment)
	default:
		v.server = v.servers[found.Name]
	}
}

func unregistered() *mcp.Denial {
	return mcp.Deny(mcp.ServerUnregistered, "This server is not registered here, so it cannot be used. Do not retry; ask an operator to register it.")
}

func traceContext(parent, state string) telemetry.TraceContext {
	if parent == "" {
		return telemetry.TraceContext{}
	}
	return telemetry.TraceContext{Parent: printable.Clip(parent, 128), State: printable.Clip(state, 512)}
}

// Name returns the server's name if it is registered, else "".
func (v *Visit) Name() string {
	if v.server == nil {
		return ""
	}
	return v.name
}

// Observing reports whether traffic must pass unchanged.
func (v *Visit) Observing() bool { return v.observing }

// IsPassthrough reports whether the server takes bodies other than JSON-RPC on this path.
func (v *Visit) IsPassthrough(path string) bool {
	return v.server != nil && slices.Contains(v.server.Passthrough, path)
}

// SecretHeaders names the request headers that are for toolpin alone.
func (v *Visit) SecretHeaders() []string { return policy.KeyHeaders(v.headers) }

// Admit checks a request that carries no message. Only an event stream needs a
// caller, so that health checks and OAuth discovery work without one.
func (v *Visit) Admit(stream bool) *mcp.Denial {
	if v.unreachable != nil || !stream {
		return v.unreachable
	}
	_, d := v.checkIdentity(nil)
	return d
}

// Excluded returns why a registered server's config does not admit the caller, or nil.
func (v *Visit) Excluded() *mcp.Denial {
	if v.server == nil {
		return nil
	}
	return v.Admit(true)
}

// InSession reports whether the request names a session.
func (v *Visit) InSession() bool { return v.session != "" }

// Owner returns whose share of toolpin's memory the visit uses.
func (v *Visit) Owner() fair.Owner {
	return fair.Owner{Server: v.Name(), Caller: v.caller.User + "\n" + v.caller.Agent + "\n" + v.caller.Tenant + "\n" + v.credential()}
}
