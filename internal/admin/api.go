package admin

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/codec"
	"toolpin/internal/discovery"
	"toolpin/internal/guard"
	"toolpin/internal/policy"
	"toolpin/internal/store"
	"toolpin/pinning"
)

// maxBody leaves room for a lock file of many servers.
const maxBody = 256 << 20

// Parts is what the use cases work on.
type Parts struct {
	Store     *store.DB
	Audit     *audit.Log
	Pins      *pinning.Registry
	Keys      *policy.VirtualKeys
	Blocks    *policy.Blocks
	Calls     *calls.Ledger
	Operators *policy.Operators
	Syncer    *discovery.Syncer
	Metrics   http.Handler
	Checks
}

// Checks is what only the guard can say.
type Checks interface {
	Snapshot() *guard.Snapshot
	Explain(context.Context, *guard.Supposition) (guard.Explanation, error)
	SchemaFault(*pinning.Pin) string
	Undeclared(*pinning.Pin) []string
}

// API serves the admin address.
type API struct {
	Parts
	// Token is the local operator's.
	Token    string
	AuditDir string
	Version  string
	// Ready returns why traffic cannot flow, or nil.
	Ready func() error

	names names
	board board
}

// Handler serves the use cases, and without a token the probes, the metrics and the review page's files.
func (a *API) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", a.serveReadiness)
	mux.Handle("GET /metrics", a.Metrics)
	mux.HandleFunc("POST /v1/{op...}", a.serveOp)
	mux.HandleFunc("GET /{$}", servePage)
	mux.HandleFunc("GET /page/{file}", servePage)
	return confine(mux)
}

func (a *API) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if err := a.Ready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

func (a *API) serveOp(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	out, err := a.run(w, r)
	if file, isFile := out.(download); isFile {
		if err = file.serve(w); err == nil {
			return
		}
	}
	if err != nil {
		refusal, ok := errors.AsType[*Error](err)
		if !ok {
			refusal = &Error{http.StatusConflict, err.Error()}
		}
		w.WriteHeader(refusal.Status)
		out = refusal
	}
	_ = codec.Write(w, out) // The client has gone.
}

func (a *API) run(w http.ResponseWriter, r *http.Request) (any, error) {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	asked := &request{Parts: &a.Parts, api: a, ctx: r.Context()}
	route, known := routes[r.PathValue("op")]
	switch err := asked.identify(token, r.PathValue("op")); {
	case err != nil:
		return nil, err
	case !known:
		return nil, &Error{http.StatusNotFound, "this toolpin has no such operation"}
	case route.role != anyone && !asked.operator.Holds(route.role):
		return nil, lacksRole(asked.operator, route.role)
	}
	return route.run(asked, http.MaxBytesReader(w, r.Body, maxBody))
}

// identify finds the operator behind a token: their own, a sign-in link's or a session's.
func (r *request) identify(token, op string) error {
	for _, kind := range []passKind{link, session} {
		if strings.HasPrefix(token, kind.prefix) {
			return r.admit(kind, token, op)
		}
	}
	r.tokenHash = store.Hash(token)
	r.operator = r.api.operator(r.tokenHash)
	if held := r.Store.Held(); r.operator == nil && held != nil {
		return &Error{http.StatusUnauthorized, held.Error() + "; until then only the local token works, with --state"}
	}
	if r.operator == nil {
		return &Error{http.StatusUnauthorized, "the token is missing or not known; use --state, or set $TOOLPIN_TOKEN to one from `toolpin operators add`"}
	}
	return nil
}

func lacksRole(operator *policy.Operator, role string) error {
	return &Error{http.StatusForbidden, fmt.Sprintf("operator %s lacks the role %s", operator.Name, role)}
}

// operator returns whose token has this hash, or nil.
func (a *API) operator(tokenHash string) *policy.Operator {
	if subtle.ConstantTimeCompare([]byte(tokenHash), []byte(store.Hash(a.Token))) == 1 {
		return &policy.Operator{Name: policy.LocalOperator}
	}
	if a.Store.Held() != nil {
		return nil
	}
	return a.Operators.Verify(tokenHash)
}
