package extproc

import (
	"bytes"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// In STREAMED mode, Envoy keeps each chunk until it is answered. So while more
// of a message is on its way, toolpin answers nothing, and need not send the
// message back. It stops waiting well within Envoy's default message_timeout,
// and after a pause, which is how a full buffer in Envoy shows.
const (
	maxPause      = 10 * time.Millisecond
	maxUnanswered = 80 * time.Millisecond
)

// refusalPause is how long headers wait for a body that decides whether the call can be repeated.
// If the body is whole by then, Envoy sends it to toolpin before it releases the headers.
const refusalPause = 50 * time.Millisecond

var errCutShort = errors.New("the response was cut short; the audit log has the reason")

func (s *stream) responseHeaders(m *message) error {
	if s.response != awaitingHeaders {
		return errOutOfOrder
	}
	s.response = phaseAfter(m.end)
	if s.withheld != nil {
		// Envoy has answered the request itself, so the rest of it goes nowhere.
		s.request, s.withheld = ended, nil
	}
	instruction := s.exchange.ResponseHeaders(m.headers, m.end, m.neverSent())
	switch {
	case m.end || instruction.Reply != nil:
	case s.exchange.Previews():
		s.heldHeaders, s.headersDue = new(instruction), time.Now().Add(refusalPause)
		return nil
	case s.responseMode == fullDuplex && !s.exchange.Deadline().IsZero():
		// Envoy takes no body from toolpin before it has sent some, so until then only a whole reply can tell of a timeout.
		s.heldHeaders = new(instruction)
		return nil
	}
	return s.answerHeaders(responseHeaders, &instruction)
}

func (s *stream) releaseHeaders() error {
	instruction := s.heldHeaders
	s.heldHeaders = nil
	if instruction == nil {
		return nil
	}
	return s.answerHeaders(responseHeaders, instruction)
}

func (s *stream) responseBody(chunk []byte, end bool) error {
	if s.response == ended && s.responseMode == fullDuplex {
		return nil // Envoy can repeat the last chunk of a large body.
	}
	out, err := s.inspect(chunk, end)
	switch {
	case err != nil:
		return err
	case s.responseMode == fullDuplex:
		return s.echo(responseBody, out, s.response == ended)
	case len(out) > 0 || end || s.cleared:
		return s.answerChunks(out, chunk)
	}
	now := time.Now()
	if len(s.unanswered) == 0 {
		s.unansweredSince = now
	}
	s.unanswered = append(s.unanswered, chunk)
	if now.Sub(s.unansweredSince) > maxUnanswered {
		return s.answerChunks(nil)
	}
	s.chunkDue = now.Add(maxPause)
	return nil
}

// answerChunks answers the unanswered chunks and then these, so that Envoy releases exactly out.
func (s *stream) answerChunks(out []byte, latest ...[]byte) (err error) {
	chunks := latest
	if len(s.unanswered) > 0 {
		chunks = append(s.unanswered, latest...) //nolint:gocritic // unanswered is dropped below.
	}
	s.unanswered, s.cleared = nil, len(out) == 0
	for i := 0; i < len(chunks) && err == nil; i++ {
		a := answer{kind: responseBody}
		switch rest, same := bytes.CutPrefix(out, chunks[i]); {
		case same && (len(rest) == 0 || i < len(chunks)-1):
			out = rest
		case len(out) == 0:
			a.change = clearBody
		default:
			a.change, a.body, out = replaceBody, out, nil
		}
		err = s.send(a)
	}
	return err
}

func (s *stream) inspect(chunk []byte, end bool) ([]byte, error) {
	if s.response != inBody {
		return nil, errOutOfOrder
	}
	out, fault := s.exchange.ResponseBody(chunk, end)
	// Outside full duplex, Envoy takes answers only in the order of its messages.
	if s.responseMode != fullDuplex || !s.exchange.Previews() {
		if err := s.releaseHeaders(); err != nil {
			return nil, err
		}
	}
	if fault != nil {
		return nil, reset(fault)
	}
	s.bodyBegan = true
	s.response = phaseAfter(end && !s.exchange.Outlasts())
	return out, nil
}

func reset(cause error) error { return status.Error(codes.Aborted, "toolpin: "+cause.Error()) }

func (s *stream) responseTrailers() error {
	if s.response == inBody && s.responseMode != fullDuplex && len(s.unanswered) == 0 {
		// STREAMED can only answer a chunk, and there is none. A reset at least tells the client.
		if err := s.exchange.ResponseCutOff("trailers ended the response inside a message"); err != nil {
			return reset(err)
		}
		s.response = ended
		return s.send(answer{kind: responseTrailers})
	}
	out, err := s.inspect(nil, true)
	s.response = ended // No stream outlasts its trailers.
	switch {
	case err != nil:
	case s.responseMode == fullDuplex:
		err = s.echo(responseBody, out, false)
	default:
		err = s.answerChunks(out)
	}
	if err != nil {
		return err
	}
	return s.send(answer{kind: responseTrailers})
}

// cutResponse ends a response that is overdue or interrupted.
func (s *stream) cutResponse() error {
	switch cut := s.exchange.CutResponse(s.response != awaitingHeaders && s.heldHeaders == nil); {
	case cut == nil:
		return nil
	case cut.Reply != nil:
		return s.send(answer{reply: cut.Reply})
	case cut.Err != nil:
		return reset(cut.Err)
	case s.responseMode != fullDuplex || !s.bodyBegan:
		// STREAMED can only answer a chunk, and cannot end the response.
		return reset(errCutShort)
	default:
		s.replied = true
		return s.echo(responseBody, cut.Rest, true)
	}
}
