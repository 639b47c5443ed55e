package admin

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/journal"
	"toolpin/internal/operator"
)

// The use cases on approval requests. Each request names the roles that may decide on it.
var (
	ListApprovals = define("approvals/list", anyone, (*request).listApprovals)
	ShowApproval  = define("approvals/show", anyone, (*request).showApproval)
	ApproveCall   = define("approvals/approve", anyone, func(r *request, t Target) (Approval, error) { return r.vote(t, true) })
	DenyCall      = define("approvals/deny", anyone, func(r *request, t Target) (Approval, error) { return r.vote(t, false) })
)

// ApprovalFilter selects requests. An empty field selects all.
type ApprovalFilter struct {
	State calls.ApprovalState `json:"state,omitempty"`
}

// Approval is a request, and the roles that it still needs.
type Approval struct {
	calls.Approval
	Missing []string `json:"missing,omitempty"`
}

// ApprovalDetail is an [Approval] with the exact arguments that the server would get.
type ApprovalDetail struct {
	Approval
	Arguments json.RawMessage `json:"arguments"`
	// Text is Arguments, indented and with hidden characters escaped, for a page whose own parser would round numbers.
	Text string `json:"argumentsText"`
}

// approvalOf leaves out the caller's budget, which only the store needs.
func approvalOf(r calls.Approval) Approval {
	r.Charge = calls.Charge{}
	if r.State != calls.Pending {
		return Approval{Approval: r}
	}
	return Approval{r, r.Missing()}
}

func (r *request) listApprovals(f ApprovalFilter) ([]Approval, error) {
	requests, err := r.Calls.Approvals(r.ctx, r.Store.Epoch())
	approvals := []Approval{}
	for _, one := range requests {
		if f.State == "" || f.State == one.State {
			approvals = append(approvals, approvalOf(one))
		}
	}
	return approvals, err
}

func (r *request) showApproval(t Target) (ApprovalDetail, error) {
	shown, arguments, err := r.Calls.Show(r.ctx, r.Snapshot().Cipher, t.ID, r.Store.Epoch())
	if err != nil {
		return ApprovalDetail{}, err
	}
	if roles := append(shown.Roles, operator.Auditor); !slices.ContainsFunc(roles, r.operator.Holds) {
		return ApprovalDetail{}, lacksRole(r.operator, strings.Join(roles, " or "))
	}
	return ApprovalDetail{approvalOf(shown), arguments, Indent(arguments)}, nil
}

func (r *request) vote(t Target, approves bool) (Approval, error) {
	if approves && r.operator.Name == operator.Local && r.Snapshot().Store != nil {
		return Approval{}, errors.New("with a shared store the local token cannot approve calls, since each replica has one; use a token from `toolpin operators add`")
	}
	if err := r.checkNotRemoved(r.ctx); err != nil {
		return Approval{}, err
	}
	vote := calls.Vote{By: r.operator.Name, Person: r.operator.Person(), Approves: approves, Reason: t.Reason, At: time.Now().UTC()}
	decided, err := r.Calls.Decide(r.ctx, t.ID, r.Store.Epoch(), vote, r.operator.Holds, func(after *calls.Approval, v *calls.Vote) error {
		record := journal.SubjectRecord(&after.Subject)
		record.Event, record.Approval, record.Role, record.To = audit.Approval, after.ID, strings.Join(v.Roles, ","), string(after.State)
		return r.record(map[bool]string{true: "approve", false: "deny"}[approves], t.Reason, record)
	})
	// A removal that ran its course meanwhile found no vote to withdraw.
	ctx := context.WithoutCancel(r.ctx)
	if err == nil && approves {
		err = r.checkNotRemoved(ctx)
		if r.operator.IsRemoved() {
			err = errors.Join(err, r.Calls.Withdraw(ctx, vote.By, r.Store.Epoch()))
		}
	}
	return approvalOf(decided), err
}

// checkNotRemoved asks the store. A vote lasts, so it must not come from someone whose removal this replica has yet to hear of.
func (r *request) checkNotRemoved(ctx context.Context) error {
	if err := r.Operators.Reload(ctx); err != nil {
		return err
	}
	if r.operator.IsRemoved() {
		return operator.Unknown("operator " + r.operator.Name + " has been removed")
	}
	return nil
}
