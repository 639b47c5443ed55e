package extproc

import (
	"errors"

	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	"google.golang.org/protobuf/encoding/protowire"
)

// In STREAMED mode toolpin can only answer a chunk. So that it can speak first on a stream
// where a client listens, it switches that one response to full duplex.

// overrideKey is the gRPC initial metadata by which Envoy says that it allows the switch. It refuses one silently.
const overrideKey = "x-toolpin-mode-override"

var errPostponed = errors.New("the stream is reset so that its client hears of a changed list")

// chooseResponseMode reports whether the answer to the request's headers must switch the response to full duplex.
func (s *stream) chooseResponseMode() (switches bool) {
	// Envoy ignores an override where a direction is full duplex already.
	switches = s.responseMode != fullDuplex && s.requestMode != fullDuplex &&
		s.exchange.WantsDuplex() && streamMetadata(s.grpc.Context(), overrideKey) == "true"
	if switches {
		s.responseMode = fullDuplex
	}
	if s.responseMode == fullDuplex {
		s.exchange.SetDuplex()
	}
	return switches
}

// duplexOverride writes mode_override, with the one mode that Envoy is told to allow.
func (w *writer) duplexOverride() {
	const send = uint64(filterv3.ProcessingMode_SEND)
	mode := w.open(9)
	id := protowire.Number(1)
	for _, value := range [...]uint64{send, send, uint64(filterv3.ProcessingMode_BUFFERED), uint64(fullDuplex), send, send} {
		w.number(id, value)
		id++
	}
	w.close(mode)
}

// tell sends what toolpin has to say of its own. Envoy takes no body from toolpin before it has sent some.
func (s *stream) tell() error {
	switch {
	case s.replied || s.response != inBody || s.heldHeaders != nil || !s.exchange.HasNews():
		return nil
	case s.responseMode == fullDuplex && s.bodyBegan:
		return s.echo(responseBody, s.exchange.News(), false)
	case s.exchange.Postpone():
		return reset(errPostponed)
	default:
		return nil
	}
}
