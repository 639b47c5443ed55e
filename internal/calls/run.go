package calls

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"toolpin/config"
	"toolpin/internal/mcp"
	"toolpin/internal/store"
)

// State is how a call stands.
type State string

// The states. A run stays in the store only while it is Running, Partial or Unknown.
const (
	Running   State = "running"
	Completed State = "completed"
	// Failed is the tool's own error.
	Failed State = "failed"
	// Partial is a failure after the tool reported progress.
	Partial State = "partial"
	Unknown State = "unknown"
	// Suspended is a call that waits for input. Its continuation is another run.
	Suspended State = "input_required"
	// NotRun is a call that provably never reached the tool.
	NotRun State = "not_run"
)

// ErrNoCall says that no run has the given id.
var ErrNoCall = errors.New("there is no such call")

// Run is a call that was let through, and is its checkpoint.
type Run struct {
	// ID is the id of the decision that allowed it.
	ID string `json:"id"`
	Subject
	State   State     `json:"state"`
	Started time.Time `json:"started"`
	Replica string    `json:"replica"`
	Memory  *Memory   `json:"idempotency,omitempty"`
	// Ticket is the confirmation that the call used.
	Ticket string `json:"ticket,omitempty"`
	Consent

	// Intent says that the arguments are kept for the checkpoint alone.
	Intent    bool          `json:"intent,omitempty"`
	Evidence  []string      `json:"evidence,omitempty"`
	Retention time.Duration `json:"retentionNanos"`
}

// Consent is the grant that a call used, if any.
type Consent struct {
	Approval  string   `json:"approval,omitempty"`
	Approvers []string `json:"approvers,omitempty"`
}

func runKey(id string) string { return "run/" + id }

// Ending is how a run ended.
type Ending struct {
	State State
	// Cause says what went wrong, where the server did not.
	Cause string
	// Served is the JSON-RPC reply as the server sent it, and Delivered what a repeat gets. Both are empty without a reply.
	Served, Delivered string
	// Late says that the client was told of a timeout in place of this reply, so it may well repeat the call.
	Late bool
	// Unkept returns what a repeat gets if there is no room for Delivered.
	Unkept func() string
}

// Unkept is the denial for a repeat of a call whose reply was past its caller's budget.
func Unkept(outcome State) *mcp.Denial {
	return mcp.Deny(mcp.TooLarge, "The same call was made before and has %s, so it was not run again. Its result was not kept, since this caller's stored results are at their limit of 16 MiB.", outcome).
		Because("the caller's stored results are at their limit")
}

// Watch must come before a run is committed, and [Book.Finish], [Book.Forget] or [Book.Doubt] after that.
// [Book.Sweep] takes a run of this process that is not watched for lost.
func (b *Book) Watch(r *Run) { b.active.Store(r.ID, nil) }

// Forget ends [Book.Watch] for a run that the store does not have as running.
func (b *Book) Forget(r *Run) { b.active.Delete(r.ID) }

// Doubt ends [Book.Watch] for a run that the store may still have as running.
func (b *Book) Doubt(r *Run) {
	b.doubted.Store(r.ID, nil)
	b.Forget(r)
}

// HasEnded reports whether the store is known to have a run's outcome.
func (b *Book) HasEnded(ctx context.Context, r *Run) bool {
	stored, err := read[Run](ctx, b.store, runKey(r.ID))
	return err == nil && stored.value.State != Running
}

// Finish stores a run's outcome and evidence. Of replicas that race, it reports changed to one.
func (b *Book) Finish(ctx context.Context, keys *Keys, r *Run, e Ending) (changed bool, err error) {
	changed, err = b.finish(ctx, keys, r, e)
	if _, pastBudget := errors.AsType[*store.Refusal](err); pastBudget && e.Unkept != nil {
		e.Delivered, e.Unkept = e.Unkept(), nil
		changed, err = b.finish(ctx, keys, r, e)
	}
	if err != nil {
		b.Doubt(r)
	} else {
		b.Forget(r)
	}
	return changed, err
}

func (b *Book) finish(ctx context.Context, keys *Keys, r *Run, e Ending) (changed bool, err error) {
	err = b.update(ctx, func() (tx store.Tx, err error) {
		stored, err := read[Run](ctx, b.store, runKey(r.ID))
		// A reply can still settle a run that was given up on.
		if changed = stored.value.State == Running || stored.value.State == Unknown && e.Served != ""; changed {
			tx = conclude(keys, &stored, e)
		}
		if changed || e.Served != "" {
			tx.Writes = append(tx.Writes, r.outcomeEvidence(keys, e)...)
		}
		if changed && e.State == NotRun {
			err = b.refund(ctx, r, &tx)
		}
		return tx, err
	})
	return changed && err == nil, err
}

func conclude(keys *Keys, stored *held[Run], e Ending) (tx store.Tx) {
	r, irreversible := &stored.value, stored.value.Class == config.IrreversibleWrite
	run, ttl := stored.remove(), r.Retention
	if r.Memory != nil {
		ttl = time.Duration(r.Memory.TTL)
	}
	open := e.State == Partial || e.State == Unknown
	if open {
		if irreversible {
			ttl = 0
		}
		r.State = e.State
		run = stored.put(ttl)
	}
	if r.Memory == nil {
		return store.Tx{Writes: []store.Write{run}}
	}
	key, record := store.Write{Key: r.Memory.Key, TTL: ttl}, once{Run: r.ID, Arguments: r.Memory.Arguments}
	if (r.Memory.Replays || e.Late) && (e.State == Completed || e.State == Failed && (irreversible || !r.Memory.Derived)) {
		record.Reply = keys.sealer.Seal([]byte(e.Delivered), key.Key)
		if e.Unkept != nil {
			tx.Adds = r.Memory.Payer.charge("results", len(e.Delivered), ttl).take()
		}
	}
	if open || record.Reply != "" {
		key.Value = encode(record)
	}
	tx.Writes = []store.Write{run, key}
	return tx
}

// refund gives back the confirmation and the grant of a call that never ran.
func (b *Book) refund(ctx context.Context, r *Run, tx *store.Tx) error {
	if r.Ticket != "" {
		tx.Adds = append(tx.Adds, ticket(r.Ticket, -1))
	}
	if r.Approval == "" {
		return nil
	}
	request, err := read[Request](ctx, b.store, requestKey(r.Approval))
	if request.value.UsedBy == r.ID {
		request.value.State, request.value.UsedBy = Approved, ""
		tx.Writes = append(tx.Writes, request.put(request.value.keep()))
	}
	return err
}

// Runs returns the calls that are running or whose outcome is open, the oldest first.
func (b *Book) Runs(ctx context.Context) ([]Run, error) {
	stored, err := scan[Run](ctx, b.store, runKey(""))
	runs := make([]Run, len(stored))
	for i := range stored {
		runs[i] = stored[i].value
	}
	slices.SortFunc(runs, func(a, b Run) int { return a.Started.Compare(b.Started) })
	return runs, err
}

// Clear forgets a call whose outcome is open, so that it can be repeated. journal must agree first.
func (b *Book) Clear(ctx context.Context, id string, journal func(*Run) error) (cleared Run, err error) {
	err = b.update(ctx, func() (tx store.Tx, err error) {
		stored, err := read[Run](ctx, b.store, runKey(id))
		switch cleared = stored.value; {
		case err != nil:
			return tx, err
		case stored.version == 0:
			return tx, fmt.Errorf("%w with an open outcome: %.100q", ErrNoCall, id)
		case cleared.State == Running:
			return tx, fmt.Errorf("call %s is still running", id)
		}
		if tx.Writes = []store.Write{stored.remove()}; cleared.Memory != nil {
			tx.Writes = append(tx.Writes, store.Write{Key: cleared.Memory.Key})
		}
		return tx, journal(&cleared)
	})
	return cleared, err
}
