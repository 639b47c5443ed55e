package calls

import (
	"context"

	"toolpin/config"
	"toolpin/internal/codec"
	"toolpin/internal/decision"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
)

// Input is a call that has passed every check, and what its contract still asks of it.
type Input struct {
	Record
	Cipher *Cipher
	Terms  *config.Contract
	// Sent is the arguments as the client sent them, and Args as the server would get them.
	Sent, Args strictjson.Value
	// Credential is what tells callers apart where toolpin knows no user, and the server checks who calls.
	Credential string
	// Principal is the part of it that budgets go by.
	Principal string
	// Key is the idempotency key that the client sent, if any.
	Key string
	// Confirm and Roles say whose agreement the call needs.
	Confirm      bool
	Roles        []string
	Confirmation Confirmation
	// Epoch is the store's. Codes and grants end with it.
	Epoch string
	// MaxOpen is how many requests one caller may have waiting.
	MaxOpen int
	// Announce, if set, returns what else to write in the transaction that opens a request.
	Announce func(*Approval) []store.Write

	argsHash string
}

// Claims is what a call takes, in the same commit as its limits.
type Claims struct {
	store.Tx
	// Record is nil if nothing needs to be known of how the call ends.
	Record *Record
	// Replay, if set, is the JSON-RPC reply to the first such call, to be sent in place of running this one.
	Replay []byte
	// FirstID is the id of the call that Replay is from.
	FirstID string
	// Ask says that the denial is for want of an approval request, which [Ledger.Ask] opens.
	Ask bool
}

// binding names exactly this call: who makes it, of which definition, under which contract, and with which arguments.
func (in *Input) binding(purpose string) string {
	return in.Cipher.hash(purpose, in.Epoch, in.Server, in.Tool, in.Digest, in.ContractDigest, in.Caller.User, in.Caller.Agent, in.Caller.Tenant, in.arguments())
}

func (in *Input) arguments() string {
	if in.argsHash == "" {
		// Grants, codes and keys all depend on this hash, so with another credential it is another call.
		in.argsHash = in.Cipher.hash("arguments"+in.Credential, strictjson.View(strictjson.AppendCanonical(nil, in.Args)))
	}
	return in.argsHash
}

// Plan returns a call's claims or its denial, and changes nothing.
func (l *Ledger) Plan(ctx context.Context, in *Input) (claims Claims, d *decision.Denial) {
	record := new(in.Record)
	record.Replica, record.Started, record.Evidence = l.replica, record.Started.UTC(), in.Terms.Evidence
	// The grant is read before the key. So if a twin of this call has used it, the key shows that twin.
	grant, err := l.findGrant(ctx, in)
	if err != nil {
		return claims, decision.Unavailable(err)
	}
	if d = l.planKey(ctx, in, record, &claims); d != nil || claims.Replay != nil {
		return claims, d
	}
	if d = in.planConfirmation(record, &claims); d != nil {
		return claims, d
	}
	if d = in.planApproval(grant, record, &claims); d != nil {
		return claims, d
	}
	claimsAnything := len(claims.Writes) > 0 || len(claims.Adds) > 0 || len(record.Approvers) > 0
	outcomeMatters := len(record.Evidence) > 0 || in.Terms.Execution.Checkpoints() || in.Class.Writes() || in.Rollback != ""
	if claimsAnything || outcomeMatters {
		claims.Record = record
		claims.Writes = append(claims.Writes, in.inputEvidence(record)...)
		claims.Writes = append(claims.Writes, store.Write{Key: recordKey(record.ID), Value: codec.MustMarshal(record)})
	}
	return claims, nil
}
