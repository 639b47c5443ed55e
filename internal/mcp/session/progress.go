package session

import (
	"context"
	"slices"
	"time"

	"toolpin/internal/mcp/wire"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
)

// progress is what a stream has noted in the store of calls on other streams.
type progress struct {
	token string
	at    time.Time
	// lost says that some call's progress could not be noted.
	lost bool
}

func (s *Stream) progressKey(token string) string {
	return "progress/" + store.Hash(s.visit.ServerName(), s.session, token)
}

// NoteProgress remembers that the call with this progress token has done some of its work.
func (s *Stream) NoteProgress(token strictjson.Value) {
	key := wire.IDKey(token)
	if i := slices.IndexFunc(s.forwarded, func(c *Call) bool { return c.Progress == key || len(s.forwarded) == 1 }); i >= 0 {
		s.forwarded[i].Lock()
		defer s.forwarded[i].Unlock()
		s.forwarded[i].progressed = true
		return
	}
	// The call is on another stream, perhaps of another replica. One note a second is enough for a busy token.
	justNoted := key == s.progress.token && time.Since(s.progress.at) <= time.Second
	if justNoted || !s.InSession() || !s.visit.Terms().HasContracts() {
		return
	}
	s.progress.token, s.progress.at = key, time.Now()
	at, _ := s.progress.at.MarshalJSON() // It fails only past the year 9999.
	note := store.Write{Key: s.progressKey(key), Value: at, TTL: s.visit.Limits.ResultTimeout.Std()}
	err := s.table.store.Commit(context.WithoutCancel(s.visit.Context()), store.Tx{Writes: []store.Write{note}})
	s.visit.LogFailure("save a call's progress", err)
	s.progress.lost = s.progress.lost || err != nil
}

// Progressed reports whether a call has done some of its work. It errs towards yes, which holds off a repeat.
func (s *Stream) Progressed(c *Call) bool {
	c.Lock()
	seen := c.progressed
	c.Unlock()
	if seen || !c.Durable || c.Progress == "" || !s.InSession() {
		return seen
	}
	note, err := s.table.store.Get(s.visit.Context(), s.progressKey(c.Progress))
	if err != nil || s.progress.lost {
		return true
	}
	var at time.Time
	return note.Version != 0 && (at.UnmarshalJSON(note.Value) != nil || at.After(c.Started.Add(-time.Second)))
}
