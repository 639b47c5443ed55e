package sse

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// readAll reads a stream that is cut at the given offsets, reusing no chunk.
func readAll(stream string, limit int, cuts ...int) (events []Event) {
	r, from := Reader{Limit: limit}, 0
	for _, to := range append(cuts, len(stream)) {
		events = slices.AppendSeq(events, r.Read([]byte(stream[from:to]), false))
		from = to
	}
	return slices.AppendSeq(events, r.Read(nil, true))
}

func summarize(events []Event) (seen, released string) {
	for _, e := range events {
		released += string(e.Raw)
		if e.TooLarge {
			seen += "<too large>"
		} else if e.Data != nil || e.HasID {
			seen += fmt.Sprintf("<%s|%s%s>", e.Name, e.Data, map[bool]string{true: "|id"}[e.HasID])
		}
	}
	return seen, released
}

const testLimit = 48

var (
	fits    = "data: " + strings.Repeat("x", testLimit-8) + "\n\n"
	tooLong = strings.Repeat("x", testLimit)
	// released is "" where the stream passes byte for byte.
	streams = []struct{ name, stream, seen, released string }{
		{"plain", "event: message\nid: 1\ndata: {}\n\ndata:2\n\n", "<message|{}|id><|2>", ""},
		{"CRLF", "event: a\r\ndata: 1\r\n\r\ndata: 2\r\n\r\n", "<a|1><|2>", ""},
		{"CR", "data: 1\r\rdata: 2\r\r\n", "<|1><|2>", "data: 1\r\n\r\ndata: 2\r\n\r\n"},
		{"CR hides a line", ": a\rdata: 1\n\n", "<|1>", ": a\r\ndata: 1\n\n"},
		{"lines of data", "data: [\n: c\ndata\ndata:  1]\n\n", "<|[\n\n 1]>", ""},
		{"BOM", BOM + "data: 1\n\n", "<|1>", "data: 1\n\n"},
		{"BOM and a blank line", BOM + "\ndata: 1\n\n", "<|1>", "\ndata: 1\n\n"},
		{"two BOMs", BOM + BOM + "data: 1\n\ndata: 2\n\n", "<|2>", "\ndata: 2\n\n"},
		{"later BOM", "\n" + BOM + "data: 1\n\n", "", "\n\n"},
		{"unknown fields", "Data: 1\n data: 2\ndata : 3\ndata: 4\n\n", "<|4>", "data: 4\n\n"},
		{"Unicode line break", ":\u2028data: 1\nid: \u0085\ndata: 2\n\n", "<|2>", "data: 2\n\n"},
		{"priming event", "id: 7\nretry: 5\ndata:\n\nid:\n\n", "<||id>", ""},
		{"no blank line", "data: 1\n\ndata: 2\n", "<|1><|2>", ""},
		{"no line end", "data: 1", "<|1>", ""},
		{"at the limit", fits + fits, strings.Repeat("<|"+fits[6:testLimit-2]+">", 2), ""},
		{"at the limit after a BOM", BOM + fits, "<|" + fits[6:testLimit-2] + ">", fits},
		{"past the limit", "data: x" + fits[6:] + "data: 2\n\n", "<too large><|2>", "data: 2\n\n"},
		{"tail of a large event", "data: " + tooLong + "\r\ndata: 1\r\n\r\ndata: 2\n\n", "<too large><|2>", "data: 2\n\n"},
		{"large comment", ":" + tooLong + "\ndata: 2\n\n", "<too large><|2>", "data: 2\n\n"},
	}
)

func TestEventsAreTheSameHoweverTheStreamIsCut(t *testing.T) {
	for _, c := range streams {
		if c.released == "" {
			c.released = c.stream
		}
		var everyByte []int
		var cuts [][]int
		for i := range len(c.stream) + 1 {
			everyByte = append(everyByte, i)
			for j := range i + 1 {
				cuts = append(cuts, []int{j, i})
			}
		}
		for _, cut := range append(cuts, everyByte) {
			if seen, released := summarize(readAll(c.stream, testLimit, cut...)); seen != c.seen || released != c.released {
				t.Errorf("%s, cut at %v: saw %q and released %q, want %q and %q", c.name, cut, seen, released, c.seen, c.released)
				break
			}
		}
	}
}

func TestFinishedEventsAndCommentsAreNotHeld(t *testing.T) {
	for _, chunk := range []string{"data: 1\n\n", "data: 1\r\r", ": ping\n", BOM + ": ping\r\n"} {
		r := Reader{Limit: testLimit}
		if events := slices.Collect(r.Read([]byte(chunk), false)); len(events) != 1 || r.Held() != 0 {
			t.Errorf("%q: %d events, %d bytes held", chunk, len(events), r.Held())
		}
	}
}

func TestEndlessEventIsRefusedOnceAndNotHeld(t *testing.T) {
	r, refusals := Reader{Limit: 1000}, 0
	for range 10_000 {
		refusals += len(slices.Collect(r.Read([]byte("data: more\n"), false)))
		if r.Held() > r.Limit {
			t.Fatalf("%d bytes held", r.Held())
		}
	}
	if refusals != 1 || r.Held() != 0 {
		t.Errorf("%d refusals, %d bytes held", refusals, r.Held())
	}
}

func TestReaderKeepsNoPartOfAChunk(t *testing.T) {
	r, chunk := Reader{Limit: testLimit}, []byte("data: 1\n\ndata: 2")
	first, _ := summarize(slices.Collect(r.Read(chunk, false)))
	clear(chunk)
	if second, _ := summarize(slices.Collect(r.Read(nil, true))); first+second != "<|1><|2>" {
		t.Errorf("saw %q", first+second)
	}
}

func TestWithDataKeepsWhatResumptionNeeds(t *testing.T) {
	e := readAll("event: message\r\nid: 7\n: note\ndata: old\nretry: 5", 100)[0]
	for _, c := range []struct{ got, want []byte }{
		{e.WithData([]byte("{\r\n\n\r}")), []byte("event: message\nid: 7\nretry: 5\ndata: {\ndata: \ndata: }\n\n")},
		{e.WithData(nil), []byte("id: 7\nretry: 5\n\n")},
		{readAll("data: 1\n\n", 100)[0].WithData(nil), nil},
	} {
		if !bytes.Equal(c.got, c.want) {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
