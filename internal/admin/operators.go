package admin

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"toolpin/internal/audit"
	"toolpin/internal/operator"
)

// The use cases on operators.
var (
	WhoAmI         = define("operators/self", anyone, func(r *request, _ None) (*operator.Operator, error) { return r.operator.Operator, nil })
	ListOperators  = define("operators/list", anyone, func(r *request, _ None) ([]operator.Operator, error) { return r.Operators.List(), nil })
	AddOperator    = define("operators/add", operator.Admin, (*request).addOperator)
	RemoveOperator = define("operators/remove", operator.Admin, (*request).removeOperator)
)

// OperatorOrder asks for an operator.
type OperatorOrder struct {
	operator.Operator
	Reason string `json:"reason,omitempty"`
}

// NewOperator is an operator with their token, which is shown only this once.
type NewOperator struct {
	operator.Operator
	Token string `json:"token"`
}

func operatorRecord(o *operator.Operator) audit.Record {
	return audit.Record{Detail: o.Name, User: o.User, Role: strings.Join(o.Roles, ",")}
}

func (r *request) addOperator(order OperatorOrder) (added NewOperator, err error) {
	added.Operator = order.Operator
	added.User, added.CreatedBy, added.CreatedAt = order.Person(), r.operator.Name, time.Now().UTC()
	if err := added.Check(); err != nil {
		return added, invalid(err)
	}
	if _, err = r.Operators.Find(r.ctx, added.Name); err == nil {
		return added, fmt.Errorf("operator %s exists; remove them first to change their roles or token", added.Name)
	}
	if errors.Is(err, operator.ErrNotFound) {
		err = r.record("add_operator", order.Reason, operatorRecord(&added.Operator))
	}
	if err == nil {
		added.Token, err = r.Operators.Add(r.ctx, added.Operator)
	}
	return added, err
}

func (r *request) removeOperator(t Target) (operator.Operator, error) {
	removed, err := r.Operators.Find(r.ctx, t.ID)
	if err == nil {
		err = r.record("remove_operator", t.Reason, operatorRecord(&removed))
	}
	// The first withdrawal leaves a failed removal fit to repeat. The second takes the votes cast meanwhile.
	if err == nil {
		err = r.Calls.Withdraw(r.ctx, t.ID, r.Store.Epoch())
	}
	if err == nil {
		err = r.Operators.Remove(r.ctx, t.ID)
	}
	if err == nil {
		err = r.Calls.Withdraw(r.ctx, t.ID, r.Store.Epoch())
	}
	return removed, err
}
