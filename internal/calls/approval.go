package calls

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"toolpin/internal/codec"
	"toolpin/internal/decision"
	"toolpin/internal/store"
)

// ApprovalState is how an approval request stands.
type ApprovalState string

// The states. Expired and Void are derived, and never stored.
const (
	Pending  ApprovalState = "pending"
	Approved ApprovalState = "approved"
	Denied   ApprovalState = "denied"
	Used     ApprovalState = "used"
	Expired  ApprovalState = "expired"
	// Void is a request from before the store was restored.
	Void ApprovalState = "void"
)

// IsLive reports whether a call may yet run on the request.
func (s ApprovalState) IsLive() bool { return s == Pending || s == Approved }

// Approval asks people to approve exactly one call.
type Approval struct {
	ID string `json:"id"`
	Subject
	State ApprovalState `json:"state"`
	// Roles each need their own person.
	Roles   []string  `json:"roles"`
	Votes   []Vote    `json:"decisions"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	// UsedBy is the id of the call that the grant let through.
	UsedBy string `json:"usedBy,omitempty"`
	// Repeats is set if the same call was let through before, and may have taken effect.
	Repeats *Precedent `json:"repeats,omitempty"`

	Epoch     string        `json:"epoch,omitempty"`
	Lasts     time.Duration `json:"lastsNanos"`
	Retention time.Duration `json:"retentionNanos"`
	// Charge is what the arguments take of the caller's budget, until someone decides on them.
	Charge Charge `json:"charge,omitzero"`
}

// Precedent is an approved call whose outcome was open, whether or not someone has cleared it since.
type Precedent struct {
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	State   State     `json:"state"`
}

// precedentKey outlasts a change of contract or definition, which makes the same call no safer to repeat.
func (in *Input) precedentKey() string {
	return "precedent/" + in.Cipher.hash(in.Server, in.Tool, in.Caller.User, in.Caller.Agent, in.Caller.Tenant, in.arguments())
}

func approvalKey(id string) string  { return "approval/" + id }
func argumentsKey(id string) string { return "proposal/" + id }

// keep returns how long the request stays in the store: for the audit period once a person has seen it.
func (r *Approval) keep() time.Duration {
	if len(r.Votes) > 0 {
		return r.Lasts + r.Retention
	}
	return r.Lasts + 24*time.Hour
}

// stateIn returns the state as it is now, in a store of this epoch.
func (r *Approval) stateIn(epoch string) ApprovalState {
	switch {
	case r.State.IsLive() && r.Epoch != epoch:
		return Void
	case r.State.IsLive() && time.Now().After(r.Expires):
		return Expired
	default:
		return r.State
	}
}

// Approvers names those who have approved.
func (r *Approval) Approvers() (names []string) {
	for _, v := range r.Votes {
		if v.Approves {
			names = append(names, v.By)
		}
	}
	return names
}

// Repeats of a call find their request under its binding.
func (in *Input) askedKey() string { return "asked/" + in.binding("approve") }

// A grant is the request that a call's binding points to, if any.
type grant struct {
	asked   versioned[string]
	request versioned[Approval]
}

func (l *Ledger) findGrant(ctx context.Context, in *Input) (g grant, err error) {
	if len(in.Roles) == 0 {
		return g, nil
	}
	if g.asked, err = read[string](ctx, l.store, in.askedKey()); err == nil && g.asked.version != 0 {
		g.request, err = read[Approval](ctx, l.store, approvalKey(g.asked.value))
	}
	return g, err
}

func (in *Input) planApproval(g grant, record *Record, claims *Claims) *decision.Denial {
	if len(in.Roles) == 0 {
		return nil
	}
	r := &g.request.value
	if r.stateIn(in.Epoch) == Approved {
		r.State, r.UsedBy, record.Approval, record.Approvers = Used, record.ID, r.ID, r.Approvers()
		record.PrecedentKey = in.precedentKey()
		claims.Writes = append(claims.Writes, g.request.put(r.keep()))
		return nil
	}
	if d := r.refusal(in.Epoch); d != nil {
		return d
	}
	claims.Ask = true
	return decision.Deny(decision.ApprovalRequired, "This call needs approval by %s.", strings.Join(in.Roles, " and "))
}

// refusal returns the answer to a repeat of the call, or nil if the request no longer stands in its way.
func (r *Approval) refusal(epoch string) *decision.Denial {
	switch state := r.stateIn(epoch); {
	case state.IsLive():
		return decision.Deny(decision.ApprovalRequired, "This call needs approval by %s, and was not run. Tell the user that request %s is waiting. Once it is approved, repeat the call with exactly the same arguments.",
			strings.Join(r.Roles, " and "), r.ID).With("approvalId", r.ID).With("expiresAt", r.Expires)
	case state == Denied && time.Now().Before(r.Expires):
		return decision.Deny(decision.NotAllowed, "An approver denied this call (request %s). Do not retry; tell the user.", r.ID).Because("the approval was denied").With("approvalId", r.ID)
	default:
		return nil
	}
}

// Ask opens a request for a call, unless a twin has just done so, and returns the call's denial.
// opened is nil unless the request is new.
func (l *Ledger) Ask(ctx context.Context, in *Input) (opened *Approval, d *decision.Denial) {
	err := l.update(ctx, func() (tx store.Tx, err error) {
		g, err := l.findGrant(ctx, in)
		opened, d = nil, g.request.value.refusal(in.Epoch)
		if d != nil || err != nil {
			return tx, err
		}
		precedent, err := read[*Precedent](ctx, l.store, in.precedentKey())
		if err != nil {
			return tx, err
		}
		request := in.newApproval()
		request.Repeats = precedent.value
		for key, limit := range in.queues() {
			waiting, err := l.waiting(ctx, key, limit, in.Epoch)
			if err != nil || len(waiting.value) >= limit {
				whose := "You"
				if limit != in.MaxOpen {
					whose = "This server's callers"
				}
				d = decision.Deny(decision.RateLimited, "%s have %d calls waiting for approval (limits.openApprovals), so no new request was opened. Tell the user, and wait for those.", whose, limit).
					Because("limits.openApprovals").With("limit", "limits.openApprovals")
				return store.Tx{}, err
			}
			waiting.value = append(waiting.value, request.ID)
			tx.Writes = append(tx.Writes, waiting.put(request.keep()))
		}
		opened, d, g.asked.value = request, request.refusal(in.Epoch), request.ID
		tx.Adds = request.Charge.take()
		tx.Writes = append(tx.Writes,
			store.Write{Key: approvalKey(request.ID), Value: codec.MustMarshal(request), TTL: request.keep()},
			in.Cipher.sealed(argumentsKey(request.ID), []byte(in.Args.Raw()), request.keep()),
			// A grant can start just before its request would have expired.
			g.asked.put(2*request.Lasts))
		if in.Announce != nil {
			tx.Writes = append(tx.Writes, in.Announce(request)...)
		}
		return tx, nil
	})
	if _, pastBudget := errors.AsType[*store.Refusal](err); pastBudget {
		return nil, decision.Deny(decision.RateLimited, "The arguments of your calls that nobody has decided on take 16 MiB, so no new request was opened. Tell the user, or use less data.").
			Because("the caller's undecided requests are at their limit of 16 MiB")
	}
	if err != nil {
		return nil, decision.Unavailable(err)
	}
	return opened, d
}

// queues yields the key of each list of waiting requests that a call's would join, and its limit.
func (in *Input) queues() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		if in.Caller.User != "" {
			yield("waiting/"+store.Hash(in.Caller.User, in.Caller.Agent, in.Caller.Tenant), in.MaxOpen)
			return
		}
		if payer := in.payer(); yield("waiting/"+payer.Caller, in.MaxOpen) && payer.Crowd != "" {
			yield("waiting/"+payer.Crowd, waitingCrowd*in.MaxOpen)
		}
	}
}

// waitingCrowd is how many callers' worth of requests can wait for those whom only their credentials tell apart.
const waitingCrowd = 10

func (in *Input) newApproval() *Approval {
	now, lasts := time.Now().UTC(), in.Terms.Policy.Lasts()
	r := &Approval{
		ID: strings.ToLower(rand.Text()[:16]), Subject: in.Subject, State: Pending, Roles: in.Roles, Votes: []Vote{},
		Created: now, Expires: now.Add(lasts), Epoch: in.Epoch, Lasts: lasts, Retention: in.Retention,
	}
	// One request always fits, however high limits.requestBytes is.
	r.Charge = in.payer().charge("proposals", min(len(in.Args.Raw()), budgetBytes), r.keep())
	return r
}

// waiting returns the ids of a list's requests. At the limit, it drops those that are no longer pending.
func (l *Ledger) waiting(ctx context.Context, key string, limit int, epoch string) (versioned[[]string], error) {
	ids, err := read[[]string](ctx, l.store, key)
	if len(ids.value) >= limit {
		ids.value = slices.DeleteFunc(ids.value, func(id string) bool {
			r, err := read[Approval](ctx, l.store, approvalKey(id))
			return err == nil && r.value.stateIn(epoch) != Pending
		})
	}
	return ids, err
}
