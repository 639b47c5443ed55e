package exchange

import (
	"slices"

	"toolpin/internal/guard"
	"toolpin/internal/mcp"
)

// maxRefusal is the size of the largest body that can show that a call did not run.
const maxRefusal = 64 << 10

// A refusal is a response that may show that its calls did not run. Its body is held until it is whole.
type refusal struct {
	mcp.HTTPError
	body []byte
}

// suspectRefusal starts to hold a response on which a grant, a code or a key depends.
func (x *Exchange) suspectRefusal(headers mcp.Headers) {
	if x.succeeded() || !slices.ContainsFunc(x.awaited, (*guard.Call).RunsOnce) {
		return
	}
	if fault := (mcp.HTTPError{Status: x.status, Headers: headers, InSession: x.visit.InSession()}); fault.MayPrecedeDispatch() {
		x.refusal = &refusal{HTTPError: fault}
	}
}

// MayGiveBack reports whether the rest of the response decides if its calls can be repeated.
// A client may repeat one as soon as it has the headers, so those should wait a moment.
func (x *Exchange) MayGiveBack() bool { return x.refusal != nil }

// judgeRefusal takes the next chunk, and returns the body so far once there is no more to wait for.
func (x *Exchange) judgeRefusal(chunk []byte, end bool) (body []byte, judged bool) {
	r := x.refusal
	r.body = append(r.body, chunk...)
	fits := len(r.body) <= maxRefusal
	if fits && !end {
		return nil, false
	}
	if fits && r.PrecedesDispatch(r.body) {
		x.giveBack()
	}
	x.refusal = nil
	return r.body, true
}

func (x *Exchange) giveBack() {
	for _, c := range x.awaited {
		x.visit.NotRun(c)
	}
}
