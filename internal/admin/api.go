package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/canvass"
	"toolpin/internal/codec"
	"toolpin/internal/discovery"
	"toolpin/internal/guard"
	"toolpin/internal/operator"
	"toolpin/internal/policy"
	"toolpin/internal/store"
	"toolpin/pinning"
)

const (
	// maxBody leaves room for a lock file of many servers.
	maxBody          = 256 << 20
	maxStrangersBody = 16 << 10
)

// Parts is what the use cases work on.
type Parts struct {
	Store       *store.DB
	Audit       *audit.Log
	Pins        *pinning.Registry
	VirtualKeys *policy.VirtualKeys
	Blocks      *policy.Blocks
	Calls       *calls.Ledger
	Operators   *operator.Directory
	Syncer      *discovery.Syncer
	Metrics     http.Handler
	Checks
}

// Checks is what only the guard can say.
type Checks interface {
	Snapshot() *guard.Snapshot
	Explain(context.Context, *guard.Supposition) (guard.Explanation, error)
	SchemaFault(*pinning.Pin) string
	Undeclared(*pinning.Pin) []string
	Mentions() []policy.Mention
	Served() policy.Served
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
	// replica is nil unless the store is shared.
	replica *canvass.Replica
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
		refusal := refusalOf(err, http.StatusConflict)
		w.WriteHeader(refusal.Status)
		out = refusal
	}
	_ = codec.Write(w, out) // The client has gone.
}

func (a *API) gate() operator.Gate {
	return operator.Gate{Store: a.Store, Operators: a.Operators, LocalToken: a.Token}
}

func (a *API) run(w http.ResponseWriter, r *http.Request) (any, error) {
	op := r.PathValue("op")
	route, known := routes[op]
	if route.role == strangers {
		return route.run(&request{API: a, ctx: r.Context()}, http.MaxBytesReader(w, r.Body, maxStrangersBody))
	}
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch bearer, err := a.gate().Admit(r.Context(), token); {
	case err != nil:
		return nil, refusalOf(err, http.StatusServiceUnavailable)
	case bearer.Shown != operator.Own && !slices.Contains(opens[bearer.Shown], op):
		return nil, &Error{http.StatusForbidden, "the review page cannot do this; use the command line"}
	case !known:
		return nil, &Error{http.StatusNotFound, "this toolpin has no such operation"}
	case route.role != anyone && !bearer.Holds(route.role):
		return nil, lacksRole(bearer, route.role)
	default:
		return route.run(&request{a, r.Context(), bearer}, http.MaxBytesReader(w, r.Body, maxBody))
	}
}

// refusalOf gives an error its status, where it does not imply one.
func refusalOf(err error, status int) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	if unknown, ok := errors.AsType[operator.Unknown](err); ok {
		return &Error{http.StatusUnauthorized, unknown.Error()}
	}
	return &Error{status, err.Error()}
}

func lacksRole(who *operator.Bearer, role string) error {
	return &Error{http.StatusForbidden, fmt.Sprintf("operator %s lacks the role %s", who.Name, role)}
}
