// Package recall gives a store back what it has forgotten and a replica still knows, from
// its memory and its state folder. Only what takes trust away comes back, so doing it twice is harmless.
package recall

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"toolpin/internal/audit"
	"toolpin/internal/guard"
	"toolpin/internal/policy"
)

const (
	// slack allows for replicas' clocks, and for a record that is written before its change is stored.
	slack = time.Minute
	// lookBack bounds how much of the log a first start reads.
	lookBack = 7 * 24 * time.Hour
)

// A Keeper is safe for concurrent use.
type Keeper struct {
	guard    *guard.Guard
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
	operators    []policy.Operator
}

// NewKeeper returns the keeper of a guard whose audit log is in auditDir.
func NewKeeper(g *guard.Guard, auditDir string) *Keeper {
	k := &Keeper{guard: g, auditDir: auditDir}
	g.Store.BeforeImport(func(began time.Time) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.memories = append(k.memories, memory{began, time.Now(), g.Keys.List(), g.Blocks.List(), g.Operators.List()})
	})
	return k
}

// CatchUp is for a store whose epoch the state folder has not witnessed. After a restore it looks at all since the
// backup. Otherwise the folder has no witness, and it looks at the days before lastUse. One goroutine at a time may call it.
func (k *Keeper) CatchUp(ctx context.Context, lastUse time.Time) error {
	g := k.guard
	k.mu.Lock()
	memories := k.memories
	k.mu.Unlock()
	since, restore := slices.MaxFunc([]time.Time{g.Store.Began(), lastUse.Add(-lookBack)}, time.Time.Compare), g.Store.Restore()
	if restore != nil {
		since = restore.Since.Add(-slack)
	}
	known, err := readLog(k.auditDir, since, g.Snapshot().Config)
	if err != nil {
		return err
	}
	// Another replica may have lifted a block, which memory shows and the log does not.
	if sharedAndIntact := g.Snapshot().Store != nil && restore == nil; sharedAndIntact || len(memories) > 0 {
		clear(known.blocks)
	}
	if err := errors.Join(g.Keys.Reload(ctx), g.Blocks.Reload(ctx), g.Operators.Reload(ctx), g.Pins.Reload(ctx, nil)); err != nil {
		return err
	}
	for _, m := range memories {
		known.remember(m, since.Add(slack), g.Operators.List())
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
	g := k.guard
	g.Pins.Recall(known.pins)
	return errors.Join(
		g.Pins.Flush(ctx), g.Pins.CloseBaselines(ctx, known.pins),
		k.revokeKeys(ctx, known), k.removeOperators(ctx, known), k.setBlocks(ctx, known), k.spendGrants(ctx, known), k.holdOffWrites(ctx, known))
}

// redo records an operator's action again, and then takes it.
func (k *Keeper) redo(record audit.Record, act func() error) error {
	record.Event, record.Note = audit.Operator, "repeated, since the store had forgotten it"
	if err := k.guard.Audit.Commit(record); err != nil {
		return err
	}
	k.guard.Log.Warn("repeating what the store had forgotten", "action", record.Action)
	return act()
}

func (k *Keeper) revokeKeys(ctx context.Context, known *past) (err error) {
	for _, key := range k.guard.Keys.List() {
		if err == nil && key.RevokedAt.IsZero() && known.revokedKeys[key.ID] {
			record := audit.Record{Action: "revoke_key", Key: key.ID, User: key.User, Agent: key.Agent, Tenant: key.Tenant}
			err = k.redo(record, func() error { return k.guard.Keys.Revoke(ctx, key.ID) })
		}
	}
	return err
}

func (k *Keeper) removeOperators(ctx context.Context, known *past) (err error) {
	g := k.guard
	for _, o := range g.Operators.List() {
		if removed, was := known.removedOperators[o.Name]; err == nil && was && !o.CreatedAt.After(removed) {
			err = k.redo(audit.Record{Action: "remove_operator", Detail: o.Name, User: o.User}, func() error {
				return errors.Join(g.Calls.Withdraw(ctx, o.Name, g.Store.Epoch()), g.Operators.Remove(ctx, o.Name))
			})
		}
	}
	return err
}

func (k *Keeper) setBlocks(ctx context.Context, known *past) (err error) {
	for _, b := range k.guard.Blocks.List() {
		delete(known.blocks, globsOf(b))
	}
	for _, b := range known.blocks {
		if err == nil {
			err = k.redo(audit.Record{Action: "block", Server: string(b.Server), Tool: string(b.Tool), Operator: b.By}, func() error { return k.guard.Blocks.Add(ctx, b) })
		}
	}
	return err
}

func (k *Keeper) spendGrants(ctx context.Context, known *past) error {
	g := k.guard
	for id, run := range known.usedGrants {
		forgotten, err := g.Calls.Spend(ctx, id, run, g.Store.Epoch())
		if err != nil {
			return err
		}
		if forgotten {
			g.Log.Warn("the store had forgotten that a grant was used", "approval", id)
		}
	}
	return nil
}

func (k *Keeper) holdOffWrites(ctx context.Context, known *past) error {
	recalled, err := k.guard.Calls.Recall(ctx, slices.Collect(maps.Values(known.runs)))
	if recalled > 0 {
		k.guard.Log.Warn("the store had forgotten calls that ran, whose repeats are denied; `toolpin calls list` shows them", "calls", recalled)
	}
	return err
}
