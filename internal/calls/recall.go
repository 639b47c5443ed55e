package calls

import (
	"context"
	"slices"
	"time"

	"toolpin/config"
	"toolpin/internal/codec"
	"toolpin/internal/store"
)

// recallBatch is how many calls share a commit.
const recallBatch = 500

// Lasts returns how much longer the store keeps the key of a call that has ended in its State, where 0 is for ever.
func (r *Record) Lasts() (ttl time.Duration, kept bool) {
	ttl = time.Until(r.Started.Add(time.Duration(r.Idempotency.TTL)))
	switch {
	case r.State == NotRun, r.State == Suspended:
		return 0, false
	case r.State == Completed, r.State == Failed:
		return ttl, ttl > 0 && r.Idempotency.Replays && r.isConclusive(r.State)
	case r.Class == config.IrreversibleWrite:
		return 0, true
	default:
		return ttl, ttl > 0
	}
}

// Recall holds off the repeats of calls whose keys the store has forgotten, and returns how many those are.
// Their results and arguments are lost, so each becomes [Unknown].
func (l *Ledger) Recall(ctx context.Context, records []Record) (recalled int, err error) {
	for batch := range slices.Chunk(records, recallBatch) {
		var forgotten int
		err := l.update(ctx, func() (tx store.Tx, err error) {
			for _, record := range batch {
				key, err := read[keyEntry](ctx, l.store, record.Idempotency.Key)
				if err != nil {
					return tx, err
				}
				if ttl, kept := record.Lasts(); kept && key.version == 0 {
					key.value.CallID, record.State = record.ID, Unknown
					tx.Writes = append(tx.Writes, key.put(ttl), store.Write{Key: recordKey(record.ID), Value: codec.MustMarshal(record), TTL: ttl})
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

// Spend marks a request as used by a call, and reports whether the store had forgotten that.
func (l *Ledger) Spend(ctx context.Context, id, callID, epoch string) (forgotten bool, err error) {
	err = l.update(ctx, func() (tx store.Tx, err error) {
		request, err := read[Approval](ctx, l.store, approvalKey(id))
		if forgotten = request.value.stateIn(epoch).IsLive(); forgotten {
			request.value.State, request.value.UsedBy = Used, callID
			tx.Writes = []store.Write{request.put(request.value.keep())}
		}
		return tx, err
	})
	return forgotten, err
}
