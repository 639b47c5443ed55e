package discovery

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolpin/config"
	"toolpin/internal/mcp/wire"
	"toolpin/internal/sse"
	"toolpin/internal/strictjson"
)

// A message knows the size of the text that it shares memory with.
type message struct {
	wire.Message
	bytes int
}

// A stream reads the messages of one response, be it JSON or server-sent events.
type stream struct {
	*http.Response
	limits *config.Limits
	reader sse.Reader
	events []sse.Event
	batch  []message
	// end is what ends the stream once the events run out.
	end error
	// lastID and retry say how to resume the stream.
	lastID string
	retry  time.Duration
}

func newStream(response *http.Response, limits *config.Limits) *stream {
	return &stream{Response: response, limits: limits, reader: sse.Reader{Limit: int(limits.ResponseBytes)}}
}

func (s *stream) hasType(mediaType string) bool {
	return strings.HasPrefix(strings.ToLower(s.Header.Get("Content-Type")), mediaType)
}

// next returns io.EOF after the last message.
func (s *stream) next() (message, error) {
	for len(s.batch) == 0 {
		event, err := s.nextEvent()
		switch {
		case err != nil:
			return message{}, err
		case event.Name == "endpoint":
			return message{}, &refusal{text: "the server opened a 2024-11-05 stream"}
		case (event.Name == "" || event.Name == "message") && len(bytes.TrimSpace(event.Data)) > 0:
			if err := s.parse(event.Data); err != nil {
				return message{}, err
			}
		}
	}
	m := s.batch[0]
	s.batch = s.batch[1:]
	return m, nil
}

func (s *stream) parse(data []byte) error {
	v, err := strictjson.ParseMending(data, s.limits.JSON())
	if err != nil {
		return fmt.Errorf("the reply is not strict JSON: %w", err)
	}
	values := []strictjson.Value{v}
	if v.Kind() == strictjson.Array {
		if v.Len() > s.limits.BatchMessages {
			return fmt.Errorf("the reply has more than limits.batchMessages (%d) messages", s.limits.BatchMessages)
		}
		values = slices.Collect(v.Elements())
	}
	for _, value := range values {
		m, cause := wire.Read(value)
		if cause != "" {
			return errors.New("the reply is malformed: " + cause)
		}
		s.batch = append(s.batch, message{m, len(data)})
	}
	return nil
}

func (s *stream) nextEvent() (sse.Event, error) {
	for len(s.events) == 0 {
		if s.end != nil {
			return sse.Event{}, s.end
		}
		s.read()
	}
	event := s.events[0]
	s.events = s.events[1:]
	if event.TooLarge {
		return event, fmt.Errorf("the reply is larger than limits.responseBytes (%s)", s.limits.ResponseBytes)
	}
	s.noteResumption(event)
	return event, nil
}

// read takes a body that is not an event stream for one event.
func (s *stream) read() {
	if !s.hasType("text/event-stream") {
		limit := int64(s.limits.ResponseBytes)
		body, err := io.ReadAll(io.LimitReader(s.Body, limit+1))
		s.end = err
		if err == nil {
			s.events, s.end = []sse.Event{{Data: bytes.TrimPrefix(body, []byte(sse.BOM)), TooLarge: int64(len(body)) > limit}}, io.EOF
		}
		return
	}
	var buffer [16 << 10]byte
	n, err := s.Body.Read(buffer[:])
	s.events, s.end = slices.Collect(s.reader.Read(bytes.Clone(buffer[:n]), errors.Is(err, io.EOF))), err
}

func (s *stream) noteResumption(event sse.Event) {
	for line := range strings.Lines(strictjson.View(event.Raw)) {
		switch name, value, _ := strings.Cut(line, ":"); name {
		case "id":
			s.lastID = strings.TrimSpace(value)
		case "retry":
			milliseconds, _ := strconv.ParseUint(strings.TrimSpace(value), 10, 31)
			s.retry = time.Duration(milliseconds) * time.Millisecond
		}
	}
}
