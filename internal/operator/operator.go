// Package operator knows the people who operate toolpin: their roles, their tokens, and how they sign in.
package operator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"toolpin/internal/store"
)

// The roles that toolpin itself gives a meaning. Every other is one that a contract can require.
const (
	// Admin manages operators and virtual keys, and is a Reviewer too.
	Admin = "admin"
	// Reviewer decides on pins and blocks, and clears unknown outcomes.
	Reviewer = "reviewer"
	// Auditor reads the arguments and results that are kept as evidence.
	Auditor = "auditor"
)

// Local is the name of whoever holds the token in the state folder.
const Local = "local"

// ErrNotFound says that no operator has the given name.
var ErrNotFound = errors.New("there is no such operator")

// Operator is a person who decides through the admin API.
type Operator struct {
	Name string `json:"name"`
	// User is the identity that the person calls tools under, so that nobody approves their own call.
	User      string    `json:"user,omitempty"`
	Roles     []string  `json:"roles"`
	CreatedBy string    `json:"createdBy,omitempty"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	// Member is set for someone who signs in with a provider, and has no token.
	Member *Member `json:"member,omitempty"`
}

// Holds reports whether the operator has a role. The local operator has all.
func (o *Operator) Holds(role string) bool {
	return o.Name == Local || slices.Contains(o.Roles, role) || role == Reviewer && slices.Contains(o.Roles, Admin)
}

// Person tells people apart: two operators who call as the same user are one person.
func (o *Operator) Person() string { return cmp.Or(o.User, o.Name) }

// Aliases returns the other names that the person may call under.
func (o *Operator) Aliases() []string {
	if o.Member == nil {
		return nil
	}
	return o.Member.Aliases
}

func checkName(name string) error {
	if !operatorName.MatchString(name) {
		return fmt.Errorf("%.200q is not a valid name or role; use up to 128 letters, digits and _.@+-", name)
	}
	return nil
}

var operatorName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@+-]{0,127}$`)

// Check returns why an operator cannot be added.
func (o *Operator) Check() error {
	for _, name := range append([]string{o.Name}, o.Roles...) {
		if err := checkName(name); err != nil {
			return err
		}
	}
	if o.Member != nil {
		return errors.New("only a provider vouches for a member")
	}
	if slices.Contains([]string{Local, "baseline", "pins.accept", "lock", "auto"}, o.Name) {
		return fmt.Errorf("the name %q stands for toolpin's own decisions; choose another", o.Name)
	}
	return nil
}

// Directory holds the operators under the hashes of their tokens.
type Directory struct {
	*store.Table[Operator]
	provider atomic.Pointer[Provider]
}

// OpenDirectory loads the stored operators.
func OpenDirectory(ctx context.Context, s store.Store) (*Directory, error) {
	table, err := store.OpenTable[Operator](ctx, s, "operator/")
	return &Directory{Table: table}, err
}

// Use switches to the provider of another config, which can be nil.
func (d *Directory) Use(p *Provider) { d.provider.Store(p) }

// Provider returns that of the config in force.
func (d *Directory) Provider() *Provider { return d.provider.Load() }

// holder returns the operator under a key, with the roles that they hold now, or nil. A member needs a role.
func (d *Directory) holder(key string) *Operator {
	found := d.Get(key)
	if found == nil || found.Member == nil {
		return found
	}
	member := *found
	if member.Roles = d.Provider().rolesOf(found.Member); member.Roles == nil {
		return nil
	}
	return &member
}

// List returns every operator, by name.
func (d *Directory) List() []Operator {
	return d.Sorted(func(a, b Operator) int { return cmp.Compare(a.Name, b.Name) })
}

// Find returns the operator with this name, or [ErrNotFound].
func (d *Directory) Find(ctx context.Context, name string) (Operator, error) {
	_, found, err := d.find(ctx, name)
	return found, err
}

func (d *Directory) find(ctx context.Context, name string) (hash string, found Operator, err error) {
	return d.Search(ctx, func(op *Operator) bool { return op.Name == name }, fmt.Errorf("%w: %.200q", ErrNotFound, name))
}

// Add stores an operator and returns the token, which is not kept.
func (d *Directory) Add(ctx context.Context, operator Operator) (token string, err error) {
	token = Own.NewToken()
	return token, d.Put(ctx, store.Hash(token), &operator)
}

// enrol notes what a provider now says of a person, and returns the key of their entry, or "" for a stranger with no role.
// No token hashes to that key. Someone who was removed gets another, so their old sessions stay ended.
func (d *Directory) enrol(ctx context.Context, person *Operator) (key string, err error) {
	key, known, err := d.Search(ctx, func(op *Operator) bool {
		return op.Member != nil && op.Member.Issuer == person.Member.Issuer && op.Member.Subject == person.Member.Subject
	}, ErrNotFound)
	switch {
	case err == nil:
		// Their votes stand under this name.
		person.Name, person.CreatedAt = known.Name, known.CreatedAt
	case !errors.Is(err, ErrNotFound):
		return "", err
	case person.Roles == nil:
		return "", nil
	default:
		key = memberPrefix + rand.Text()
		// People can choose their names at some providers, and the audit log and a removal go by the name.
		if slices.ContainsFunc(d.List(), func(other Operator) bool { return strings.EqualFold(other.Name, person.Name) }) {
			person.Name += "#" + store.Hash(person.Member.Issuer, person.Member.Subject)[:8]
		}
	}
	return key, d.Put(ctx, key, person)
}

// Remove ends every token of the operator with this name. Two replicas can each have added one.
func (d *Directory) Remove(ctx context.Context, name string) error {
	for {
		hash, _, err := d.find(ctx, name)
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		if err == nil {
			err = d.Put(ctx, hash, nil)
		}
		if err != nil {
			return err
		}
	}
}
