package admin

import (
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"time"

	"toolpin/internal/audit"
	"toolpin/internal/codec"
	"toolpin/internal/store"
)

// The use cases that let an operator into the review page. A link is traded for a session,
// which the page sends as a bearer token. No cookie is set: every port of a host would get it.
var (
	MakeLink = define("session/link", anyone, func(r *request, _ None) (Pass, error) { return r.issue(link, store.Tx{}) })
	SignIn   = define("session/open", anyone, (*request).signIn)
	SignOut  = define("session/close", anyone, (*request).signOut)
)

// Pass is a link's or a session's token, which is shown only this once.
type Pass struct {
	Token    string    `json:"token"`
	Operator string    `json:"operator"`
	Expires  time.Time `json:"expires"`
}

// A passKind is a sort of short-lived token that stands in for an operator's own.
type passKind struct {
	prefix  string
	lasts   time.Duration
	refusal string
	// opens names the only operations that it is good for. None of them makes a token that lasts longer.
	opens []string
}

var (
	link = passKind{"tpl_", 2 * time.Minute, "this sign-in link is used, expired or for another toolpin; run `toolpin ui` again", []string{"session/open"}}

	session = passKind{"tps_", 8 * time.Hour, "this session has ended; run `toolpin ui` again", []string{
		"session/close", "operators/self", "review/overview", "review/show", "review/approve", "review/reject",
		"pins/diff", "pins/history", "pins/approve", "pins/reject", "pins/revoke",
		"approvals/show", "approvals/approve", "approvals/deny", "calls/clear", "audit/tail", "audit/activity",
	}}
)

// storedPass is kept under the hash of its token.
type storedPass struct {
	Version int `json:"version"`
	// For is the hash of the operator's own token, which is looked up at each use. So a pass
	// ends with its operator, and the local operator's means nothing to another process.
	For     string    `json:"for"`
	Expires time.Time `json:"expires"`
	// Epoch keeps an imported backup from reviving a used pass.
	Epoch string `json:"epoch,omitempty"`
}

func passKey(token string) string { return "pass/" + store.Hash(token) }

// holder returns the hash of the token that a stored pass stands in for, or "".
func holder(value []byte, epoch string, now time.Time) string {
	var pass storedPass
	if codec.Unmarshal(value, &pass) != nil || pass.Version != 1 || pass.Epoch != epoch || !now.Before(pass.Expires) {
		return ""
	}
	return pass.For
}

// admit makes r the request of a pass's operator.
func (r *request) admit(kind passKind, token, op string) (err error) {
	if r.pass, err = r.Store.Get(r.ctx, passKey(token)); err != nil {
		return &Error{http.StatusServiceUnavailable, err.Error()}
	}
	r.pass.Key, r.tokenHash = passKey(token), holder(r.pass.Value, r.Store.Epoch(), time.Now())
	if r.operator = r.api.operator(r.tokenHash); r.operator == nil {
		return &Error{http.StatusUnauthorized, kind.refusal}
	}
	if !slices.Contains(kind.opens, op) {
		return &Error{http.StatusForbidden, "the review page cannot do this; use the command line"}
	}
	return nil
}

// issue stores a new pass for the operator, together with tx.
func (r *request) issue(kind passKind, tx store.Tx) (Pass, error) {
	pass := Pass{kind.prefix + rand.Text(), r.operator.Name, time.Now().UTC().Add(kind.lasts)}
	value := codec.MustMarshal(storedPass{1, r.tokenHash, pass.Expires, r.Store.Epoch()})
	tx.Writes = append(tx.Writes, store.Write{Key: passKey(pass.Token), Value: value, TTL: kind.lasts})
	return pass, r.Store.Commit(r.ctx, tx)
}

// spend deletes the pass that the request came with, unless another request has.
func (r *request) spend() store.Tx {
	return store.Tx{Writes: []store.Write{{Key: r.pass.Key, Conditional: true, Version: r.pass.Version}}}
}

var errNoPass = invalid(errors.New("only the review page signs in and out; run `toolpin ui`"))

func (r *request) signIn(None) (Pass, error) {
	if r.pass.Key == "" {
		return Pass{}, errNoPass
	}
	pass, err := r.issue(session, r.spend())
	if errors.Is(err, store.ErrConflict) {
		return Pass{}, &Error{http.StatusUnauthorized, link.refusal}
	}
	if err == nil {
		// Nobody has the token unless this succeeds.
		err = r.record("sign_in", "", audit.Record{})
	}
	return pass, err
}

func (r *request) signOut(None) (None, error) {
	if r.pass.Key == "" {
		return None{}, errNoPass
	}
	return None{}, r.Store.Commit(r.ctx, r.spend())
}
