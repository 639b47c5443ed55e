package calls

import (
	"context"
	"errors"

	"toolpin/internal/decision"
)

// A keyEntry is what the store has under an idempotency key. Until it has a reply, the call's record says how it stands.
type keyEntry struct {
	CallID string `json:"run"`
	// Arguments is empty if [Ledger.Recall] made the entry.
	Arguments string `json:"arguments"`
	// Reply is sealed.
	Reply string `json:"reply,omitempty"`
}

// Idempotency says what an idempotency key remembers.
type Idempotency struct {
	Key       string `json:"key"`
	Arguments string `json:"arguments"`
	Derived   bool   `json:"derived,omitempty"`
	// Replays is unset for a write whose contract needs no key. Its key only holds off repeats while the outcome is open.
	Replays bool  `json:"replays,omitempty"`
	TTL     int64 `json:"ttlNanos"`
	Payer   Payer `json:"payer,omitzero"`
}

// idempotency returns nil for a call that has no key and needs none.
func (in *Input) idempotency() *Idempotency {
	required, sent := in.Terms.Execution.Idempotency == "required", in.Key != ""
	if needsKey := required || sent || in.Class.Writes(); !needsKey || !in.Terms.HonoursKeys() {
		return nil
	}
	kind, key := "sent", in.Key
	if !sent {
		kind, key = "derived", in.arguments()
	}
	return &Idempotency{
		Key:       "once/" + in.Cipher.hash(kind, in.Server, in.Tool, in.Caller.User, in.Caller.Agent, in.Caller.Tenant, key),
		Arguments: in.arguments(), Derived: !sent, Replays: required || sent, TTL: int64(in.Terms.Execution.Remembers(!sent)), Payer: in.payer(),
	}
}

func (l *Ledger) planKey(ctx context.Context, in *Input, record *Record, claims *Claims) *decision.Denial {
	if record.Idempotency = in.idempotency(); record.Idempotency == nil {
		return nil
	}
	key, first, err := l.readKey(ctx, record.Idempotency.Key)
	switch {
	case err != nil:
		return decision.Unavailable(err)
	case key.value.Reply == "" && first == nil:
		key.value = keyEntry{CallID: record.ID, Arguments: in.arguments()}
		claims.Writes = append(claims.Writes, key.put(0))
		return nil
	case key.value.Arguments != "" && key.value.Arguments != in.arguments():
		return decision.Deny(decision.IdempotencyConflict, "This idempotency key was used for a call with other arguments or credentials, so nothing was run. Use a new key for a new call.").
			Because("the key belongs to %s", key.value.CallID)
	case first != nil:
		return first.holdOff()
	}
	reply, ok := in.Cipher.sealer.Open(key.value.Reply, key.key)
	if !ok {
		return decision.Unavailable(errors.New("a stored result does not open with this keyring"))
	}
	claims.Replay, claims.FirstID = reply, key.value.CallID
	return nil
}

// readKey returns a key's entry, and its call's record if it has no reply yet.
func (l *Ledger) readKey(ctx context.Context, name string) (key versioned[keyEntry], first *Record, err error) {
	for seen := uint64(0); ; seen = key.version {
		key, err = read[keyEntry](ctx, l.store, name)
		if awaitsReply := key.version != 0 && key.value.Reply == ""; err != nil || !awaitsReply || key.version == seen {
			return key, nil, err
		}
		// If the record is gone, the call has just ended, and the key is read again.
		if record, err := read[Record](ctx, l.store, recordKey(key.value.CallID)); err != nil || record.version != 0 {
			return key, &record.value, err
		}
	}
}

// InProgress is the denial for a call whose twin has not ended.
func InProgress() *decision.Denial {
	return decision.Deny(decision.CallInProgress, "The same call is still running, so this one was not started. Wait, then repeat it to learn the outcome.").With("retryAfterMs", 1000)
}

// holdOff denies a repeat of this call.
func (r *Record) holdOff() *decision.Denial {
	if r.State == Running {
		return InProgress().Because("%s is running", r.ID).With("callId", r.ID)
	}
	return decision.Deny(decision.OutcomeUnknown, "The same call was made before, and may have taken effect in whole or in part, so it was not run again. Do not retry; tell the user that an operator must check call %s.", r.ID).
		Because("%s ended as %s", r.ID, r.State).With("callId", r.ID)
}
