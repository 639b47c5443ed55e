// Package recall gives a store back what it has forgotten and a replica still knows, from
// its memory and its state folder. Only what takes trust away comes back, so doing it twice is harmless.
package recall

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"toolpin/config"
	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/operator"
	"toolpin/internal/policy"
	"toolpin/internal/store"
	"toolpin/pinning"
)

const (
	// slack allows for replicas' clocks, and for a record that is written before its change is stored.
	slack = time.Minute
	// lookBack bounds how much of the log a first start reads.
	lookBack = 7 * 24 * time.Hour
	// repeated is the note on an action that a mender takes again.
	repeated = "repeated, since the store had forgotten it"
)

// Parts is what a mender reads and mends.
type Parts struct {
	Store       *store.DB
	Audit       *audit.Log
	Pins        *pinning.Registry
	VirtualKeys *policy.VirtualKeys
	Blocks      *policy.Blocks
	Calls       *calls.Ledger
	Operators   *operator.Directory
	Log         *slog.Logger
	Config      func() *config.Config
}

// A Mender is safe for concurrent use.
type Mender struct {
	Parts
	auditDir string

	mu sync.Mutex
	// memories has one for each import that this replica has seen and not yet caught up with.
	memories []memory
}

// A memory is what a running replica held just before an import. Pins keep their own.
type memory struct {
	// began and ended bound the epoch that it is from.
	began, ended time.Time
	keys         []policy.Key
	blocks       []policy.Block
	operators    []operator.Operator
}

// NewMender returns the mender of a replica whose audit log is in auditDir.
func NewMender(parts Parts, auditDir string) *Mender {
	m := &Mender{Parts: parts, auditDir: auditDir}
	m.Store.BeforeImport(func(began time.Time) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.memories = append(m.memories, memory{began, time.Now(), m.VirtualKeys.List(), m.Blocks.List(), m.Operators.List()})
	})
	return m
}

// CatchUp is for a store whose epoch the state folder has not witnessed. After a restore it looks at all since the
// backup. Otherwise the folder has no witness, and it looks at the days before lastSound, which is when the folder last knew
// its store to have lost nothing. One goroutine at a time may call it.
func (m *Mender) CatchUp(ctx context.Context, lastSound time.Time) error {
	m.mu.Lock()
	memories := m.memories
	m.mu.Unlock()
	since, restore := slices.MaxFunc([]time.Time{m.Store.Began(), lastSound.Add(-lookBack)}, time.Time.Compare), m.Store.Restore()
	if restore != nil {
		since = restore.Since.Add(-slack)
	}
	from := since
	// A later change may have been made to a store that was wiped or had gone back, and so says nothing of what that lacks.
	if restore != nil && restore.Since.After(lastSound) {
		from = time.Time{}
	}
	known, err := readLog(m.auditDir, from, m.Config())
	if err != nil {
		return err
	}
	// Another replica may have lifted a block, which memory shows and the log does not.
	if sharedAndIntact := m.Config().Store != nil && restore == nil; sharedAndIntact || len(memories) > 0 {
		clear(known.blocks)
	}
	if err := errors.Join(m.VirtualKeys.Reload(ctx), m.Blocks.Reload(ctx), m.Operators.Reload(ctx), m.Pins.Reload(ctx, nil)); err != nil {
		return err
	}
	for _, held := range memories {
		known.remember(held, since.Add(slack), m.Operators.List())
	}
	if err := m.repeat(ctx, known); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.memories = m.memories[len(memories):]
	return nil
}

func (m *Mender) repeat(ctx context.Context, known *past) error {
	m.Pins.Recall(known.pins)
	return errors.Join(
		m.Pins.Flush(ctx), m.Pins.CloseBaselines(ctx, known.pins),
		m.revokeKeys(ctx, known), m.removeOperators(ctx, known), m.setBlocks(ctx, known), m.spendGrants(ctx, known), m.holdOffWrites(ctx, known))
}

// redo records an operator's action again, and then takes it.
func (m *Mender) redo(record audit.Record, act func() error) error {
	record.Event, record.Note = audit.Operator, repeated
	if err := m.Audit.Commit(record); err != nil {
		return err
	}
	m.Log.Warn("repeating what the store had forgotten", "action", record.Action)
	return act()
}

func (m *Mender) revokeKeys(ctx context.Context, known *past) (err error) {
	for _, key := range m.VirtualKeys.List() {
		if err == nil && key.RevokedAt.IsZero() && known.revokedKeys[key.ID] {
			record := audit.Record{Action: "revoke_key", Key: key.ID, User: key.User, Agent: key.Agent, Tenant: key.Tenant}
			err = m.redo(record, func() error { return m.VirtualKeys.Revoke(ctx, key.ID) })
		}
	}
	return err
}

func (m *Mender) removeOperators(ctx context.Context, known *past) (err error) {
	for _, o := range m.Operators.List() {
		if removed, was := known.removedOperators[o.Name]; err == nil && was && !o.CreatedAt.After(removed) {
			err = m.redo(audit.Record{Action: "remove_operator", Detail: o.Name, User: o.User}, func() error {
				return errors.Join(m.Calls.Withdraw(ctx, o.Name, m.Store.Epoch()), m.Operators.Remove(ctx, o.Name))
			})
		}
	}
	return err
}

func (m *Mender) setBlocks(ctx context.Context, known *past) (err error) {
	for _, b := range m.Blocks.List() {
		delete(known.blocks, globsOf(b))
	}
	for _, b := range known.blocks {
		if err == nil {
			err = m.redo(audit.Record{Action: "block", Server: string(b.Server), Tool: string(b.Tool), Operator: b.By}, func() error { return m.Blocks.Add(ctx, b) })
		}
	}
	return err
}

func (m *Mender) spendGrants(ctx context.Context, known *past) error {
	for id, callID := range known.usedGrants {
		forgotten, err := m.Calls.Spend(ctx, id, callID, m.Store.Epoch())
		if err != nil {
			return err
		}
		if forgotten {
			m.Log.Warn("the store had forgotten that a grant was used", "approval", id)
		}
	}
	return nil
}

func (m *Mender) holdOffWrites(ctx context.Context, known *past) error {
	recalled, err := m.Calls.Recall(ctx, slices.Collect(maps.Values(known.records)))
	if recalled > 0 {
		m.Log.Warn("the store had forgotten calls that ran, whose repeats are denied; `toolpin calls list` shows them", "calls", recalled)
	}
	return err
}
