package calls

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"toolpin/internal/store"
)

// Vote is one person's decision on a request.
type Vote struct {
	// By is the operator's name, and Person the user identity that they call under.
	By     string `json:"by"`
	Person string `json:"person"`
	// Aliases are the other identities that a provider knows them by.
	Aliases []string `json:"aliases,omitempty"`
	// Roles are those of the request's roles that the operator holds.
	Roles    []string  `json:"roles"`
	Approves bool      `json:"approves"`
	Reason   string    `json:"reason,omitempty"`
	At       time.Time `json:"at"`
}

// isBy reports whether the voter goes by one of these names.
func (v *Vote) isBy(names ...string) bool {
	return slices.ContainsFunc(v.names(), func(own string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(own, name) })
	})
}

func (v *Vote) names() []string { return append([]string{v.Person}, v.Aliases...) }

// Approvals returns the approval requests, the newest first.
func (l *Ledger) Approvals(ctx context.Context, epoch string) ([]Approval, error) {
	stored, err := scan[Approval](ctx, l.store, approvalKey(""))
	requests := make([]Approval, len(stored))
	for i := range stored {
		requests[i] = stored[i].value
		requests[i].State = requests[i].stateIn(epoch)
	}
	slices.SortFunc(requests, func(a, b Approval) int { return b.Created.Compare(a.Created) })
	return requests, err
}

func (l *Ledger) request(ctx context.Context, id, epoch string) (r versioned[Approval], sealed store.Entry, err error) {
	if r, err = read[Approval](ctx, l.store, approvalKey(id)); err == nil && r.version == 0 {
		err = fmt.Errorf("there is no such approval request: %.100q", id)
	}
	r.value.State = r.value.stateIn(epoch)
	if err == nil {
		sealed, err = l.store.Get(ctx, argumentsKey(id))
	}
	return r, sealed, err
}

// Show returns a request, and the exact arguments that the server would get.
func (l *Ledger) Show(ctx context.Context, cipher *Cipher, id, epoch string) (r Approval, arguments []byte, err error) {
	stored, sealed, err := l.request(ctx, id, epoch)
	if err == nil {
		arguments, err = cipher.open(sealed)
	}
	return stored.value, arguments, err
}

// Decide adds the vote of someone who holds some roles. journal must agree before it counts.
func (l *Ledger) Decide(ctx context.Context, id, epoch string, v Vote, holds func(role string) bool, journal func(*Approval, *Vote) error) (decided Approval, err error) {
	err = l.update(ctx, func() (tx store.Tx, err error) {
		stored, sealed, err := l.request(ctx, id, epoch)
		if err != nil {
			return tx, err
		}
		r := &stored.value
		v.Roles = r.heldBy(holds)
		if err := r.count(v); err != nil {
			return tx, err
		}
		tx.Adds, r.Charge = r.Charge.giveBack(), Charge{}
		decided, tx.Writes = *r, []store.Write{stored.put(r.keep()), {Key: sealed.Key, Value: sealed.Value, TTL: r.keep()}}
		return tx, journal(r, &v)
	})
	return decided, err
}

func (r *Approval) heldBy(holds func(role string) bool) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(r.Roles))), func(role string) bool { return !holds(role) })
}

// Refuses returns why [Ledger.Decide] would not count a vote, or nil.
func (r Approval) Refuses(v Vote, holds func(role string) bool) error {
	v.Roles, r.Votes = r.heldBy(holds), slices.Clone(r.Votes)
	return r.count(v)
}

func (r *Approval) count(v Vote) error {
	before, revokesGrant := r.Missing(), r.State == Approved && !v.Approves
	switch {
	case r.State != Pending && !revokesGrant:
		return fmt.Errorf("request %s is %s", r.ID, r.State)
	case len(v.Roles) == 0:
		return fmt.Errorf("%s holds none of the roles %s", v.By, strings.Join(r.Roles, ", "))
	case !v.Approves:
		r.State, r.Votes = Denied, append(r.Votes, v)
		return nil
	case v.isBy(r.Caller.User, r.Caller.Agent):
		return fmt.Errorf("%s made this call, and so cannot approve it", v.By)
	case slices.ContainsFunc(r.Votes, func(other Vote) bool { return other.By == v.By || v.isBy(other.names()...) }):
		return fmt.Errorf("%s has already approved; %s needs another person", v.By, strings.Join(before, " and "))
	}
	r.Votes = append(r.Votes, v)
	switch missing := r.Missing(); len(missing) {
	case len(before):
		return fmt.Errorf("the roles of %s have approved already; %s is still needed", v.By, strings.Join(missing, " and "))
	case 0:
		r.State, r.Expires = Approved, v.At.Add(r.Lasts)
	}
	return nil
}

// Missing returns the roles that still need a person. Someone with several roles
// fills whichever lets the most be filled, so the order of the votes does not matter.
func (r *Approval) Missing() (roles []string) {
	filledBy := make([]*Vote, len(r.Roles))
	var seat func(v *Vote, tried []bool) bool
	seat = func(v *Vote, tried []bool) bool {
		for i, role := range r.Roles {
			if tried[i] || !slices.Contains(v.Roles, role) {
				continue
			}
			tried[i] = true
			if filledBy[i] == nil || seat(filledBy[i], tried) {
				filledBy[i] = v
				return true
			}
		}
		return false
	}
	for i := range r.Votes {
		if r.Votes[i].Approves {
			seat(&r.Votes[i], make([]bool, len(r.Roles)))
		}
	}
	for i, role := range r.Roles {
		if filledBy[i] == nil {
			roles = append(roles, role)
		}
	}
	return roles
}

// Withdraw takes an operator's approvals off the requests that no call has used.
func (l *Ledger) Withdraw(ctx context.Context, operator, epoch string) error {
	return l.update(ctx, func() (tx store.Tx, err error) {
		stored, err := scan[Approval](ctx, l.store, approvalKey(""))
		for i := range stored {
			r := &stored[i].value
			switch state := r.stateIn(epoch); {
			case !slices.Contains(r.Approvers(), operator):
				continue
			case state.IsLive():
				// The call finds its request only for so long, and a new grant must fit in that.
				r.State, r.Expires = Pending, r.Created.Add(r.Lasts)
				r.Votes = slices.DeleteFunc(r.Votes, func(v Vote) bool { return v.By == operator })
			case state == Used && time.Now().Before(r.Expires):
				// If its call turns out never to have run, the grant comes back expired.
				r.Expires = time.Now().UTC()
			default:
				continue
			}
			tx.Writes = append(tx.Writes, stored[i].put(r.Lasts+r.Retention))
		}
		return tx, err
	})
}
