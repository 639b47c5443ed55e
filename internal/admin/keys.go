package admin

import (
	"toolpin/internal/audit"
	"toolpin/internal/operator"
	"toolpin/internal/policy"
)

// The use cases on virtual keys.
var (
	ListKeys  = define("keys/list", anyone, func(r *request, _ None) ([]policy.Key, error) { return r.VirtualKeys.List(), nil })
	CreateKey = define("keys/create", operator.Admin, (*request).createKey)
	RevokeKey = define("keys/revoke", operator.Admin, (*request).revokeKey)
)

// KeyOrder asks for a virtual key.
type KeyOrder struct {
	policy.KeySpec
	Reason string `json:"reason,omitempty"`
}

// NewKey is a key with its secret, which is shown only this once.
type NewKey struct {
	policy.Key
	Secret string `json:"key"`
}

// Target names what an operator acts on, and why.
type Target struct {
	ID     string `json:"id"`
	Reason string `json:"reason,omitempty"`
}

func keyRecord(k *policy.Key) audit.Record {
	return audit.Record{Key: k.ID, User: k.User, Agent: k.Agent, Tenant: k.Tenant}
}

func (r *request) createKey(order KeyOrder) (NewKey, error) {
	order.CreatedBy = r.operator.Name
	secret, key, err := policy.NewKey(order.KeySpec)
	if err != nil {
		return NewKey{}, invalid(err)
	}
	if err := r.record("create_key", order.Reason, keyRecord(&key)); err != nil {
		return NewKey{}, err
	}
	return NewKey{key, secret}, r.VirtualKeys.Add(r.ctx, secret, key)
}

func (r *request) revokeKey(t Target) (policy.Key, error) {
	key, err := r.VirtualKeys.Find(r.ctx, t.ID)
	if err == nil {
		err = r.record("revoke_key", t.Reason, keyRecord(&key))
	}
	if err == nil {
		err = r.VirtualKeys.Revoke(r.ctx, t.ID)
	}
	if err != nil {
		return key, err
	}
	return r.VirtualKeys.Find(r.ctx, t.ID)
}
