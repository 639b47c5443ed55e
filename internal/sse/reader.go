// Package sse reads server-sent events as the most lenient client would, and writes them so that all clients read the same.
package sse

import (
	"bytes"
	"iter"
	"slices"
)

// BOM is UTF-8's byte order mark. Some readers skip it and some do not.
const BOM = "\uFEFF"

// Reader splits a stream into events, however it is cut into chunks.
type Reader struct {
	// Limit is the size of the largest event.
	Limit int

	held []byte
	// lineStart is where the unfinished line of held begins, and scanned how far it is known to have no end.
	lineStart, scanned int
	pastStart          bool
	afterCR            bool
	// skipping is set inside an oversized event, and skippedText inside one of its lines.
	skipping, skippedText bool
	// skippingComment says that the oversized event is a comment, which ends with its line.
	skippingComment bool
}

// Held returns the size of the unfinished event.
func (r *Reader) Held() int { return len(r.held) }

// Read yields the events that chunk completes. At the end it yields the
// unfinished one too, since some clients act on it. Events may share memory with chunk; the reader keeps none of it.
func (r *Reader) Read(chunk []byte, end bool) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		chunk = r.skip(r.endLinesWithLF(chunk))
		if len(r.held) == 0 {
			r.held = chunk[:len(chunk):len(chunk)]
		} else {
			// append alone grows a large event by a quarter at a time, and so copies it five times over.
			if len(chunk) > cap(r.held)-len(r.held) {
				r.held = slices.Grow(r.held, max(len(chunk), len(r.held)))
			}
			r.held = append(r.held, chunk...)
		}
		r.dropBOM()
		for n := r.nextEnd(); n > 0; n = r.nextEnd() {
			if !yield(r.take(n)) {
				return
			}
		}
		switch {
		case len(r.held) > r.Limit:
			r.skipping, r.skippedText, r.skippingComment = true, r.lineStart < len(r.held), r.held[0] == ':'
			yield(r.take(len(r.held)))
		case end && len(r.held) > 0:
			yield(r.take(len(r.held)))
		case len(r.held) <= len(chunk):
			// A short tail must not keep a large chunk or event alive, unseen by Held.
			r.held = bytes.Clone(r.held)
		}
	}
}

func (r *Reader) dropBOM() {
	if r.pastStart {
		return
	}
	if rest, found := bytes.CutPrefix(r.held, []byte(BOM)); found {
		r.held, r.scanned, r.pastStart = rest, 0, true
	} else {
		r.pastStart = !bytes.HasPrefix([]byte(BOM), r.held)
	}
}

// endLinesWithLF puts a line feed after every carriage return. Without one, some
// clients end the line there and others read on.
func (r *Reader) endLinesWithLF(chunk []byte) []byte {
	if len(chunk) == 0 {
		return chunk
	}
	supplied := r.afterCR && chunk[0] == '\n'
	r.afterCR = chunk[len(chunk)-1] == '\r'
	if supplied {
		chunk = chunk[1:]
	}
	if crs := bytes.Count(chunk, []byte("\r")); crs == 0 || crs == bytes.Count(chunk, []byte("\r\n")) {
		return chunk
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(chunk, []byte("\r\n"), []byte("\r")), []byte("\r"), []byte("\r\n"))
}

// skip returns what follows the oversized event.
func (r *Reader) skip(chunk []byte) []byte {
	for r.skipping && len(chunk) > 0 {
		line, rest, ended := bytes.Cut(chunk, []byte("\n"))
		text := r.skippedText || len(trimLineEnd(line)) > 0
		r.skipping, r.skippedText, chunk = !ended || text && !r.skippingComment, text && !ended, rest
	}
	return chunk
}

// nextEnd returns the length of the first whole event held, or 0. A leading
// comment counts as one, so that keep-alives are not delayed.
func (r *Reader) nextEnd() int {
	for {
		i := bytes.IndexByte(r.held[r.scanned:], '\n')
		if i < 0 {
			r.scanned = len(r.held)
			return 0
		}
		r.scanned += i + 1
		if len(trimLineEnd(r.held[r.lineStart:r.scanned])) == 0 || r.held[0] == ':' {
			return r.scanned
		}
		r.lineStart = r.scanned
	}
}

func (r *Reader) take(n int) Event {
	raw := r.held[:n:n]
	r.held, r.lineStart, r.scanned = r.held[n:], 0, 0
	if len(r.held) == 0 {
		r.held = nil
	}
	if n > r.Limit {
		return Event{TooLarge: true}
	}
	return parseEvent(raw)
}
