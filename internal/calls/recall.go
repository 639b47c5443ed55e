package calls

import (
	"context"
	"slices"
	"time"

	"toolpin/config"
	"toolpin/internal/codec"
	"toolpin/internal/store"
)

// recallBatch is how many runs share a commit.
const recallBatch = 500

// Lasts returns how much longer the store keeps the key of a run that has ended in its State, where 0 is for ever.
func (r *Record) Lasts() (ttl time.Duration, kept bool) {
	irreversible := r.Class == config.IrreversibleWrite
	ttl = time.Until(r.Started.Add(time.Duration(r.Idempotency.TTL)))
	switch r.State {
	case NotRun, Suspended:
		return 0, false
	case Completed:
		return ttl, ttl > 0 && r.Idempotency.Replays
	case Failed:
		return ttl, ttl > 0 && r.Idempotency.Replays && (irreversible || !r.Idempotency.Derived)
	}
	if irreversible {
		return 0, true
	}
	return ttl, ttl > 0
}

// Recall holds off the repeats of runs whose keys the store has forgotten, and returns how many those are.
// Their results and arguments are lost, so each becomes [Unknown].
func (l *Ledger) Recall(ctx context.Context, runs []Record) (recalled int, err error) {
	for batch := range slices.Chunk(runs, recallBatch) {
		var forgotten int
		err := l.update(ctx, func() (tx store.Tx, err error) {
			for _, run := range batch {
				key, err := read[once](ctx, l.store, run.Idempotency.Key)
				if err != nil {
					return tx, err
				}
				if ttl, kept := run.Lasts(); kept && key.version == 0 {
					key.value.Run, run.State = run.ID, Unknown
					tx.Writes = append(tx.Writes, key.put(ttl), store.Write{Key: recordKey(run.ID), Value: codec.MustMarshal(run), TTL: ttl})
				}
			}
			forgotten = len(tx.Writes) / 2
			return tx, nil
		})
		if err != nil {
			return recalled, err
		}
		recalled += forgotten
	}
	return recalled, nil
}

// Spend marks a request as used by a run, and reports whether the store had forgotten that.
func (l *Ledger) Spend(ctx context.Context, id, runID, epoch string) (forgotten bool, err error) {
	err = l.update(ctx, func() (tx store.Tx, err error) {
		request, err := read[Approval](ctx, l.store, approvalKey(id))
		standing := request.value.standing(epoch)
		if forgotten = standing == Pending || standing == Approved; forgotten {
			request.value.State, request.value.UsedBy = Used, runID
			tx.Writes = []store.Write{request.put(request.value.keep())}
		}
		return tx, err
	})
	return forgotten, err
}
