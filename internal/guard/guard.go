// Package guard decides what passes between an MCP client and a server.
//
// A request goes through three stages. Plan runs the checks, has no side
// effects, and returns a denial or the claims that the call needs. Commit takes
// all claims in one store transaction, so a denied call uses up nothing. Settle
// checks what the server sends back and records the outcome.
package guard

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/discovery"
	"toolpin/internal/notify"
	"toolpin/internal/policy"
	"toolpin/internal/store"
	"toolpin/internal/telemetry"
	"toolpin/pinning"
)

// Guard is safe for concurrent use.
type Guard struct {
	Pins   *pinning.Registry
	Keys   *policy.Keys
	Blocks *policy.Blocks
	// Operators decide through the admin API, and take no part in calls.
	Operators *policy.Operators
	Calls     *calls.Book
	Syncer    *discovery.Syncer

	Services
	snapshot     atomic.Pointer[Snapshot]
	definitions  definitions
	ledger       *ledger
	plainTargets plainTargets
	ownEndpoints ownEndpoints
	recorded     recordedStates
	announced    announcedPins
	// holders has a key for each open call whose slots this replica renews.
	holders sync.Map
}

// Services is what a guard runs on.
type Services struct {
	Store     *store.DB
	Audit     *audit.Log
	Telemetry *telemetry.Telemetry
	Notifier  *notify.Notifier
	Log       *slog.Logger
	// NoteDrift, if set, sees each change to a pin before the audit log and the store do, since both can fail.
	NoteDrift func([]pinning.Change)
	// Offline says that no server is ever listed. On one that the lock file does not name, every tool then counts as approved, with any arguments.
	Offline bool
}

// New loads the stored state and starts with this config.
func New(ctx context.Context, snapshot *Snapshot, services Services) (g *Guard, err error) {
	g = &Guard{Services: services, Calls: calls.NewBook(services.Store, snapshot.Store != nil), ledger: newLedger(services.Store)}
	if g.Pins, err = pinning.Open(ctx, g.Store, g.noteAndJournal); err != nil {
		return nil, err
	}
	if g.Keys, err = policy.OpenKeys(ctx, g.Store); err != nil {
		return nil, err
	}
	if g.Blocks, err = policy.OpenBlocks(ctx, g.Store); err != nil {
		return nil, err
	}
	if g.Operators, err = policy.OpenOperators(ctx, g.Store); err != nil {
		return nil, err
	}
	g.followReplicas()
	g.Syncer = discovery.NewSyncer(g.observeSync, g.Log)
	g.Use(snapshot)
	g.addGauges()
	return g, nil
}

func (g *Guard) noteAndJournal(changes []pinning.Change) error {
	if g.NoteDrift != nil {
		g.NoteDrift(changes)
	}
	return g.journal(changes)
}

func (g *Guard) followReplicas() {
	g.Store.Watch(pinning.PinPrefix, g.Pins.Reload)
	g.Store.Watch(pinning.BaselinePrefix, g.Pins.Reload)
	for prefix, reload := range map[string]func(context.Context) error{
		policy.KeyPrefix: g.Keys.Reload, policy.BlockPrefix: g.Blocks.Reload, policy.OperatorPrefix: g.Operators.Reload,
	} {
		g.Store.Watch(prefix, func(ctx context.Context, _ []string) error { return reload(ctx) })
	}
}

// Use switches to another config. Exchanges under way keep the one that they began with.
func (g *Guard) Use(snapshot *Snapshot) {
	g.Pins.Use(snapshot.pins)
	last := g.snapshot.Swap(snapshot)
	for name := range snapshot.servers {
		g.Telemetry.Expect(name)
	}
	if !g.Offline {
		g.announceImages(last, snapshot)
		g.Syncer.Configure(snapshot.Config)
	}
}

// Snapshot returns the config in force.
func (g *Guard) Snapshot() *Snapshot { return g.snapshot.Load() }

// Tidy renews slots, saves drift that was seen while the store was down, and ends
// the calls that a crash has left. It must run every [calls.SweepInterval].
func (g *Guard) Tidy(ctx context.Context) {
	g.renewSlots(ctx)
	// Whatever keeps these from the store is logged where it is first met.
	_ = g.Pins.Flush(ctx)
	lost, _ := g.Calls.Sweep(ctx, g.Snapshot().CallKeys, g.Store.Epoch())
	for i := range lost {
		record := RunRecord(&lost[i])
		record.Event, record.Outcome, record.Detail = audit.Outcome, unknown, "lost"
		g.Audit.Append(&record)
		g.announceOpen(&lost[i])
	}
}
