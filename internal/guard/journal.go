package guard

import (
	"cmp"
	"sync"

	"toolpin/internal/audit"
	"toolpin/pinning"
)

// journal makes pin changes durable in the audit log, and tells people what needs a review.
func (g *Guard) journal(changes []pinning.Change) error {
	g.announceReviews(changes)
	var records []audit.Record
	var recorded []*pinning.Change
	for i := range changes {
		c := &changes[i]
		record := pinRecord(c)
		if !g.recorded.repeats(c) || g.Audit.Afford(&record, audit.Known{Server: true, Tool: true}) {
			records, recorded = append(records, record), append(recorded, c)
		}
	}
	if len(records) > 0 {
		if err := g.Audit.Commit(records...); err != nil {
			g.announced.keep(changes)
			return err
		}
	}
	g.recorded.add(recorded)
	g.announced.drop(changes)
	return nil
}

func pinRecord(c *pinning.Change) audit.Record {
	record := audit.Record{
		Event: audit.Pin, Server: c.Server, Kind: string(c.Kind), Tool: c.Name, Digest: string(c.Digest), Detail: c.Flag,
		Action: c.Action, From: cmp.Or(string(c.From), "unlisted"), To: string(c.To), Operator: c.Decision.By, Note: c.Decision.Reason,
		Image: c.Decision.Image, Version: c.Decision.Version, ContractDigest: c.Decision.Contract, Changes: sentences(c.Differences),
	}
	if c.Decision.By != "" {
		record.Event = audit.Operator
	}
	return record
}

// maxRemembered bounds what is remembered of one server's pins. Forgetting costs only a record or a message more.
const maxRemembered = 20_000

// recordedStates is what this run's audit log says of each pin since the last decision on it.
// A server can move a pin between states on every list, and only the first of each move is news.
type recordedStates struct {
	mu      sync.Mutex
	servers map[string]map[pinning.Key]*recordedState
}

type recordedState struct {
	last  pinning.State
	moves map[[2]pinning.State]bool
}

// isServers reports whether a change is the server's doing, and decides nothing.
func isServers(c *pinning.Change) bool {
	return c.Decision.By == "" && (c.Action == "observe" || c.Action == "abandon")
}

// repeats reports whether the log has a change's move already, and can do without the change.
// A pin that the log shows as approved never loses that without a record.
func (r *recordedStates) repeats(c *pinning.Change) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	pin := r.servers[c.Server][c.Key]
	if pin == nil || !isServers(c) {
		return false
	}
	losesTrust := pin.last == pinning.Approved && c.To != pinning.Approved
	return pin.moves[[2]pinning.State{c.From, c.To}] && !losesTrust
}

func (r *recordedStates) add(changes []*pinning.Change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.servers == nil {
		r.servers = map[string]map[pinning.Key]*recordedState{}
	}
	for _, c := range changes {
		pins := r.servers[c.Server]
		if !isServers(c) {
			delete(pins, c.Key)
			continue
		}
		if pins == nil || len(pins) >= maxRemembered {
			pins = map[pinning.Key]*recordedState{}
			r.servers[c.Server] = pins
		}
		if pins[c.Key] == nil {
			pins[c.Key] = &recordedState{moves: map[[2]pinning.State]bool{}}
		}
		pins[c.Key].last, pins[c.Key].moves[[2]pinning.State{c.From, c.To}] = c.To, true
	}
}
