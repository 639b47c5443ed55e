package exchange

import (
	"bytes"
	"regexp"
	"slices"

	"toolpin/internal/mcp"
	"toolpin/internal/strictjson"
)

const (
	jsonSpace  = " \t\r\n"
	smallChunk = 4096
)

// A documentReader holds a JSON body until its value closes.
type documentReader struct {
	// held is what boundary has scanned of the body, and unscanned what follows that.
	held, unscanned rope
	boundary        strictjson.Boundary
}

// sniff chooses the framing by the body's first bytes, since a client may parse
// a body whatever its declared type. Once it has, it returns the body so far.
func (x *Exchange) sniff(chunk []byte, end bool) []byte {
	body := x.held.take(chunk)
	text := bytes.TrimPrefix(body, []byte(mcp.BOM))
	// An error page may well start with a bracket.
	first := bytes.TrimLeft(text, jsonSpace+"[")
	switch undecided := len(first) == 0 || bytes.HasPrefix([]byte(mcp.BOM), body) || x.doubtfulEvents && len(first) < len("event:"); {
	case undecided && !end && len(body) < 4096:
		x.held.add(body)
		return nil
	case len(body) == 0:
		x.framing = opaque
	case undecided && !end, x.expectsReply(), len(first) > 0 && first[0] == '{', x.declaredJSON && !x.listens && mayHideMessage(text):
		x.framing, body = document, text
	case x.listens && x.succeeded(), x.doubtfulEvents && eventField.Match(first):
		x.framing = events
	default:
		x.framing = x.plainFraming()
	}
	return body
}

var eventField = regexp.MustCompile(`^(data|event|id|retry)?:`)

// isPlainError reports whether text is the body of an HTTP error in which no parser, however lenient, finds more than that.
func (x *Exchange) isPlainError(text []byte) bool { return !x.succeeded() && !mcp.MayHoldMessage(text) }

// mayHideMessage reports whether text starts as an array does, or as UTF-16, UTF-32 or a second BOM.
func mayHideMessage(text []byte) bool {
	text = bytes.TrimLeft(text, jsonSpace)
	return len(text) > 0 && bytes.IndexByte([]byte("[\x00\xef\xfe\xff"), text[0]) >= 0
}

// readDocument looks for the value's end only where that saves a wait, or a body is more than one value.
func (x *Exchange) readDocument(chunk []byte, end bool) {
	switch fits := x.held.size+x.unscanned.size+len(chunk) <= x.events.Limit; {
	case fits && !end && len(chunk) > smallChunk && !endsInBracket(chunk):
		x.unscanned.add(chunk)
		return
	case fits && end:
		whole := rope{slices.Concat(x.held.pieces, x.unscanned.pieces), x.held.size + x.unscanned.size}
		chunk, x.documentReader = whole.take(chunk), documentReader{}
		if root, d := x.parseReply(chunk); d == nil && root.Kind() == strictjson.Object {
			x.framing = trailing
			x.releaseValue(chunk, root)
			return
		}
	}
	x.scanDocument(x.unscanned.take(chunk), end)
}

func endsInBracket(chunk []byte) bool {
	chunk = bytes.TrimRight(chunk, jsonSpace)
	return bytes.HasSuffix(chunk, []byte("}")) || bytes.HasSuffix(chunk, []byte("]"))
}

func (x *Exchange) scanDocument(chunk []byte, end bool) {
	n, closed := x.boundary.Scan(chunk)
	if x.held.size+n > x.events.Limit {
		x.giveUp(x.oversizedReply())
		return
	}
	if !closed && !end {
		x.held.add(chunk)
		return
	}
	text, rest := x.held.take(chunk[:n]), chunk[n:]
	x.framing = trailing
	// A client that asked for events may read them from whatever follows.
	if !canHoldMessage(text) && !x.expectsReply() && (!x.listens || !x.succeeded()) {
		x.framing = x.plainFraming()
		x.readPage(slices.Concat(text, rest), end)
		return
	}
	if x.releaseDocument(text); x.isErrorPage() {
		x.framing = x.plainFraming()
		x.readPage(rest, end)
	} else {
		x.readTrailing(rest)
	}
}

func (x *Exchange) releaseDocument(text []byte) {
	root, d := x.parseReply(text)
	if d != nil && x.isPlainError(text) {
		x.emit(x.visit.SealText(text))
		return
	}
	if d != nil {
		x.emitDocument(x.failure(d), x.batch)
		return
	}
	x.releaseValue(text, root)
}

func (x *Exchange) releaseValue(text []byte, root strictjson.Value) {
	messages, changed := x.inspect(root, true)
	if x.dropped != nil || x.expectsReply() && len(x.awaited) > 0 && x.answered == 0 {
		if x.dropped == nil {
			x.dropped, messages = mcp.Garbled("it does not answer the request"), nil
		}
		messages, changed = append(messages, x.abandon(x.dropped)...), true
	}
	if changed {
		x.emitDocument(messages, x.batch || root.Kind() == strictjson.Array && x.dropped == nil)
	} else {
		x.emit(text)
	}
}

func (x *Exchange) emitDocument(messages []string, array bool) {
	if len(messages) > 0 {
		x.emit([]byte(join(messages, array)))
	}
}

// readTrailing passes whitespace after the value, and nothing from the first other byte on.
func (x *Exchange) readTrailing(chunk []byte) {
	rest := bytes.TrimLeft(chunk, jsonSpace)
	if x.emit(chunk[:len(chunk)-len(rest)]); len(rest) > 0 {
		x.framing = discard
		x.visit.Withhold(nil, mcp.Garbled("data follows its JSON value"))
	}
}

func (x *Exchange) plainFraming() framing {
	if x.visit.Seals() {
		return page
	}
	return opaque
}

// readPage takes the next chunk of a body that holds no message.
func (x *Exchange) readPage(chunk []byte, end bool) {
	switch {
	case x.held.size+len(chunk) > x.events.Limit:
		x.giveUp(x.oversizedReply())
	case end || x.framing == opaque:
		x.emit(x.visit.SealText(x.held.take(chunk)))
	default:
		x.held.add(chunk)
	}
}
