package calls

import (
	"context"
	"time"

	"toolpin/config"
	"toolpin/internal/mcp"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
)

// Proposal is a call that has passed every check, and what its contract still asks of it.
type Proposal struct {
	Subject
	Keys  *Keys
	Terms *config.Contract
	// DecisionID becomes the run's id.
	DecisionID string
	// Sent is the arguments as the client sent them, and Args as the server would get them.
	Sent, Args strictjson.Value
	// Credential is what tells callers apart where toolpin knows no user, and the server checks who calls.
	Credential string
	// Key is the idempotency key that the client sent, if any.
	Key string
	// Confirm and Roles say whose agreement the call needs.
	Confirm      bool
	Roles        []string
	Confirmation Confirmation
	// Continues is set for a later round of a call that people have agreed to.
	Continues *Consent
	// Epoch is the store's. Codes and grants end with it.
	Epoch string
	// Retention is how long evidence is kept, and MaxOpen how many requests one caller may have waiting.
	Retention time.Duration
	MaxOpen   int
	// Announce, if set, returns what else to write in the transaction that opens a request.
	Announce func(*Request) []store.Write

	argsHash string
}

// Claims is what a call takes, in the same commit as its limits.
type Claims struct {
	store.Tx
	// Run is nil if nothing needs to be known of how the call ends.
	Run *Run
	// Replay, if set, is the JSON-RPC reply to the first such call, to be sent in place of running this one.
	Replay []byte
	// FirstID is the id of the run that Replay is from.
	FirstID string
	// Ask says that the denial is for want of an approval request, which [Book.Ask] opens.
	Ask bool
}

// binding names exactly this call: who makes it, of which definition, under which contract, and with which arguments.
func (p *Proposal) binding(purpose string) string {
	return p.Keys.hash(purpose, p.Epoch, p.Server, p.Tool, p.Digest, p.ContractDigest, p.Caller.User, p.Caller.Agent, p.Caller.Tenant, p.arguments())
}

func (p *Proposal) arguments() string {
	if p.argsHash == "" {
		// Grants, codes and keys all depend on this hash, so with another credential it is another call.
		p.argsHash = p.Keys.hash("arguments"+p.Credential, strictjson.View(strictjson.AppendCanonical(nil, p.Args)))
	}
	return p.argsHash
}

// Plan returns a call's claims or its denial, and changes nothing.
func (b *Book) Plan(ctx context.Context, p *Proposal) (claims Claims, d *mcp.Denial) {
	run := &Run{Subject: p.Subject, ID: p.DecisionID, State: Running, Replica: b.replica, Started: time.Now().UTC(), Evidence: p.Terms.Evidence, Retention: p.Retention}
	if p.Continues != nil {
		run.Consent = *p.Continues
	}
	// The grant is read before the key. So if a twin of this call has used it, the key shows that twin.
	grant, err := b.findRequest(ctx, p)
	if err != nil {
		return claims, mcp.Unavailable(err)
	}
	if d = b.planKey(ctx, p, run, &claims); d != nil || claims.Replay != nil {
		return claims, d
	}
	if d = p.planConfirmation(run, &claims); d != nil {
		return claims, d
	}
	if d = p.planApproval(grant, run, &claims); d != nil {
		return claims, d
	}
	if len(claims.Writes)+len(claims.Adds)+len(run.Evidence)+len(run.Approvers) > 0 || p.Terms.Execution.Checkpoints() || p.Class.Writes() || p.Rollback != "" {
		claims.Run = run
		claims.Writes = append(claims.Writes, p.inputEvidence(run)...)
		claims.Writes = append(claims.Writes, store.Write{Key: runKey(run.ID), Value: encode(run)})
	}
	return claims, nil
}
