package exchange

import (
	"bytes"
	"regexp"
	"slices"

	"toolpin/internal/decision"
	"toolpin/internal/sse"
	"toolpin/internal/strictjson"
)

const (
	jsonSpace  = " \t\r\n"
	smallChunk = 4096
)

var eventField = regexp.MustCompile(`^(data|event|id|retry)?:`)

// sniff chooses the framing by the body's first bytes, since a client may parse
// a body whatever its declared type. Once it has, it returns the body so far.
func (f *framer) sniff(chunk []byte, end bool) []byte {
	body := f.scanned.take(chunk)
	text := bytes.TrimPrefix(body, []byte(sse.BOM))
	// An error page may well start with a bracket.
	first := bytes.TrimLeft(text, jsonSpace+"[")
	// An HTTP error that is typed as an event stream is more often plain text or JSON.
	mayBeEvents := f.isEvents() && !f.succeeded()
	tooShort := len(first) == 0 || bytes.HasPrefix([]byte(sse.BOM), body) || mayBeEvents && len(first) < len("event:")
	undecided := tooShort && !end
	startsObject := len(first) > 0 && first[0] == '{'
	passesForJSON := f.isJSON() && !f.listens && mayHideMessage(text)
	switch {
	case undecided && len(body) < smallChunk:
		f.scanned.add(body)
		return nil
	case len(body) == 0:
		f.framing = opaque
	case undecided, f.Reply, startsObject, passesForJSON:
		f.framing = document
		return text
	case f.isReadAsEvents(), mayBeEvents && eventField.Match(first):
		f.framing = events
	default:
		f.framing = f.plainFraming()
	}
	return body
}

// relabel takes a reply for plain JSON if it starts as that, whatever its type says. It returns what to read of the chunk.
func (f *framer) relabel(chunk []byte) []byte {
	text := bytes.TrimLeft(bytes.TrimPrefix(chunk, []byte(sse.BOM)), jsonSpace)
	f.mayBeMislabelled = len(text) == 0
	if startsJSON := len(text) > 0 && (text[0] == '{' || text[0] == '['); startsJSON && f.framing == events {
		f.framing = document
		return text
	}
	return chunk
}

func (h *head) isReadAsEvents() bool { return h.listens && h.succeeded() }

// mayHideMessage reports whether text starts as an array does, or as UTF-16, UTF-32 or a second BOM.
func mayHideMessage(text []byte) bool {
	text = bytes.TrimLeft(text, jsonSpace)
	return len(text) > 0 && bytes.IndexByte([]byte("[\x00\xef\xfe\xff"), text[0]) >= 0
}

// readDocument looks for the value's end only where that saves a wait, or a body is more than one value.
func (f *framer) readDocument(chunk []byte, end bool) {
	fits := f.held()+len(chunk) <= f.events.Limit
	surelyGoesOn := !end && len(chunk) > smallChunk && !endsInBracket(chunk)
	switch {
	case fits && surelyGoesOn:
		f.unscanned.add(chunk)
		return
	case fits && end:
		whole := rope{slices.Concat(f.scanned.pieces, f.unscanned.pieces), f.held()}
		chunk = whole.take(chunk)
		f.scanned, f.unscanned, f.boundary = rope{}, rope{}, strictjson.Boundary{}
		if root, fault := ParseReply(chunk, &f.visit.Limits); fault == nil && root.Kind() == strictjson.Object {
			f.framing = trailing
			f.out.Emit(f.talk.Document(chunk, root, nil))
			return
		}
	}
	f.scanDocument(f.unscanned.take(chunk), end)
}

func endsInBracket(chunk []byte) bool {
	chunk = bytes.TrimRight(chunk, jsonSpace)
	return bytes.HasSuffix(chunk, []byte("}")) || bytes.HasSuffix(chunk, []byte("]"))
}

func (f *framer) scanDocument(chunk []byte, end bool) {
	n, closed := f.boundary.Scan(chunk)
	if f.scanned.size+n > f.events.Limit {
		f.giveUp(OversizedReply(&f.visit.Limits))
		return
	}
	if !closed && !end {
		f.scanned.add(chunk)
		return
	}
	text, rest := f.scanned.take(chunk[:n]), chunk[n:]
	// A client that asked for events may read them from whatever follows.
	if !CanHoldMessage(text) && !f.Reply && !f.isReadAsEvents() {
		f.framing = f.plainFraming()
		f.readPage(slices.Concat(text, rest), end)
		return
	}
	root, fault := ParseReply(text, &f.visit.Limits)
	f.out.Emit(f.talk.Document(text, root, fault))
	if f.isErrorPage() {
		f.framing = f.plainFraming()
		f.readPage(rest, end)
	} else {
		f.framing = trailing
		f.readTrailing(rest)
	}
}

// readTrailing passes whitespace after the value, and nothing from the first other byte on.
func (f *framer) readTrailing(chunk []byte) {
	rest := bytes.TrimLeft(chunk, jsonSpace)
	f.out.Emit(chunk[:len(chunk)-len(rest)])
	if len(rest) > 0 {
		f.framing = discarded
		f.visit.Withhold(nil, decision.BadResponse("data follows its JSON value"))
	}
}

func (f *framer) plainFraming() framing {
	if f.talk.Seals() {
		return page
	}
	return opaque
}

// readPage takes the next chunk of a body that holds no message.
func (f *framer) readPage(chunk []byte, end bool) {
	switch {
	case f.scanned.size+len(chunk) > f.events.Limit:
		f.giveUp(OversizedReply(&f.visit.Limits))
	case end || f.framing == opaque:
		f.out.Emit(f.talk.Text(f.scanned.take(chunk)))
	default:
		f.scanned.add(chunk)
	}
}
