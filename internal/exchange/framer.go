package exchange

import (
	"errors"

	"toolpin/internal/decision"
	"toolpin/internal/guard"
	"toolpin/internal/sse"
	"toolpin/internal/strictjson"
)

// A framing is how a response body is divided into messages.
type framing uint8

const (
	// discarded lets nothing through. It is the zero value, so a body without headers is not released.
	discarded framing = iota
	// opaque is a body that no client reads as messages.
	opaque
	// page is such a body where it must be sealed, and so is held until it is whole.
	page
	// unsniffed waits for the body's first bytes.
	unsniffed
	document
	// trailing is what follows a whole document.
	trailing
	events
)

// maxPreview is the size of the largest body that a conversation previews.
const maxPreview = 64 << 10

// A framer gives a conversation each whole message of a response's body.
type framer struct {
	visit *guard.Visit
	talk  Conversation
	head
	framing  framing
	inflater *inflater
	// mayBeMislabelled is set until the first bytes of a reply that is typed as events.
	mayBeMislabelled bool
	// unread says that the server has no more part in the stream, which stays open for news.
	unread bool

	previewed []byte
	// scanned is what boundary has seen of a document, and unscanned what follows that.
	scanned, unscanned rope
	boundary           strictjson.Boundary
	events             sse.Reader

	out Output
	// silent says that the caller may be sent nothing but denials.
	silent bool
	// cutOff is why nothing more can reach the client, and broken is set where it can only be told by a reset.
	cutOff *decision.Denial
	broken error
}

// begin leaves the body opaque. end says that there is none.
func (f *framer) begin(h head, end bool) {
	f.head, f.framing, f.events.Limit = h, opaque, int(f.visit.Limits.ResponseBytes)
	if f.Preview && end {
		f.preview(nil, true)
	}
}

// choose sets the framing as far as the head tells it.
func (f *framer) choose(coding string) *decision.Denial {
	readAsMessages := f.succeeded() && (f.isEvents() || f.isJSON() || f.listens)
	switch {
	case f.isEvents() && f.isJSON():
		return decision.BadResponse("its Content-Type names both JSON and an event stream")
	case readAsMessages && !isUTF8(f.contentType):
		return decision.BadResponse("its charset is not UTF-8")
	case f.Reply && !f.isEvents() && !f.isJSON():
		return decision.BadResponse("it is neither JSON nor an event stream")
	}
	if coding != "" {
		f.inflater = newInflater(coding, f.events.Limit)
	}
	switch unreadable := coding != "" && f.inflater == nil; {
	case unreadable && f.isErrorPage() && !f.talk.Seals():
		f.Preview = false
	case unreadable:
		return decision.BadResponse("it is compressed with something other than gzip or deflate")
	case f.isEvents() && f.succeeded():
		f.framing, f.mayBeMislabelled = events, f.Reply
	default:
		f.framing = unsniffed
	}
	return nil
}

func (f *framer) held() int { return f.scanned.size + f.unscanned.size + f.events.Held() }

func (f *framer) isBetweenEvents() bool {
	return f.framing == events && f.inflater == nil && f.held() == 0
}

func (f *framer) read(chunk []byte, end bool) {
	if f.unread {
		return
	}
	if f.inflater != nil && f.framing != discarded {
		chunk = f.inflate(chunk, end)
	}
	if f.Preview {
		chunk = f.preview(chunk, end)
	}
	if f.Preview {
		return
	}
	if f.mayBeMislabelled {
		chunk = f.relabel(chunk)
	}
	if f.framing == unsniffed {
		chunk = f.sniff(chunk, end)
	}
	switch f.framing {
	case opaque:
		f.out.Emit(chunk)
	case page:
		f.readPage(chunk, end)
	case document:
		f.readDocument(chunk, end)
	case trailing:
		f.readTrailing(chunk)
	case events:
		f.readEvents(chunk, end)
	case discarded, unsniffed:
	}
}

func (f *framer) inflate(chunk []byte, end bool) []byte {
	plain, err := f.inflater.inflate(chunk, end)
	switch {
	case errors.Is(err, errInflatedTooLarge):
		f.giveUp(OversizedReply(&f.visit.Limits))
	case err != nil && f.framing != trailing:
		f.giveUp(decision.BadResponse("it does not decompress"))
	}
	return plain
}

// preview holds the body until it is whole or too large, and then returns it.
func (f *framer) preview(chunk []byte, end bool) []byte {
	body := append(f.previewed, chunk...) //nolint:gocritic // previewed is replaced below.
	fits := len(body) <= maxPreview
	if fits && !end {
		f.previewed = body
		return nil
	}
	if fits {
		f.talk.Preview(body)
	}
	f.Preview, f.previewed = false, nil
	return body
}

func (f *framer) readEvents(chunk []byte, end bool) {
	for event := range f.events.Read(chunk, end) {
		if f.silent && !CanHoldMessage(event.Data) {
			continue
		}
		if d := f.talk.Event(&event, &f.out); d != nil {
			f.breakOff(d)
		}
	}
}

func (f *framer) end() {
	if f.framing == events {
		f.talk.EndEvents(&f.out)
	}
	if lostErrorPage := f.cutOff != nil && len(f.out.bytes) > 0 && !f.succeeded(); lostErrorPage && f.talk.Awaited() != nil {
		f.talk.FailDocument(f.cutOff)
	}
}

// giveUp stops reading the response, and tells whoever waits.
func (f *framer) giveUp(d *decision.Denial) {
	switch {
	case f.framing == events && f.talk.Awaited() != nil:
		f.talk.FailEvents(d, &f.out)
	case f.framing == document || f.framing == unsniffed:
		f.out.Emit([]byte(f.talk.FailDocument(d).Body))
	case f.framing == page && !f.succeeded():
		f.visit.Withhold(nil, d)
	case f.framing != trailing && f.framing != discarded:
		f.breakOff(d)
	}
	f.discard()
}

func (f *framer) discard() {
	f.framing, f.Preview, f.previewed = discarded, false, nil
	f.scanned, f.unscanned, f.events = rope{}, rope{}, sse.Reader{}
}

func (f *framer) breakOff(d *decision.Denial) {
	f.visit.Withhold(nil, d)
	f.broken = resetFor(d)
}

func resetFor(d *decision.Denial) error { return errors.New(string(d.Reason) + ": " + d.Detail) }
