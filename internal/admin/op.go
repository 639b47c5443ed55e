// Package admin holds what operators do: each use case, the HTTP API that
// serves them all, and its client.
//
// A use case is an [Op]. Defining one gives it a route, an access check and a
// typed client call.
package admin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"

	"toolpin/internal/audit"
	"toolpin/internal/codec"
	"toolpin/internal/operator"
)

// Op is a use case, served as POST /v1/NAME with In and Out as JSON.
type Op[In, Out any] struct{ name string }

// None is the input or output of an [Op] that has none.
type None struct{}

// Two that stand in a role's place: every operator, and whoever reaches the address. No role has such a name.
const (
	anyone    = ""
	strangers = "*"
)

type route struct {
	role string
	run  func(*request, io.Reader) (any, error)
}

var routes = map[string]route{}

func define[In, Out any](name, role string, run func(*request, In) (Out, error)) Op[In, Out] {
	routes[name] = route{role, func(r *request, body io.Reader) (any, error) {
		var in In
		text, err := io.ReadAll(body)
		if err == nil && len(bytes.TrimSpace(text)) > 0 {
			err = codec.UnmarshalExact(text, &in)
		}
		if err != nil {
			return nil, invalid(fmt.Errorf("the request's body: %w", err))
		}
		return run(r, in)
	}}
	return Op[In, Out]{name}
}

// A request is one operator's use of an [Op].
type request struct {
	*API
	ctx      context.Context //nolint:containedctx // It lasts as long as the HTTP request.
	operator *operator.Bearer
}

// narrowed makes a use case of a method of one kind of request.
func narrowed[Kind ~struct{ *request }, In, Out any](run func(Kind, In) (Out, error)) func(*request, In) (Out, error) {
	return func(r *request, in In) (Out, error) { return run(Kind{r}, in) }
}

// record makes an operator's action durable in the audit log. The action must not take effect if it fails.
func (r *request) record(action, reason string, record audit.Record) error {
	record.Event, record.Action, record.Operator, record.Note = cmp.Or(record.Event, audit.Operator), action, r.operator.Name, reason
	if err := r.Audit.Commit(record); err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	return nil
}

// Error is the API's refusal.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// invalid marks an error as the fault of the request's own form. It keeps nil.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return &Error{http.StatusBadRequest, err.Error()}
}
