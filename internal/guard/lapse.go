package guard

import (
	"context"
	"time"

	"toolpin/internal/mcp"
)

// A caller's standing can lapse while its response is open: its key is revoked or expires. On a stream
// that only listens, so does its token, since the client opens that again with a new one.

// lapsesAt returns when the caller's credentials expire, or zero for never.
func (v *Visit) lapsesAt(listening bool) time.Time {
	// A 2024-11-05 session ends with its stream, and its client renews the token on the POSTs alone.
	return v.caller.Expiry(v.began, listening && !v.legacy)
}

// CanLapse reports whether [Visit.InDoubt] can ever hold.
func (v *Visit) CanLapse(listening bool) bool {
	return v.caller.Key != nil || !v.lapsesAt(listening).IsZero()
}

// InDoubt reports whether [Visit.Readmit] is due.
func (v *Visit) InDoubt(listening bool) bool {
	return v.caller.Key != nil && v.keys.Err() != nil || v.hasExpired(listening)
}

func (v *Visit) hasExpired(listening bool) bool {
	at := v.lapsesAt(listening)
	return !at.IsZero() && time.Until(at) <= 0
}

// WhenInDoubt has f called, on another goroutine, once [Visit.InDoubt] may hold.
func (v *Visit) WhenInDoubt(listening bool, f func()) (stop func()) {
	ctx, cancel := context.Background(), context.CancelFunc(func() {})
	if v.caller.Key != nil {
		ctx = v.keys
	}
	if at := v.lapsesAt(listening); !at.IsZero() {
		ctx, cancel = context.WithDeadline(ctx, at)
	}
	unregister := context.AfterFunc(ctx, f)
	return func() {
		unregister()
		cancel()
	}
}

// Readmit returns why the caller may be sent nothing more, or nil.
func (v *Visit) Readmit(listening bool) *mcp.Denial {
	v.keys = v.guard.Keys.Unchanged()
	if _, d := v.policy.Identify(v.origin.Credentials, v.guard.Keys); d != nil {
		return d
	}
	if v.hasExpired(listening) {
		return mcp.Deny(mcp.Unauthenticated, "The token has expired. Open the stream again with a new one.").Because("the token has expired")
	}
	return nil
}
