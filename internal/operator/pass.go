package operator

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"time"

	"toolpin/internal/codec"
	"toolpin/internal/store"
)

// A Kind is a sort of token, and the prefix that marks it.
type Kind string

// The kinds. A Link and a Session are passes: short-lived tokens that stand in for an operator's Own.
const (
	Own     Kind = "tpo_"
	Link    Kind = "tpl_"
	Session Kind = "tps_"
)

// NewToken returns a token that nobody can guess.
func (k Kind) NewToken() string { return string(k) + rand.Text() }

var passes = map[Kind]struct {
	lasts time.Duration
	ended Unknown
}{
	Link:    {2 * time.Minute, "this sign-in link is used, expired or for another toolpin; run `toolpin ui` again"},
	Session: {8 * time.Hour, "this session has ended; sign in again"},
}

// Unknown is the error for a token that stands for no operator.
type Unknown string

func (u Unknown) Error() string { return string(u) }

// Pass is a link's or a session's token, which is shown only this once.
type Pass struct {
	Token    string    `json:"token"`
	Operator string    `json:"operator"`
	Expires  time.Time `json:"expires"`
}

// storedPass is kept under the hash of its token.
type storedPass struct {
	Version int `json:"version"`
	// For is the hash of the operator's own token, which is looked up at each use. So a pass
	// ends with its operator, and the local operator's means nothing to another process.
	For     string    `json:"for"`
	Expires time.Time `json:"expires"`
	// Epoch keeps an imported backup from reviving a used pass.
	Epoch string `json:"epoch,omitempty"`
}

func passKey(token string) string { return "pass/" + store.Hash(token) }

// holder returns the hash of the token that a stored pass stands in for, or "".
func holder(value []byte, epoch string, now time.Time) string {
	var pass storedPass
	if codec.Unmarshal(value, &pass) != nil || pass.Version != 1 || pass.Epoch != epoch || !now.Before(pass.Expires) {
		return ""
	}
	return pass.For
}

// A Gate tells operators by their tokens.
type Gate struct {
	Store     *store.DB
	Operators *Directory
	// LocalToken is the [Local] operator's.
	LocalToken string
}

// owner returns whose own token has this hash, or nil.
func (g Gate) owner(tokenHash string) *Operator {
	if subtle.ConstantTimeCompare([]byte(tokenHash), []byte(store.Hash(g.LocalToken))) == 1 {
		return &Operator{Name: Local}
	}
	if g.Store.Held() != nil {
		return nil
	}
	return g.Operators.holder(tokenHash)
}

// A Bearer is an operator who has shown a token.
type Bearer struct {
	*Operator
	Shown Kind
	gate  Gate
	// tokenHash is that of the operator's own token.
	tokenHash string
	// spend deletes the pass that was shown, if one was, unless another request has.
	spend []store.Write
}

// Admit finds the operator behind a token of any kind. Its error is [Unknown], or the store's.
func (g Gate) Admit(ctx context.Context, token string) (*Bearer, error) {
	b := &Bearer{Shown: Own, gate: g, tokenHash: store.Hash(token)}
	refusal := Unknown("the token is missing or not known; use --state, or set $TOOLPIN_TOKEN to one from `toolpin operators add`")
	if held := g.Store.Held(); held != nil {
		refusal = Unknown(held.Error() + "; until then only the local token works, with --state")
	}
	for kind, pass := range passes {
		if !strings.HasPrefix(token, string(kind)) {
			continue
		}
		stored, err := g.Store.Get(ctx, passKey(token))
		if err != nil {
			return nil, err
		}
		b.Shown, refusal = kind, pass.ended
		b.tokenHash = holder(stored.Value, g.Store.Epoch(), time.Now())
		b.spend = []store.Write{{Key: passKey(token), Conditional: true, Version: stored.Version}}
	}
	// A pass can be newer than this replica's knowledge of its operator, who may have just signed in for the first time.
	if isLivePass := b.spend != nil && b.tokenHash != ""; isLivePass && g.owner(b.tokenHash) == nil {
		if err := g.Operators.Reload(ctx); err != nil {
			return nil, err
		}
	}
	if b.Operator = g.owner(b.tokenHash); b.Operator == nil {
		return nil, refusal
	}
	return b, nil
}

// AdmitMember finds the person whom the provider has sent back. Its error is [Unknown], or says what is down.
func (g Gate) AdmitMember(ctx context.Context, back Return) (*Bearer, error) {
	if err := g.Store.Held(); err != nil {
		return nil, err
	}
	provider := g.Operators.Provider()
	person, err := provider.identify(ctx, back)
	if err != nil {
		return nil, err
	}
	key, err := g.Operators.enrol(ctx, person)
	switch {
	case err != nil:
		return nil, err
	case person.Roles == nil:
		return nil, Unknown(fmt.Sprintf("%s has no role here, since their claim %q names no group of admin.oidc.roles", person.Name, provider.Groups))
	}
	return &Bearer{Operator: person, Shown: Own, gate: g, tokenHash: key}, nil
}

// IsRemoved reports whether this replica knows that the operator's token has ended.
func (b *Bearer) IsRemoved() bool { return b.gate.owner(b.tokenHash) == nil }

// issue stores a new pass for the operator, together with other writes.
func (b *Bearer) issue(ctx context.Context, kind Kind, with ...store.Write) (Pass, error) {
	db, lasts := b.gate.Store, passes[kind].lasts
	pass := Pass{kind.NewToken(), b.Name, time.Now().UTC().Add(lasts)}
	value := codec.MustMarshal(storedPass{1, b.tokenHash, pass.Expires, db.Epoch()})
	return pass, db.Commit(ctx, store.Tx{Writes: append(with, store.Write{Key: passKey(pass.Token), Value: value, TTL: lasts})})
}

// MakeLink returns a pass that is good for one sign-in.
func (b *Bearer) MakeLink(ctx context.Context) (Pass, error) { return b.issue(ctx, Link) }

// SignIn returns a session. It uses up a link, so of requests that race with one, one succeeds.
func (b *Bearer) SignIn(ctx context.Context) (Pass, error) {
	pass, err := b.issue(ctx, Session, b.spend...)
	if errors.Is(err, store.ErrConflict) {
		return Pass{}, passes[Link].ended
	}
	return pass, err
}

// SignOut ends the session that was shown.
func (b *Bearer) SignOut(ctx context.Context) error {
	return b.gate.Store.Commit(ctx, store.Tx{Writes: b.spend})
}
