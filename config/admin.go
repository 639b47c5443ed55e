package config

import (
	"net/netip"
	"net/url"
	"strings"
)

// Admin says how people reach the review page, and how they sign in.
type Admin struct {
	Pos
	// The review page's address, as people's browsers know it. Webhooks link there.
	URL string `yaml:"url"`
	// Serve TLS on the admin address.
	TLS *TLS `yaml:"tls"`
	// Let people sign in with an OpenID Connect provider.
	OIDC *OIDC `yaml:"oidc"`
}

// OIDC names an OpenID Connect provider, at which admin.url is a redirect URI.
type OIDC struct {
	Pos
	// The provider's issuer URL.
	Issuer string `yaml:"issuer" required:"true"`
	// toolpin's client id there.
	ClientID string `yaml:"clientId" required:"true"`
	// A file that holds the client's secret. Omitted: the client is a public one.
	ClientSecretFile Path `yaml:"clientSecretFile"`
	// The claim that lists a person's groups; a dot leads into an object.
	Groups string `yaml:"groups"`
	// For each role, the groups whose members hold it. Only someone who holds a role can sign in.
	Roles map[string][]string `yaml:"roles" required:"true"`
}

// Page returns the review page's address with its final slash, or "" if the config has none.
func (a *Admin) Page() string {
	if a.URL == "" {
		return ""
	}
	return strings.TrimRight(a.URL, "/") + "/"
}

func (a *Admin) check(p *Problems) {
	page, err := url.Parse(a.URL)
	switch {
	case a.URL == "" && a.OIDC != nil:
		p.add(a.At("oidc"), "set admin.url, and register it at the provider, with a final slash, as a redirect URI", "the provider needs an address to send people back to")
	case a.URL == "":
	case err != nil || !isHTTP(page) || page.User != nil || strings.ContainsAny(a.URL, "?#<>| "):
		p.add(a.At("url"), "write it as https://HOST[:PORT][/PATH]", "admin.url is not a page's address")
	case a.OIDC != nil && !isConfidential(page):
		p.add(a.At("url"), "use https://, with admin.tls or a proxy in front", "people's sessions would cross the network in the clear")
	}
}

func (o *OIDC) defaults() { o.Groups = "groups" }

func (o *OIDC) check(p *Problems) {
	if issuer, err := url.Parse(o.Issuer); o.Issuer != "" && (err != nil || !isHTTP(issuer) || !isConfidential(issuer)) {
		p.add(o.At("issuer"), "copy it from the provider's /.well-known/openid-configuration", "the issuer is not an https:// URL")
	}
	if o.keys["roles"] != 0 && len(o.Roles) == 0 {
		p.add(o.At("roles"), "write, for example, reviewer: [mcp-reviewers]", "nobody could sign in, since no group holds a role")
	}
	for role, groups := range o.Roles {
		if len(groups) == 0 {
			p.add(o.At("roles"), "name a group, or remove the role", "no group holds the role %q", role)
		}
	}
}

// isConfidential reports whether what is sent to a URL is encrypted, or stays on the machine.
func isConfidential(u *url.URL) bool {
	address, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "https" || u.Hostname() == "localhost" || address.IsLoopback()
}
