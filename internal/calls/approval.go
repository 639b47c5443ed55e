package calls

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"toolpin/internal/mcp"
	"toolpin/internal/store"
)

// Standing is how an approval request stands.
type Standing string

// The standings. Expired and Void are derived, and never stored.
const (
	Pending  Standing = "pending"
	Approved Standing = "approved"
	Denied   Standing = "denied"
	Used     Standing = "used"
	Expired  Standing = "expired"
	// Void is a request from before the store was restored.
	Void Standing = "void"
)

// Request asks people to approve exactly one call.
type Request struct {
	ID string `json:"id"`
	Subject
	State Standing `json:"state"`
	// Roles each need their own person.
	Roles   []string  `json:"roles"`
	Votes   []Vote    `json:"decisions"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	// UsedBy is the id of the call that the grant let through.
	UsedBy string `json:"usedBy,omitempty"`

	Epoch     string        `json:"epoch,omitempty"`
	Lasts     time.Duration `json:"lastsNanos"`
	Retention time.Duration `json:"retentionNanos"`
	// Charge is what the arguments take of the caller's budget, until someone decides on them.
	Charge Charge `json:"charge,omitzero"`
}

func requestKey(id string) string  { return "approval/" + id }
func proposalKey(id string) string { return "proposal/" + id }

// keep returns how long the request stays in the store: for the audit period once a person has seen it.
func (r *Request) keep() time.Duration {
	if len(r.Votes) > 0 {
		return r.Lasts + r.Retention
	}
	return r.Lasts + 24*time.Hour
}

// standing returns the state as it is now, in a store of this epoch.
func (r *Request) standing(epoch string) Standing {
	switch live := r.State == Pending || r.State == Approved; {
	case live && r.Epoch != epoch:
		return Void
	case live && time.Now().After(r.Expires):
		return Expired
	default:
		return r.State
	}
}

// Approvers names those who have approved.
func (r *Request) Approvers() (names []string) {
	for _, v := range r.Votes {
		if v.Approves {
			names = append(names, v.By)
		}
	}
	return names
}

// Repeats of a call find their request under its binding.
func (p *Proposal) askedKey() string { return "asked/" + p.binding("approve") }

// A grant is the request that a call's binding points to, if any.
type grant struct {
	asked   held[string]
	request held[Request]
}

func (b *Book) findRequest(ctx context.Context, p *Proposal) (g grant, err error) {
	if len(p.Roles) == 0 {
		return g, nil
	}
	if g.asked, err = read[string](ctx, b.store, p.askedKey()); err == nil && g.asked.version != 0 {
		g.request, err = read[Request](ctx, b.store, requestKey(g.asked.value))
	}
	return g, err
}

func (p *Proposal) planApproval(g grant, run *Run, claims *Claims) *mcp.Denial {
	if len(p.Roles) == 0 {
		return nil
	}
	r := &g.request.value
	if r.standing(p.Epoch) == Approved {
		r.State, r.UsedBy, run.Approval, run.Approvers = Used, run.ID, r.ID, r.Approvers()
		claims.Writes = append(claims.Writes, g.request.put(r.keep()))
		return nil
	}
	if d := r.refusal(p.Epoch); d != nil {
		return d
	}
	claims.Ask = true
	return mcp.Deny(mcp.ApprovalRequired, "This call needs approval by %s.", strings.Join(p.Roles, " and "))
}

// refusal returns the answer to a repeat of the call, or nil if the request no longer stands in its way.
func (r *Request) refusal(epoch string) *mcp.Denial {
	switch state := r.standing(epoch); {
	case state == Pending, state == Approved:
		return mcp.Deny(mcp.ApprovalRequired, "This call needs approval by %s, and was not run. Tell the user that request %s is waiting. Once it is approved, repeat the call with exactly the same arguments.",
			strings.Join(r.Roles, " and "), r.ID).With("approvalId", r.ID).With("expiresAt", r.Expires)
	case state == Denied && time.Now().Before(r.Expires):
		return mcp.Deny(mcp.NotAllowed, "An approver denied this call (request %s). Do not retry; tell the user.", r.ID).Because("the approval was denied").With("approvalId", r.ID)
	default:
		return nil
	}
}

// Ask opens a request for a call, unless a twin has just done so, and returns the call's denial.
// opened is nil unless the request is new.
func (b *Book) Ask(ctx context.Context, p *Proposal) (opened *Request, d *mcp.Denial) {
	err := b.update(ctx, func() (tx store.Tx, err error) {
		g, err := b.findRequest(ctx, p)
		if opened, d = nil, g.request.value.refusal(p.Epoch); d != nil || err != nil {
			return tx, err
		}
		request := p.newRequest()
		for key, limit := range p.queues() {
			waiting, err := b.waiting(ctx, key, limit, p.Epoch)
			if err != nil || len(waiting.value) >= limit {
				d = mcp.Deny(mcp.RateLimited, "You have %d calls waiting for approval (limits.openApprovals), so no new request was opened. Tell the user, and wait for those.", limit).
					Because("limits.openApprovals").With("limit", "limits.openApprovals")
				return store.Tx{}, err
			}
			waiting.value = append(waiting.value, request.ID)
			tx.Writes = append(tx.Writes, waiting.put(request.keep()))
		}
		opened, d, g.asked.value = request, request.refusal(p.Epoch), request.ID
		tx.Adds = request.Charge.take()
		tx.Writes = append(tx.Writes,
			store.Write{Key: requestKey(request.ID), Value: encode(request), TTL: request.keep()},
			p.Keys.sealed(proposalKey(request.ID), []byte(p.Args.Raw()), request.keep()),
			// A grant can start just before its request would have expired.
			g.asked.put(2*request.Lasts))
		if p.Announce != nil {
			tx.Writes = append(tx.Writes, p.Announce(request)...)
		}
		return tx, nil
	})
	if _, pastBudget := errors.AsType[*store.Refusal](err); pastBudget {
		return nil, mcp.Deny(mcp.RateLimited, "The arguments of your calls that nobody has decided on take 16 MiB, so no new request was opened. Tell the user, or use less data.").
			Because("the caller's undecided requests are at their limit of 16 MiB")
	}
	if err != nil {
		return nil, mcp.Unavailable(err)
	}
	return opened, d
}

// queues yields the key of each list of waiting requests that a call's would join, and its limit.
func (p *Proposal) queues() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		if p.Caller.User != "" {
			yield("waiting/"+store.Hash(p.Caller.User, p.Caller.Agent, p.Caller.Tenant), p.MaxOpen)
			return
		}
		if payer := p.payer(); yield("waiting/"+payer.Caller, p.MaxOpen) && payer.Crowd != "" {
			yield("waiting/"+payer.Crowd, waitingCrowd*p.MaxOpen)
		}
	}
}

// waitingCrowd is how many callers' worth of requests can wait for those whom only their credentials tell apart.
const waitingCrowd = 10

func (p *Proposal) newRequest() *Request {
	now, lasts := time.Now().UTC(), p.Terms.Policy.Lasts()
	r := &Request{
		ID: strings.ToLower(rand.Text()[:16]), Subject: p.Subject, State: Pending, Roles: p.Roles, Votes: []Vote{},
		Created: now, Expires: now.Add(lasts), Epoch: p.Epoch, Lasts: lasts, Retention: p.Retention,
	}
	// One request always fits, however high limits.requestBytes is.
	r.Charge = p.payer().charge("proposals", min(len(p.Args.Raw()), budgetBytes), r.keep())
	return r
}

// waiting returns the ids of a list's requests. At the limit, it drops those that are no longer pending.
func (b *Book) waiting(ctx context.Context, key string, limit int, epoch string) (held[[]string], error) {
	ids, err := read[[]string](ctx, b.store, key)
	if len(ids.value) >= limit {
		ids.value = slices.DeleteFunc(ids.value, func(id string) bool {
			r, err := read[Request](ctx, b.store, requestKey(id))
			return err == nil && r.value.standing(epoch) != Pending
		})
	}
	return ids, err
}
