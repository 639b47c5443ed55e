package mcp

import (
	"cmp"
	"strings"
	"time"

	"toolpin/internal/decision"
	"toolpin/internal/exchange"
	"toolpin/internal/mcp/session"
	"toolpin/internal/mcp/wire"
	"toolpin/internal/printable"
)

const maxRecordedPath = 256

// refused returns the call for a request that is refused as a whole. m is what can be made out of its message.
func (t *conversation) refused(m *wire.Message, r *exchange.Refusal) *session.Call {
	c, path := t.stream.NewCall(m, time.Now()), t.headers.Get(":path")
	// A query or a path's parameters may hold a session id or a secret.
	if end := strings.IndexAny(path, "?#;"); end >= 0 {
		path = path[:end]
	}
	c.Labels.Path = printable.Clip(path, maxRecordedPath)
	c.ErrorCode = func(*decision.Denial) int { return codeOf(denialOfRefusal(r), c.Awaits() && getsResult(c)) }
	return c
}

// errorCodeFor returns a call's [guard.Call.ErrorCode].
func errorCodeFor(c *session.Call) func(*decision.Denial) int {
	if getsResult(c) {
		return func(d *decision.Denial) int { return codeOf(wire.DenialOf(d), true) }
	}
	return func(d *decision.Denial) int { return codeOf(wire.DenialOf(d), false) }
}

// getsResult reports whether a denial can reach the client as a tool's result.
// A client that awaits a task discards any other result, but shows an error's text.
func getsResult(c *session.Call) bool { return c.BringsToolResult() && !c.AsTask }

func codeOf(d wire.Denial, asResult bool) int {
	if asResult && d.Status == 0 {
		return 0
	}
	return cmp.Or(d.Code, wire.CodeDenied)
}
