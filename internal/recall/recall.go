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
	// repeated is the note on an action that a keeper takes again.
	repeated = "repeated, since the store had forgotten it"
)

// Parts is what a keeper reads and mends.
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

// A Keeper is safe for concurrent use.
type Keeper struct {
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

// NewKeeper returns the keeper of a replica whose audit log is in auditDir.
func NewKeeper(parts Parts, auditDir string) *Keeper {
	k := &Keeper{Parts: parts, auditDir: auditDir}
	k.Store.BeforeImport(func(began time.Time) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.memories = append(k.memories, memory{began, time.Now(), k.VirtualKeys.List(), k.Blocks.List(), k.Operators.List()})
	})
	return k
}

// CatchUp is for a store whose epoch the state folder has not witnessed. After a restore it looks at all since the
// backup. Otherwise the folder has no witness, and it looks at the days before lastUse. One goroutine at a time may call it.
func (k *Keeper) CatchUp(ctx context.Context, lastUse time.Time) error {
	k.mu.Lock()
	memories := k.memories
	k.mu.Unlock()
	since, restore := slices.MaxFunc([]time.Time{k.Store.Began(), lastUse.Add(-lookBack)}, time.Time.Compare), k.Store.Restore()
	if restore != nil {
		since = restore.Since.Add(-slack)
	}
	known, err := readLog(k.auditDir, since, k.Config())
	if err != nil {
		return err
	}
	// Another replica may have lifted a block, which memory shows and the log does not.
	if sharedAndIntact := k.Config().Store != nil && restore == nil; sharedAndIntact || len(memories) > 0 {
		clear(known.blocks)
	}
	if err := errors.Join(k.VirtualKeys.Reload(ctx), k.Blocks.Reload(ctx), k.Operators.Reload(ctx), k.Pins.Reload(ctx, nil)); err != nil {
		return err
	}
	for _, m := range memories {
		known.remember(m, since.Add(slack), k.Operators.List())
	}
	if err := k.repeat(ctx, known); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.memories = k.memories[len(memories):]
	return nil
}

func (k *Keeper) repeat(ctx context.Context, known *past) error {
	k.Pins.Recall(known.pins)
	return errors.Join(
		k.Pins.Flush(ctx), k.Pins.CloseBaselines(ctx, known.pins),
		k.revokeKeys(ctx, known), k.removeOperators(ctx, known), k.setBlocks(ctx, known), k.spendGrants(ctx, known), k.holdOffWrites(ctx, known))
}

// redo records an operator's action again, and then takes it.
func (k *Keeper) redo(record audit.Record, act func() error) error {
	record.Event, record.Note = audit.Operator, repeated
	if err := k.Audit.Commit(record); err != nil {
		return err
	}
	k.Log.Warn("repeating what the store had forgotten", "action", record.Action)
	return act()
}

func (k *Keeper) revokeKeys(ctx context.Context, known *past) (err error) {
	for _, key := range k.VirtualKeys.List() {
		if err == nil && key.RevokedAt.IsZero() && known.revokedKeys[key.ID] {
			record := audit.Record{Action: "revoke_key", Key: key.ID, User: key.User, Agent: key.Agent, Tenant: key.Tenant}
			err = k.redo(record, func() error { return k.VirtualKeys.Revoke(ctx, key.ID) })
		}
	}
	return err
}

func (k *Keeper) removeOperators(ctx context.Context, known *past) (err error) {
	for _, o := range k.Operators.List() {
		if removed, was := known.removedOperators[o.Name]; err == nil && was && !o.CreatedAt.After(removed) {
			err = k.redo(audit.Record{Action: "remove_operator", Detail: o.Name, User: o.User}, func() error {
				return errors.Join(k.Calls.Withdraw(ctx, o.Name, k.Store.Epoch()), k.Operators.Remove(ctx, o.Name))
			})
		}
	}
	return err
}

func (k *Keeper) setBlocks(ctx context.Context, known *past) (err error) {
	for _, b := range k.Blocks.List() {
		delete(known.blocks, globsOf(b))
	}
	for _, b := range known.blocks {
		if err == nil {
			err = k.redo(audit.Record{Action: "block", Server: string(b.Server), Tool: string(b.Tool), Operator: b.By}, func() error { return k.Blocks.Add(ctx, b) })
		}
	}
	return err
}

func (k *Keeper) spendGrants(ctx context.Context, known *past) error {
	for id, run := range known.usedGrants {
		forgotten, err := k.Calls.Spend(ctx, id, run, k.Store.Epoch())
		if err != nil {
			return err
		}
		if forgotten {
			k.Log.Warn("the store had forgotten that a grant was used", "approval", id)
		}
	}
	return nil
}

func (k *Keeper) holdOffWrites(ctx context.Context, known *past) error {
	recalled, err := k.Calls.Recall(ctx, slices.Collect(maps.Values(known.runs)))
	if recalled > 0 {
		k.Log.Warn("the store had forgotten calls that ran, whose repeats are denied; `toolpin calls list` shows them", "calls", recalled)
	}
	return err
}
