package calls

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"toolpin/config"
	"toolpin/internal/codec"
	"toolpin/internal/decision"
	"toolpin/internal/fair"
	"toolpin/internal/store"
)

// Record is a call that was let through, and is its checkpoint.
type Record struct {
	// ID is the id of the decision that allowed it.
	ID string `json:"id"`
	Subject
	State       State        `json:"state"`
	Started     time.Time    `json:"started"`
	Replica     string       `json:"replica"`
	Idempotency *Idempotency `json:"idempotency,omitempty"`
	// Ticket is the confirmation that the call used.
	Ticket string `json:"ticket,omitempty"`
	UsedGrant
	// Cause says why the outcome is open.
	Cause string `json:"cause,omitempty"`
	// PrecedentKey is where the next request for the same call looks for a [Precedent].
	PrecedentKey string `json:"precedentKey,omitempty"`

	// Intent says that the arguments are kept only for as long as the outcome may be open.
	Intent    bool          `json:"intent,omitempty"`
	Evidence  []string      `json:"evidence,omitempty"`
	Retention time.Duration `json:"retentionNanos"`
}

// UsedGrant is the grant that a call used, if any.
type UsedGrant struct {
	Approval  string   `json:"approval,omitempty"`
	Approvers []string `json:"approvers,omitempty"`
}

func recordKey(id string) string { return "run/" + id }

// Outcome is how a call ended.
type Outcome struct {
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
func Unkept(outcome State) *decision.Denial {
	return decision.Deny(decision.TooLarge, "The same call was made before and has %s, so it was not run again. Its result was not kept, since this caller's stored results are at their limit of 16 MiB, or the store is short of space.", outcome).
		Because("the caller's stored results are at their limit")
}

// Watch must come before a call is committed, and [Ledger.Finish], [Ledger.Forget] or [Ledger.Doubt] after that.
// [Ledger.Sweep] takes a call of this process that is not watched for lost.
func (l *Ledger) Watch(r *Record) { l.active.Store(r.ID, nil) }

// Forget ends [Ledger.Watch] for a call that the store does not have as running.
func (l *Ledger) Forget(r *Record) { l.active.Delete(r.ID) }

// Doubt ends [Ledger.Watch] for a call that the store may still have as running.
func (l *Ledger) Doubt(r *Record) {
	l.doubted.Store(r.ID, nil)
	l.Forget(r)
}

// HasEnded reports whether the store is known to have a call's outcome.
func (l *Ledger) HasEnded(ctx context.Context, r *Record) bool {
	stored, err := read[Record](ctx, l.store, recordKey(r.ID))
	return err == nil && stored.value.State != Running
}

// Finish stores a call's outcome and evidence. Of replicas that race, it reports changed to one.
func (l *Ledger) Finish(ctx context.Context, cipher *Cipher, r *Record, e Outcome) (changed bool, err error) {
	changed, err = l.finish(ctx, cipher, r, e)
	if _, pastBudget := errors.AsType[*store.Refusal](err); (pastBudget || errors.Is(err, fair.ErrNoRoom)) && e.Unkept != nil {
		e.Delivered, e.Unkept = e.Unkept(), nil
		changed, err = l.finish(ctx, cipher, r, e)
	}
	if err != nil {
		l.Doubt(r)
	} else {
		l.Forget(r)
	}
	return changed, err
}

func (l *Ledger) finish(ctx context.Context, cipher *Cipher, r *Record, e Outcome) (changed bool, err error) {
	err = l.update(ctx, func() (tx store.Tx, err error) {
		stored, err := read[Record](ctx, l.store, recordKey(r.ID))
		// A reply can still settle a call that was given up on.
		changed = stored.value.State.Yields(e.State, e.Served != "")
		if changed {
			tx = conclude(cipher, &stored, e)
			tx.Writes = append(tx.Writes, stored.value.precedent(e.State)...)
		}
		if changed || e.Served != "" {
			tx.Writes = append(tx.Writes, r.outcomeEvidence(cipher, e)...)
		}
		if changed && e.State == NotRun {
			err = l.refund(ctx, r, &tx)
		}
		return tx, err
	})
	return changed && err == nil, err
}

// lifetime returns how long the store keeps what is left of a call that has ended in a state, where 0 is for ever.
func (r *Record) lifetime(ended State) time.Duration {
	switch {
	case ended.IsOpen() && r.Class == config.IrreversibleWrite:
		return 0
	case r.Idempotency != nil:
		return time.Duration(r.Idempotency.TTL)
	default:
		return r.Retention
	}
}

// isConclusive reports whether a reply stands for the call's repeats too. A failure
// does not where the key is derived and the tool can safely be tried again.
func (r *Record) isConclusive(ended State) bool {
	mayRetry := r.Idempotency.Derived && r.Class != config.IrreversibleWrite
	return ended == Completed || ended == Failed && !mayRetry
}

func conclude(cipher *Cipher, stored *versioned[Record], e Outcome) (tx store.Tx) {
	r := &stored.value
	write, ttl := stored.remove(), r.lifetime(e.State)
	if e.State.IsOpen() {
		r.State, r.Cause = e.State, e.Cause
		write = stored.put(ttl)
	}
	if r.Idempotency == nil {
		return store.Tx{Writes: []store.Write{write}}
	}
	key, entry := store.Write{Key: r.Idempotency.Key, TTL: ttl}, keyEntry{CallID: r.ID, Arguments: r.Idempotency.Arguments}
	if expectsRepeat := r.Idempotency.Replays || e.Late; expectsRepeat && r.isConclusive(e.State) {
		entry.Reply = cipher.sealer.Seal([]byte(e.Delivered), key.Key)
		if e.Unkept != nil {
			tx.Adds = r.Idempotency.Payer.charge("results", len(e.Delivered), ttl).take()
		}
	}
	if e.State.IsOpen() || entry.Reply != "" {
		key.Value = codec.MustMarshal(entry)
	}
	tx.Writes = []store.Write{write, key}
	return tx
}

// precedent returns what tells the approvers of a repeat that this call may have run, until one is known to have.
func (r *Record) precedent(ended State) []store.Write {
	switch {
	case r.PrecedentKey == "":
		return nil
	case ended.IsOpen():
		return []store.Write{{Key: r.PrecedentKey, Value: codec.MustMarshal(Precedent{r.ID, r.Started, ended}), TTL: r.Retention}}
	case ended == Completed:
		return []store.Write{{Key: r.PrecedentKey}}
	default:
		return nil
	}
}

// refund gives back the confirmation and the grant of a call that never ran.
func (l *Ledger) refund(ctx context.Context, r *Record, tx *store.Tx) error {
	if r.Ticket != "" {
		tx.Adds = append(tx.Adds, ticket(r.Ticket, -1))
	}
	if r.Approval == "" {
		return nil
	}
	request, err := read[Approval](ctx, l.store, approvalKey(r.Approval))
	if request.value.UsedBy == r.ID {
		request.value.State, request.value.UsedBy = Approved, ""
		tx.Writes = append(tx.Writes, request.put(request.value.keep()))
	}
	return err
}

// Records returns the calls that are running or whose outcome is open, the oldest first.
func (l *Ledger) Records(ctx context.Context) ([]Record, error) {
	stored, err := scan[Record](ctx, l.store, recordKey(""))
	records := make([]Record, len(stored))
	for i := range stored {
		records[i] = stored[i].value
	}
	slices.SortFunc(records, func(a, b Record) int { return a.Started.Compare(b.Started) })
	return records, err
}

// Record returns a call that is running or whose outcome is open.
func (l *Ledger) Record(ctx context.Context, id string) (Record, error) {
	stored, err := l.stored(ctx, id)
	return stored.value, err
}

func (l *Ledger) stored(ctx context.Context, id string) (versioned[Record], error) {
	stored, err := read[Record](ctx, l.store, recordKey(id))
	if err == nil && stored.version == 0 {
		err = fmt.Errorf("there is no such call with an open outcome: %.100q", id)
	}
	return stored, err
}

// Clear forgets a call whose outcome is open, so that it can be repeated. journal must agree first.
func (l *Ledger) Clear(ctx context.Context, id string, journal func(*Record) error) (cleared Record, err error) {
	err = l.update(ctx, func() (tx store.Tx, err error) {
		stored, err := l.stored(ctx, id)
		switch cleared = stored.value; {
		case err != nil:
			return tx, err
		case cleared.State == Running:
			return tx, fmt.Errorf("call %s is still running", id)
		}
		tx.Writes = []store.Write{stored.remove()}
		if cleared.Idempotency != nil {
			tx.Writes = append(tx.Writes, store.Write{Key: cleared.Idempotency.Key})
		}
		return tx, journal(&cleared)
	})
	return cleared, err
}
