package journal

import (
	"cmp"
	"sync"

	"toolpin/internal/audit"
	"toolpin/pinning"
)

// PinsChanged makes pin changes durable in the audit log, and tells people what needs a review.
func (j *Journal) PinsChanged(changes []pinning.Change) error {
	if j.NoteDrift != nil {
		j.NoteDrift(changes)
	}
	j.announceReviews(changes)
	var records []audit.Record
	inFull := make([]bool, len(changes))
	for i := range changes {
		record := pinRecord(&changes[i])
		churn := isChurn(&changes[i])
		needsNoRecord := churn || j.recorded.repeats(&changes[i])
		inFull[i] = !needsNoRecord || j.Audit.Afford(&record, audit.Known{Server: true, Tool: !churn})
		if inFull[i] {
			records = append(records, record)
		}
	}
	var err error
	if len(records) > 0 {
		err = j.Audit.Commit(records...)
	}
	for i := range changes {
		if err == nil {
			j.announced.Delete(changes[i].Key)
		} else if changes[i].Action == "observe" {
			j.announced.Store(changes[i].Key, nil)
		}
	}
	if err == nil {
		j.recorded.add(changes, inFull)
	}
	return err
}

// ReplacingApproval is the detail of an approval that retires the pin's others.
const ReplacingApproval = "replace"

func pinRecord(c *pinning.Change) audit.Record {
	record := audit.Record{
		Event: audit.Pin, Server: c.Server, Kind: string(c.Kind), Tool: c.Name, Digest: string(c.Digest), Detail: c.Flag,
		Action: c.Action, From: cmp.Or(string(c.From), "unlisted"), To: cmp.Or(string(c.To), "unlisted"), Operator: c.Decision.By, Note: c.Decision.Reason,
		Image: c.Decision.Image, Version: c.Decision.Version, ContractDigest: c.Decision.Contract, Changes: sentences(c.Differences),
	}
	if c.Decision.By != "" {
		record.Event = audit.Operator
	}
	if c.Replaces {
		record.Detail = ReplacingApproval
	}
	return record
}

// maxRemembered bounds what is remembered of one server's pins. Forgetting one costs only another full record.
const maxRemembered = 20_000

// recordedStates is what this run's audit log says of each pin since the last decision on it.
// A server can move a pin between states on every list, and only the first of each move is news.
type recordedStates struct {
	mu      sync.Mutex
	servers map[string]map[pinning.Key]*recordedState
}

type recordedState struct {
	// actual is where the last change left the pin, and logged where the last full record did.
	actual, logged pinning.State
	moves          map[[2]pinning.State]bool
}

// leadsTo reports whether a change starts where the last one ended. If not, another replica or the config has moved the pin.
func (s *recordedState) leadsTo(c *pinning.Change) bool {
	return s != nil && (s.actual == c.From || c.Action == "abandon")
}

// isServers reports whether a change is the server's doing, and decides nothing.
func isServers(c *pinning.Change) bool {
	return c.Decision.By == "" && (c.Action == "observe" || c.Action == "abandon" || c.Action == "evict")
}

// isChurn reports whether a name has come or gone untrusted, which a server can make happen without end.
func isChurn(c *pinning.Change) bool {
	return isServers(c) && (c.Action == "evict" || c.From == "" && c.To == pinning.Pending)
}

// repeats reports whether the log has a change's move already, and can do without the change.
// A pin that the log shows as approved never loses that without a record.
func (r *recordedStates) repeats(c *pinning.Change) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	pin := r.servers[c.Server][c.Key]
	if !pin.leadsTo(c) || !isServers(c) {
		return false
	}
	losesTrust := pin.logged == pinning.Approved && c.To != pinning.Approved
	return pin.moves[[2]pinning.State{c.From, c.To}] && !losesTrust
}

func (r *recordedStates) add(changes []pinning.Change, inFull []bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.servers == nil {
		r.servers = map[string]map[pinning.Key]*recordedState{}
	}
	for i := range changes {
		c := &changes[i]
		pins := r.servers[c.Server]
		if !isServers(c) {
			delete(pins, c.Key)
			continue
		}
		if pins == nil || len(pins) >= maxRemembered {
			pins = map[pinning.Key]*recordedState{}
			r.servers[c.Server] = pins
		}
		if !pins[c.Key].leadsTo(c) {
			pins[c.Key] = &recordedState{moves: map[[2]pinning.State]bool{}}
		}
		pin := pins[c.Key]
		pin.actual = c.To
		if inFull[i] {
			pin.logged, pin.moves[[2]pinning.State{c.From, c.To}] = c.To, true
		}
	}
}
