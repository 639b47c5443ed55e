package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"toolpin/config"
	"toolpin/internal/printable"
	"toolpin/internal/store"
)

// Provider is an OpenID Connect provider that vouches for people. A nil one vouches for nobody. It is safe for concurrent use.
//
// A sign-in keeps no state in toolpin, so it can end on another replica than it began on. The browser
// holds one random secret, from which the flow's state, nonce and PKCE verifier are derived.
type Provider struct {
	*config.OIDC
	client oauth2.Config
	// userClaim is the claim by which callers are known.
	userClaim  string
	discovered atomic.Pointer[oidc.Provider]
}

// Member is what a provider said of a person when they last signed in.
type Member struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
	// Aliases are the names under which the person may call tools.
	Aliases []string `json:"aliases"`
	// Groups leaves out those that held no role.
	Groups []string `json:"groups"`
}

// Return is what the provider sent the browser back with, and the secret that the browser began with.
type Return struct {
	Secret string `json:"secret"`
	State  string `json:"state"`
	Code   string `json:"code"`
}

// memberPrefix starts a member's name. No other operator's name has a colon.
const memberPrefix = "oidc:"

var providerClient = &http.Client{Timeout: 10 * time.Second}

// NewProvider returns nil if the config has no provider. It does not contact one.
func NewProvider(cfg *config.Config) (p *Provider, err error) {
	settings := cfg.Admin.OIDC
	if settings == nil {
		return nil, nil
	}
	for role := range settings.Roles {
		if err := checkName(role); err != nil {
			return nil, settings.At("roles").Errorf("%v", err)
		}
	}
	p = &Provider{OIDC: settings, client: oauth2.Config{ClientID: settings.ClientID, RedirectURL: cfg.Admin.Page()}, userClaim: cfg.Identity.JWT.User}
	if settings.ClientSecretFile != "" {
		if p.client.ClientSecret, err = config.ReadSecret(settings.ClientSecretFile, ""); err != nil {
			return nil, settings.At("clientSecretFile").Errorf("cannot read the client's secret: %v", err)
		}
	}
	return p, nil
}

// discover returns the provider's endpoints and keys, and toolpin as its client.
func (p *Provider) discover(ctx context.Context) (found *oidc.Provider, client oauth2.Config, err error) {
	if p == nil {
		return nil, client, Unknown("the config has no admin.oidc")
	}
	if found = p.discovered.Load(); found == nil {
		if found, err = oidc.NewProvider(oidc.ClientContext(ctx, providerClient), p.Issuer); err != nil {
			return nil, client, fmt.Errorf("the provider %s cannot be used: %s", p.Issuer, printable.Clip(err.Error(), 300))
		}
		p.discovered.Store(found)
	}
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	client, err = p.client, found.Claims(&offered)
	client.Endpoint, client.Scopes = found.Endpoint(), []string{oidc.ScopeOpenID}
	if client.ClientSecret == "" {
		client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	// Some providers give groups only for a scope of that name, and others refuse a scope that they do not know.
	for _, scope := range []string{"profile", "email", p.Groups} {
		if slices.Contains(offered.Scopes, scope) || offered.Scopes == nil && scope != p.Groups {
			client.Scopes = append(client.Scopes, scope)
		}
	}
	return found, client, err
}

// A flow is the browser's secret.
type flow string

const shortestSecret = 32

func (f flow) state() string    { return store.Hash("state", string(f)) }
func (f flow) nonce() string    { return store.Hash("nonce", string(f)) }
func (f flow) verifier() string { return store.Hash("verifier", string(f)) + store.Hash(string(f)) }

// Begin returns the address at which the browser that holds a secret signs in.
func (p *Provider) Begin(ctx context.Context, secret string) (string, error) {
	if len(secret) < shortestSecret {
		return "", Unknown("a sign-in begins with a random secret of at least 32 characters")
	}
	f := flow(secret)
	_, client, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	return client.AuthCodeURL(f.state(), oidc.Nonce(f.nonce()), oauth2.S256ChallengeOption(f.verifier())), nil
}

// identify returns the person who has signed in. They may hold no role.
func (p *Provider) identify(ctx context.Context, back Return) (*Operator, error) {
	if len(back.Secret) < shortestSecret || back.State != flow(back.Secret).state() {
		return nil, Unknown("this sign-in was not begun in this tab; sign in again")
	}
	ctx = oidc.ClientContext(ctx, providerClient)
	found, client, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	said, err := p.redeem(ctx, found, &client, back)
	if err != nil {
		return nil, Unknown("the provider does not confirm the sign-in: " + printable.Clip(err.Error(), 300))
	}
	return p.operatorOf(said), nil
}

func (p *Provider) redeem(ctx context.Context, found *oidc.Provider, client *oauth2.Config, back Return) (said claims, err error) {
	f := flow(back.Secret)
	tokens, err := client.Exchange(ctx, back.Code, oauth2.VerifierOption(f.verifier()))
	if err != nil {
		return nil, err
	}
	signed, _ := tokens.Extra("id_token").(string)
	id, err := found.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, signed)
	switch {
	case err != nil:
		return nil, err
	case id.Nonce != f.nonce() || id.Subject == "":
		return nil, errors.New("its ID token is not for this sign-in")
	}
	if err := id.Claims(&said); err != nil || found.UserInfoEndpoint() == "" {
		return said, err
	}
	if isComplete := said.texts(p.Groups) != nil && said.text("email") != "" && said.text(cmp.Or(p.userClaim, "sub")) != ""; isComplete {
		return said, nil
	}
	// The standard lets a provider keep a scope's claims out of the ID token.
	info, err := found.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	switch {
	case err != nil:
		return nil, err
	case info.Subject != id.Subject:
		return nil, errors.New("its user info is of someone else")
	}
	var all claims
	if err := info.Claims(&all); err != nil {
		return nil, err
	}
	maps.Copy(all, said)
	return all, nil
}

func (p *Provider) operatorOf(said claims) *Operator {
	m := &Member{Issuer: p.Issuer, Subject: said.text("sub")}
	for _, claim := range []string{"sub", "oid", "email", "preferred_username", "upn", p.userClaim} {
		if alias := said.text(claim); alias != "" && !slices.Contains(m.Aliases, alias) {
			m.Aliases = append(m.Aliases, alias)
		}
	}
	m.Groups = slices.DeleteFunc(said.texts(p.Groups), func(group string) bool { return p.rolesOfGroups([]string{group}) == nil })
	name := cmp.Or(said.text("preferred_username"), m.Subject)
	// Some providers send the flag as a string.
	if verified := said["email_verified"]; verified != false && verified != "false" {
		name = cmp.Or(said.text("email"), name)
	}
	return &Operator{
		Name: memberPrefix + printable.Clip(name, 128), User: cmp.Or(said.text(p.userClaim), m.Subject), Roles: p.rolesOf(m), Member: m,
		CreatedBy: p.Issuer, CreatedAt: time.Now().UTC(),
	}
}

// rolesOf goes by the config in force, so a role that it takes from a group is gone at once.
func (p *Provider) rolesOf(m *Member) []string {
	if p == nil || m.Issuer != p.Issuer {
		return nil
	}
	return p.rolesOfGroups(m.Groups)
}

func (p *Provider) rolesOfGroups(groups []string) (roles []string) {
	for _, role := range slices.Sorted(maps.Keys(p.Roles)) {
		if slices.ContainsFunc(p.Roles[role], func(group string) bool { return slices.Contains(groups, group) }) {
			roles = append(roles, role)
		}
	}
	return roles
}

type claims map[string]any

// find prefers a claim of the whole name, since many are URLs.
func (c claims) find(name string) any {
	outer, rest, isPath := strings.Cut(name, ".")
	if value, found := c[name]; found || !isPath {
		return value
	}
	inner, _ := c[outer].(map[string]any)
	return claims(inner).find(rest)
}

func (c claims) text(name string) string {
	text, _ := c.find(name).(string)
	return text
}

// texts also takes a single string, which some providers send for a list of one.
func (c claims) texts(name string) (texts []string) {
	values, isList := c.find(name).([]any)
	if !isList {
		values = []any{c.find(name)}
	}
	for _, value := range values {
		if text, isText := value.(string); isText {
			texts = append(texts, text)
		}
	}
	return texts
}
