package admin

import (
	"errors"

	"toolpin/internal/audit"
	"toolpin/internal/operator"
)

// The use cases that let an operator into the review page. A link is traded for a session,
// which the page sends as a bearer token. No cookie is set: every port of a host would get it.
var (
	MakeLink = define("session/link", anyone, func(r *request, _ None) (operator.Pass, error) { return r.operator.MakeLink(r.ctx) })
	SignIn   = define("session/open", anyone, (*request).signIn)
	SignOut  = define("session/close", anyone, (*request).signOut)
)

// opens names the only operations that a pass is good for. None of them makes a token that lasts longer.
var opens = map[operator.Kind][]string{
	operator.Link: {"session/open"},
	operator.Session: {
		"session/close", "operators/self", "review/overview", "review/show", "review/approve", "review/reject",
		"pins/diff", "pins/history", "pins/approve", "pins/reject", "pins/revoke",
		"approvals/show", "approvals/approve", "approvals/deny", "calls/clear", "audit/tail", "audit/activity",
	},
}

var errNoPass = invalid(errors.New("only the review page signs in and out; run `toolpin ui`"))

func (r *request) signIn(None) (operator.Pass, error) {
	if r.operator.Shown != operator.Link {
		return operator.Pass{}, errNoPass
	}
	pass, err := r.operator.SignIn(r.ctx)
	if err == nil {
		// Nobody has the token unless this succeeds.
		err = r.record("sign_in", "", audit.Record{})
	}
	return pass, err
}

func (r *request) signOut(None) (None, error) {
	if r.operator.Shown != operator.Session {
		return None{}, errNoPass
	}
	return None{}, r.operator.SignOut(r.ctx)
}
