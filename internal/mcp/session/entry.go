package session

import (
	"time"

	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/codec"
	"toolpin/internal/decision"
	"toolpin/internal/guard"
	"toolpin/internal/limit"
	"toolpin/internal/mcp/wire"
	"toolpin/internal/store"
	"toolpin/internal/telemetry"
)

// An address is how a reply names its call: by session and id, or by task.
type address struct {
	Server  string `json:"server"`
	Session string `json:"session"`
	ID      string `json:"id"`
}

// tasks stands for the session in a task's address. No header can hold it.
const tasks = "\ntasks"

func (a address) session() address      { return address{Server: a.Server, Session: a.Session} }
func (a address) sessionPrefix() string { return "call/" + store.Hash(a.Server, a.Session) + "/" }
func (a address) prefix() string        { return a.sessionPrefix() + store.Hash(a.ID) + "/" }

func (c *Call) storeKey() string { return c.address.prefix() + c.ID }

// An entry is a call as the store has it, for any replica to settle.
type entry struct {
	telemetry.Labels
	Asked
	Start   time.Time      `json:"start"`
	ID      string         `json:"decisionId"`
	Name    string         `json:"name,omitempty"`
	Digest  string         `json:"digest,omitempty"`
	Address address        `json:"address"`
	Caller  calls.Identity `json:"caller"`
	Slots   limit.Lease    `json:"slots,omitzero"`
	// Args holds the sealed arguments, if a rule on the result needs them.
	Args   string     `json:"args,omitempty"`
	Opened string     `json:"opened,omitempty"`
	Round  *store.Add `json:"ticket,omitempty"`
	// Record is set for a durable call.
	Record     *calls.Record `json:"run,omitempty"`
	Deadline   time.Time     `json:"deadline,omitzero"`
	Progressed bool          `json:"progressed,omitempty"`
	Events     []uint32      `json:"events,omitempty"`
	State      storedState   `json:"state"`
}

// A storedState is the place of a state in storedStates. Every final one is stored as the last.
type storedState uint8

var storedStates = [...]calls.State{calls.Running, calls.Unknown, calls.Completed}

const final = storedState(len(storedStates) - 1)

func storedStateOf(state calls.State) storedState {
	for i := range final {
		if storedStates[i] == state {
			return i
		}
	}
	return final
}

func (s storedState) state() calls.State { return storedStates[min(s, final)] }

// entry needs the call locked.
func (c *Call) entry() entry {
	e := entry{
		Labels: c.Labels, Asked: c.Asked, Start: c.Started, ID: c.ID, Name: c.Tool, Digest: c.Digest, Address: c.address, Caller: c.Caller,
		Slots: c.Slots, Opened: c.Opened, Round: c.Round, Deadline: c.Deadline, Progressed: c.progressed, Events: c.events, State: storedStateOf(c.State),
	}
	if c.Durable {
		e.Record = &c.Record
	}
	return e
}

func (e *entry) call(table *Table) *Call {
	record := calls.Record{ID: e.ID, Subject: calls.Subject{Server: e.Address.Server, Tool: e.Name, Digest: e.Digest, Caller: e.Caller}}
	if e.Record != nil {
		record = *e.Record
	}
	record.Started, record.State, e.Known = e.Start, e.State.state(), wire.Known(e.Method)
	c := &Call{Asked: e.Asked, address: e.Address, table: table, events: e.Events, progressed: e.Progressed, stored: true}
	c.Call = &guard.Call{
		Record: record, Kind: kinds[e.Method], Labels: e.Labels, Durable: e.Record != nil, Deadline: e.Deadline,
		Round: e.Round, Opened: e.Opened, IsTask: e.Address.Session == tasks, Slots: e.Slots, Keeper: c,
	}
	if e.Verdict == audit.Allow {
		c.Verdict = decision.Allowed
	}
	return c
}

func (e *entry) encode() []byte { return codec.MustMarshal(e) }

// note tells a session's other streams part of a call's entry. No reply can match a note, and it waits for none.
func (a address) note(name string, e entry, ttl time.Duration) store.Write {
	e.State = final
	return store.Write{Key: a.sessionPrefix() + "note/" + name, Value: e.encode(), TTL: ttl}
}
