package exchange

import (
	"bytes"
	"errors"

	"toolpin/internal/mcp"
)

// ResponseBody takes the next chunk, which must never change afterwards, and
// returns the bytes that may go to the client now. After an error, the response must be reset.
func (x *Exchange) ResponseBody(chunk []byte, end bool) (out []byte, err error) {
	if (x.idle || x.listens) && x.visit.Stale() {
		x.refresh()
	}
	x.recheckCaller()
	x.hold(&x.holding.released, 0)
	if x.framing == opaque && x.inflater == nil && x.refusal == nil {
		x.out = chunk
	} else {
		x.read(chunk, end)
	}
	if end {
		x.finish()
	}
	out, x.out = x.out, nil
	if x.visit.Observing() && !errors.Is(x.broken, errModeChanged) {
		return chunk, nil
	}
	if !end && x.framing == events {
		x.noteRelease(len(out))
	}
	return out, x.broken
}

// ResponseCutOff ends a response to which no byte can be added. If some are still due, it must be reset, and the error says why.
func (x *Exchange) ResponseCutOff(cause string) error {
	d := mcp.Garbled(cause)
	if !x.visit.Observing() {
		x.cutOff = d
		x.visit.CutOff(d)
	}
	recorded := x.visit.Withheld()
	out, err := x.ResponseBody(nil, true)
	if len(out) == 0 || err != nil {
		return err
	}
	if x.visit.Withheld() == recorded {
		x.visit.Withhold(nil, d)
	}
	return resetFor(d)
}

var errModeChanged = errors.New("the mode changed inside an event, or in a stream that was not read")

// refresh moves a stream that only listens to the new config. Observe mode has
// released the server's own bytes, so a change of mode needs a clean cut between events.
func (x *Exchange) refresh() {
	observed := x.visit.Observing()
	x.visit.Refresh()
	betweenEvents := x.framing == events && x.inflater == nil && x.events.Held() == 0 && x.held.size == 0
	if observed != x.visit.Observing() && !betweenEvents {
		x.broken = errModeChanged
	}
	if x.lapsed == nil {
		x.noteLapse(x.visit.Excluded())
	}
}

func (x *Exchange) read(chunk []byte, end bool) {
	if x.inflater != nil && x.framing != discard {
		var err error
		if chunk, err = x.inflater.inflate(chunk, end); errors.Is(err, errInflatedTooLarge) {
			x.giveUp(x.oversizedReply())
		} else if err != nil && x.framing != trailing {
			x.giveUp(mcp.Garbled("it does not decompress"))
		}
	}
	if x.refusal != nil {
		var judged bool
		if chunk, judged = x.judgeRefusal(chunk, end); !judged {
			return
		}
	}
	if x.framing == unknownFraming {
		chunk = x.sniff(chunk, end)
	}
	switch x.framing {
	case opaque:
		x.emit(chunk)
	case page:
		x.readPage(chunk, end)
	case document:
		x.readDocument(chunk, end)
	case trailing:
		x.readTrailing(chunk)
	case events:
		x.readEvents(chunk, end)
	case discard, unknownFraming:
	}
	if d := x.hold(&x.holding.response, x.held.size+x.unscanned.size+x.events.Held()); d != nil {
		x.giveUp(d)
	}
}

func (x *Exchange) finish() {
	if x.dropped != nil && x.framing == events && len(x.awaited) > 0 {
		x.emit([]byte("\n\n")) // The server may have stopped inside an event.
		x.emitEvents(x.abandon(x.dropped))
	}
	if x.cutOff != nil && len(x.out) > 0 && !x.succeeded() {
		x.abandon(x.cutOff)
	}
	// The client may resume as soon as the stream has ended.
	x.visit.SaveEvents()
	x.leaveUnanswered(true)
}

// giveUp stops reading the response, and tells whoever waits.
func (x *Exchange) giveUp(d *mcp.Denial) {
	switch was := x.framing; {
	case was == events && len(x.awaited) > 0:
		x.emitEvents(x.abandon(d))
	case was == document || was == unknownFraming:
		x.emitDocument(x.failure(d), x.batch)
	case was == page && !x.succeeded():
		x.visit.Withhold(nil, d)
	case was != trailing && was != discard:
		x.breakOff(d)
	}
	x.framing, x.documentReader, x.events, x.refusal = discard, documentReader{}, mcp.EventReader{}, nil
	x.hold(&x.holding.response, 0)
}

func (x *Exchange) breakOff(d *mcp.Denial) {
	x.visit.Withhold(nil, d)
	x.broken = resetFor(d)
}

func resetFor(d *mcp.Denial) error { return errors.New(string(d.Reason) + ": " + d.Detail) }

// failure returns the errors that stand in for a whole refused document.
func (x *Exchange) failure(d *mcp.Denial) []string {
	if replies := x.abandon(d); len(replies) > 0 {
		return replies
	}
	return []string{x.visit.Reject(noID, d)}
}

func (x *Exchange) oversizedReply() *mcp.Denial {
	d := mcp.Exceeds("The server's reply", "limits.responseBytes", x.visit.Limits.ResponseBytes)
	d.Text += " The request itself did reach the server."
	return d
}

// emit releases bytes, without a copy if they are the first of this chunk.
func (x *Exchange) emit(text []byte) {
	if len(x.out) == 0 {
		x.out = text[:len(text):len(text)]
	} else {
		x.out = append(x.out, text...)
	}
}

// canHoldMessage reports whether text has a brace. Without one, no parser finds a message in it.
func canHoldMessage(text []byte) bool { return bytes.IndexByte(text, '{') >= 0 }
