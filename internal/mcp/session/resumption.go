package session

import (
	"context"
	"crypto/rand"
	"hash/crc32"
	"slices"
	"strings"

	"toolpin/internal/calls"
	"toolpin/internal/decision"
	"toolpin/internal/store"
)

// A client may take any result on a resumed stream, whatever its id, for that of the
// request which it resumes. So calls remember the event ids of their streams, and
// Last-Event-ID tells which calls a result could pass for.
type resumption struct {
	// after is the id of the event after which this stream resumes another, if it does.
	after string
	// possible says that this stream has event ids, and events are their keys while it resumes another.
	possible bool
	events   []uint32
}

// maxEvents bounds the ids that a call remembers: its first and its latest.
const maxEvents = 64

// eventKey counts only what every client sends back unchanged. A collision adds a check, and removes none.
func eventKey(id string) uint32 {
	return crc32.ChecksumIEEE([]byte(strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' {
			return -1
		}
		return r
	}, id)))
}

func withEvent(events []uint32, id string) []uint32 {
	if len(events) == maxEvents {
		events = slices.Delete(events, 1, 2)
	}
	return append(events, eventKey(id))
}

// Resumes reports whether the stream goes on from another.
func (s *Stream) Resumes() bool { return s.resumption.after != "" && len(s.forwarded) == 0 }

// noteResumable remembers that the client can resume this stream, and so its awaited calls, after an event.
func (s *Stream) noteResumable(id string) {
	s.resumption.possible = true
	if s.Resumes() {
		s.resumption.events = withEvent(s.resumption.events, id)
	}
	for _, c := range s.awaited {
		c.Lock()
		c.events = withEvent(c.events, id)
		if len(c.events) == 1 && c.State == calls.Running {
			s.table.enrol(c)
		}
		c.Unlock()
	}
}

// saveEvents adds the event ids of a resumed stream to the calls that still wait on it.
func (s *Stream) saveEvents() {
	events := s.resumption.events
	if len(events) == 0 {
		return
	}
	s.resumption.events = nil
	owners, _, err := s.resumed()
	var tx store.Tx
	for _, c := range owners {
		if !c.Current().IsFinal() {
			tx.Writes = append(tx.Writes, s.addressOf("").note(rand.Text(), entry{ID: c.ID, Events: events}, s.visit.Limits.ResultTimeout.Std()))
		}
	}
	if len(tx.Writes) > 0 {
		err = s.table.store.Commit(context.WithoutCancel(s.visit.Context()), tx)
	}
	s.visit.LogFailure("save a stream's event ids", err)
}

// resumed returns the calls whose stream had the event in Last-Event-ID, and all that a client could still resume.
func (s *Stream) resumed() (owners, waiting []*Call, err error) {
	known, err := s.sessionCalls()
	key, owns := eventKey(s.resumption.after), map[string]bool{}
	for _, c := range known {
		c.Lock()
		if slices.Contains(c.events, key) {
			owns[c.ID] = true
		}
		if len(c.events) > 0 && !c.State.IsFinal() {
			waiting = append(waiting, c)
		}
		c.Unlock()
	}
	return slices.DeleteFunc(known, func(c *Call) bool { return !c.Awaits() || !owns[c.ID] }), waiting, err
}

// Mistakable returns the calls whose result the client could take one on this stream for, but for its own, c, which may be nil.
func (s *Stream) Mistakable(c *Call) ([]*Call, *decision.Denial) {
	if !s.Resumes() {
		return nil, nil
	}
	others, waiting, err := s.resumed()
	if len(others) == 0 && err != nil {
		return nil, recordsUnavailable(err)
	}
	if len(others) == 0 {
		others = waiting
	}
	// The calls of a batch start together, and rightly share a stream.
	return slices.DeleteFunc(others, func(other *Call) bool { return c != nil && other.Started.Equal(c.Started) }), nil
}
