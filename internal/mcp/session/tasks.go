package session

import (
	"errors"
	"slices"
	"time"

	"toolpin/internal/decision"
	"toolpin/internal/guard"
	"toolpin/internal/mcp/wire"
	"toolpin/internal/printable"
	"toolpin/internal/store"
)

// Tasks is a stream's view of the calls that run on as tasks. A task can outlive its session.
type Tasks Stream

// Tasks returns that view.
func (s *Stream) Tasks() *Tasks { return (*Tasks)(s) }

// TaskKey returns what a task's id is looked up by.
func TaskKey(id string) string { return store.Hash(id) }

// Follow continues a call under its task's id. It denies a task that is not on record, since other replicas would not know whose it is.
func (s *Tasks) Follow(c *Call, id string) *decision.Denial {
	v := s.visit
	task := &Call{Call: v.Detach(c.Call), Asked: c.Asked, address: address{v.ServerName(), tasks, TaskKey(id)}, table: s.table}
	if task.Call == nil {
		return nil // The reply is a replay.
	}
	c.Lock()
	task.TaskID, task.progressed = printable.Clip(id, 1024), c.progressed
	c.Unlock()
	s.table.track(task, v.Owner())
	task.handOff(v)
	if !task.isStored() {
		return recordsUnavailable(errors.New("the task's record could not be saved"))
	}
	longest := max(v.Limits.ResultTimeout.Std(), time.Until(c.Deadline))
	if err := c.noteOpened(v, c.ID+"/task", longest+replayWindow); err != nil {
		return recordsUnavailable(err)
	}
	return nil
}

// Check keeps a task to the caller that started it, and a blocked tool's task from going on.
func (s *Tasks) Check(c *Call) *decision.Denial {
	if c.Task == "" {
		return nil
	}
	started, err := s.starters(c.Task)
	own := slices.IndexFunc(started, func(other *Call) bool { return other.Caller == c.Caller })
	switch {
	case own < 0 && err != nil:
		return decision.Unavailable(err)
	case own < 0 && len(started) > 0:
		return decision.Deny(decision.NotAllowed, "This task is not yours. Do not retry.").Because("another caller started the task")
	case own < 0 || c.Method() == wire.TasksCancel:
		return nil
	default:
		return s.visit.Blocked(started[own].Tool)
	}
}

// starters returns every call that started a task with this key. With an error, it returns those in memory.
func (s *Tasks) starters(key string) ([]*Call, error) {
	return s.table.find(s.visit.Context(), address{s.visit.ServerName(), tasks, key})
}

// Find returns the call that runs as one of this caller's tasks, or nil.
func (s *Tasks) Find(key string) *Call {
	found, err := s.starters(key)
	s.visit.LogFailure("read call records", err)
	caller, session := s.visit.Identity(), s.headers.Get(sessionHeader)
	found = slices.DeleteFunc(found, func(c *Call) bool { return c.Caller != caller })
	// A task can outlive its session, but a server may also number tasks afresh in each.
	if slices.ContainsFunc(found, func(c *Call) bool { return c.Labels.Session == session }) {
		found = slices.DeleteFunc(found, func(c *Call) bool { return c.Labels.Session != session })
	}
	return unambiguous(found)
}

// Settle is [guard.Visit.Settle] for a task, whose result can be fetched for long.
func (s *Tasks) Settle(task *Call, e guard.Ending) *decision.Denial {
	e.Linger = taskWindow
	return s.visit.Settle(task.Call, e)
}

// Lose ends a task that has started, where nothing says how far it came.
func (s *Tasks) Lose(key, cause string) {
	if task := s.Find(key); task != nil {
		task.lose(s.visit, cause, taskWindow)
	}
}
