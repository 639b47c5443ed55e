package session

import (
	"context"
	"time"

	"toolpin/internal/decision"
	"toolpin/internal/guard"
	"toolpin/internal/pii"
	"toolpin/internal/store"
)

// A server may echo the values behind a call's PII tokens on any stream of the session, also after its reply.

func (c *Call) echoesElsewhere() bool {
	return c.Opened != "" && c.address.Session != "" && !c.IsTask
}

// Writes returns what other replicas must know before the server gets a call, or why it must not.
func (s *Stream) Writes(c *Call) ([]store.Write, error) {
	if err := s.transport.check(c); err != nil {
		return nil, err
	}
	if c.Opened != "" && s.unsure != nil {
		return nil, s.unsure
	}
	if s.visit.Store == nil || !c.echoesElsewhere() {
		return nil, nil
	}
	return []store.Write{c.address.note(c.ID, entry{Opened: c.Opened}, s.visit.Limits.ResultTimeout.Std())}, nil
}

// noteOpened has the session remember a call's opened values under a name.
func (c *Call) noteOpened(v *guard.Visit, name string, ttl time.Duration) error {
	if !c.echoesElsewhere() {
		return nil
	}
	return c.table.store.Commit(context.WithoutCancel(v.Context()), store.Tx{Writes: []store.Write{c.address.note(name, entry{Opened: c.Opened}, ttl)}})
}

// Echoable returns the opened values that a message may echo: those of the tasks that it
// names and of its call, or if c is nil those of every call that its stream or session has had lately.
func (s *Stream) Echoable(c *Call, taskKeys []string) (all pii.Opened, _ *decision.Denial) {
	sources, err := s.echoSources(c, taskKeys)
	if err != nil {
		return nil, recordsUnavailable(err)
	}
	for _, source := range sources {
		opened, err := s.visit.OpenedBy(source.Call)
		if err != nil {
			return nil, recordsUnavailable(err)
		}
		all = append(all, opened...)
	}
	return all, nil
}

func (s *Stream) echoSources(c *Call, taskKeys []string) (sources []*Call, _ error) {
	for _, key := range taskKeys {
		started, err := s.Tasks().starters(key)
		if err != nil && len(started) == 0 {
			return nil, err
		}
		sources = append(sources, started...)
	}
	switch {
	case c != nil:
		return append(sources, c), nil
	case len(s.forwarded) > 0:
		return append(sources, s.forwarded...), nil
	}
	others, err := s.sessionCalls()
	return append(sources, others...), err
}
