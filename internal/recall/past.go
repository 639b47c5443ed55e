package recall

import (
	"slices"
	"time"

	"toolpin/config"
	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/journal"
	"toolpin/internal/operator"
	"toolpin/internal/policy"
	"toolpin/pinning"
)

// A past is what has taken trust away, and has not been undone since.
type past struct {
	revokedKeys map[string]bool
	// removedOperators says when each name was last removed.
	removedOperators map[string]time.Time
	blocks           map[[2]config.Glob]policy.Block
	pins             []pinning.Change
	// usedGrants holds a call's id by its approval's, and records the calls by their idempotency keys.
	usedGrants map[string]string
	records    map[string]calls.Record
}

func globsOf(b policy.Block) [2]config.Glob { return [2]config.Glob{b.Server, b.Tool} }

// telling are the texts of which a record must hold one to matter. Most records have none, and are not parsed.
var telling = []string{`"action":`, `"approvers":`, `"idempotency":`}

func readLog(dir string, since time.Time, cfg *config.Config) (*past, error) {
	p := &past{
		revokedKeys: map[string]bool{}, removedOperators: map[string]time.Time{}, blocks: map[[2]config.Glob]policy.Block{},
		usedGrants: map[string]string{}, records: map[string]calls.Record{},
	}
	return p, audit.Grep(dir, since, telling, func(r *audit.Record) {
		switch {
		case r.Event == audit.Pin, r.Event == audit.Operator && r.Kind != "":
			p.notePin(r)
		case r.Event == audit.Operator:
			p.noteAction(r)
		case r.Event == audit.Checkpoint, r.Event == audit.Outcome, r.Event == audit.Decision && r.Verdict == audit.Allow:
			p.noteGrant(r)
			p.noteRun(r, cfg)
		}
	})
}

func (p *past) notePin(r *audit.Record) {
	p.pins = append(p.pins, pinning.Change{
		Key:    pinning.Key{Server: r.Server, Kind: pinning.Kind(r.Kind), Name: r.Tool},
		Action: r.Action, Digest: pinning.Digest(r.Digest), To: pinning.State(r.To), Decision: pinning.Decision{By: r.Operator, At: r.Time, Reason: r.Note},
		Replaces: r.Detail == journal.ReplacingApproval,
	})
}

func (p *past) noteAction(r *audit.Record) {
	block := policy.Block{Server: config.Glob(r.Server), Tool: config.Glob(r.Tool), Reason: r.Note, By: r.Operator, At: r.Time}
	switch r.Action {
	case "revoke_key":
		p.revokedKeys[r.Key] = true
	case "remove_operator":
		p.removedOperators[r.Detail] = r.Time
	case "block":
		if _, known := p.blocks[globsOf(block)]; !known || r.Note != repeated {
			p.blocks[globsOf(block)] = block
		}
	case "unblock":
		delete(p.blocks, globsOf(block))
	case "clear_call":
		delete(p.records, r.Idempotency)
	}
}

// noteGrant leaves out a call that failed, whose grant may have been given back.
func (p *past) noteGrant(r *audit.Record) {
	if state := calls.State(r.Outcome); state == calls.Failed || state == calls.NotRun {
		delete(p.usedGrants, r.Approval)
	} else if r.Approval != "" {
		p.usedGrants[r.Approval] = r.DecisionID
	}
}

func (p *past) noteRun(r *audit.Record, cfg *config.Config) {
	server := cfg.Servers[r.Server]
	if r.Idempotency == "" || server == nil || server.Tool(r.Tool) == nil {
		return
	}
	terms := &server.Tool(r.Tool).Execution
	call := calls.Record{
		ID: r.DecisionID, State: calls.State(r.Outcome), Started: r.Time, Retention: cfg.Audit.Retention.Std(),
		Subject: calls.Subject{
			Server: r.Server, Tool: r.Tool, Digest: r.Digest, Caller: calls.Identity{User: r.User, Agent: r.Agent, Tenant: r.Tenant},
			Contract: r.Contract, ContractDigest: r.ContractDigest, Class: config.Class(r.Class), SideEffects: r.SideEffects, Rollback: r.Rollback,
		},
		Idempotency: &calls.Idempotency{Key: r.Idempotency, Derived: r.Derived, Replays: !r.Derived || terms.Idempotency == "required", TTL: int64(terms.Remembers(r.Derived))},
	}
	if _, kept := call.Lasts(); kept {
		p.records[r.Idempotency] = call
	} else {
		delete(p.records, r.Idempotency)
	}
}

// remember adds what a replica held before an import. An operator whom the restored store has and the
// replica had not was removed, if the backup or that operator dates from the epoch that the replica knew.
func (p *past) remember(m memory, backup time.Time, restored []operator.Operator) {
	for _, key := range m.keys {
		if !key.RevokedAt.IsZero() {
			p.revokedKeys[key.ID] = true
		}
	}
	for _, block := range m.blocks {
		p.blocks[globsOf(block)] = block
	}
	for _, o := range restored {
		held := slices.ContainsFunc(m.operators, func(known operator.Operator) bool { return known.Name == o.Name && known.CreatedAt.Equal(o.CreatedAt) })
		sameEpoch := backup.After(m.began) || o.CreatedAt.After(m.began)
		if !held && sameEpoch && o.CreatedAt.Before(m.ended) {
			p.removedOperators[o.Name] = o.CreatedAt
		}
	}
}
