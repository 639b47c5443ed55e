package config

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Store names a store that replicas share. It is read at start.
type Store struct {
	Pos
	// postgres://USER@HOST[:PORT]/DATABASE[?sslmode=MODE], or valkey://[USER@]HOST[:PORT][/DB] with valkeys:// for TLS; postgresql://, redis:// and rediss:// mean the same.
	URL           string `yaml:"url" required:"true"`
	StorePassword `yaml:",inline"`
	// Certificates for a valkeys:// URL. With a postgres:// URL it requires TLS.
	TLS *StoreTLS `yaml:"tls"`
	// Find Valkey's primary through Sentinel, of which the URL then names one.
	Sentinel *Sentinel `yaml:"sentinel"`
	// How long one operation may take before the store counts as down.
	Timeout Duration `yaml:"timeout" min:"1"`
	// How long known pins keep working while the store is down.
	MaxStale Duration `yaml:"maxStale"`
}

// StorePassword says where a password is.
type StorePassword struct {
	// A file that holds the password.
	PasswordFile Path `yaml:"passwordFile"`
	// An environment variable that holds the password.
	PasswordEnv string `yaml:"passwordEnv"`
}

// StoreTLS holds the certificates for the store and its Sentinels.
type StoreTLS struct {
	Pos
	// The authorities that sign the store's certificate. Omitted: the system's.
	CAFile Path `yaml:"caFile"`
	// toolpin's own certificate, for a store that asks for one.
	CertFile Path `yaml:"certFile"`
	// The key of certFile.
	KeyFile Path `yaml:"keyFile"`
	// The name in the store's certificate. Omitted: the host that is dialled.
	ServerName string `yaml:"serverName"`
}

// Sentinel says how to find the primary.
type Sentinel struct {
	Pos
	// The name under which the Sentinels monitor the primary.
	Primary string `yaml:"primary" required:"true"`
	// The other Sentinels, as HOST:PORT.
	Addresses []string `yaml:"addresses"`
	// The user at the Sentinels.
	User          string `yaml:"user"`
	StorePassword `yaml:",inline"`
	// How many of the store's replicas must hold an exactly-once commit.
	Replicas int `yaml:"replicas" min:"1"`
}

// StoreAddress is what a store's URL says.
type StoreAddress struct {
	HostPort, User string
	// Database is Valkey's, and Postgres the name of PostgreSQL's. That is empty for Valkey.
	Database int
	Postgres string
	// TLS requires TLS and a valid certificate. TriesTLS encrypts if the server can, and checks nothing.
	TLS, TriesTLS bool
}

// Address reads the URL. Its errors never repeat the URL, which may hold a password.
func (s *Store) Address() (a StoreAddress, err error) {
	u, err := url.Parse(s.URL)
	if err != nil || !isValkeyURL(u) && !isPostgresURL(u) {
		return a, errors.New("the store's url must have the form postgres://USER@HOST[:PORT]/DATABASE or valkey://[USER@]HOST[:PORT][/DB], or valkeys:// for TLS")
	}
	if _, found := u.User.Password(); found || u.Query().Has("password") {
		return a, errors.New("the store's url holds a password; move it to passwordFile or passwordEnv")
	}
	if isPostgresURL(u) {
		return s.postgresAddress(u)
	}
	if a.Database, err = strconv.Atoi(cmp.Or(strings.TrimPrefix(u.Path, "/"), "0")); err != nil || a.Database < 0 {
		return a, errors.New("the path of the store's url must be a database number")
	}
	port := "6379"
	if s.Sentinel != nil {
		port = "26379"
	}
	a.HostPort, a.User = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)), u.User.Username()
	a.TLS = u.Scheme == "valkeys" || u.Scheme == "rediss"
	return a, nil
}

func (s *Store) postgresAddress(u *url.URL) (a StoreAddress, err error) {
	a = StoreAddress{HostPort: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "5432")), User: u.User.Username(), Postgres: strings.TrimPrefix(u.Path, "/")}
	if a.User == "" || a.Postgres == "" {
		return a, errors.New("the store's url must name a user and a database, as in postgres://toolpin@db/toolpin")
	}
	switch u.RawQuery {
	case "":
		a.TLS, a.TriesTLS = s.TLS != nil, s.TLS == nil
	case "sslmode=verify-full", "sslmode=require":
		a.TLS = true
	case "sslmode=prefer":
		a.TriesTLS = true
	case "sslmode=disable":
	default:
		return a, errors.New("the only parameter of the store's url is sslmode, which is verify-full, require, prefer or disable; certificates go under tls")
	}
	return a, nil
}

func isPostgresURL(u *url.URL) bool {
	return (u.Scheme == "postgres" || u.Scheme == "postgresql") && u.Hostname() != "" && u.Fragment == ""
}

func isValkeyURL(u *url.URL) bool {
	return slices.Contains([]string{"valkey", "valkeys", "redis", "rediss"}, u.Scheme) && u.Hostname() != "" && u.RawQuery == "" && u.Fragment == ""
}

func (s *Store) defaults() { s.Timeout, s.MaxStale = Duration(time.Second), Duration(time.Hour) }

func (s *Store) check(p *Problems) {
	switch a, err := s.Address(); {
	case s.URL == "":
	case err != nil:
		p.add(s.At("url"), "", "%v", err)
	case a.Postgres != "" && s.Sentinel != nil:
		p.add(s.At("sentinel"), "name an address that follows PostgreSQL's primary", "sentinel is for Valkey")
	case s.TLS != nil && !a.TLS:
		hint := "start the url with valkeys://"
		if a.Postgres != "" {
			hint = "remove sslmode from the url"
		}
		p.add(s.At("tls"), hint, "tls is set, but the url does not ask for TLS")
	}
	if s.MaxStale.Std() < time.Second {
		p.add(s.At("maxStale"), "", "maxStale must be at least 1s")
	}
	s.checkSource(s.Pos, p)
}

func (s *StorePassword) checkSource(at Pos, p *Problems) {
	if s.PasswordFile != "" && s.PasswordEnv != "" {
		p.add(at.At("passwordEnv"), "keep one", "passwordFile and passwordEnv are both set")
	}
}

func (t *StoreTLS) check(p *Problems) {
	if (t.CertFile == "") != (t.KeyFile == "") {
		p.add(t.Pos, "set both or neither", "certFile and keyFile go together")
	}
}

func (s *Sentinel) defaults() { s.Replicas = 1 }

func (s *Sentinel) check(p *Problems) {
	for _, address := range s.Addresses {
		if _, _, err := net.SplitHostPort(address); err != nil {
			p.add(s.At("addresses"), "write HOST:PORT", "%q is not an address", address)
		}
	}
	s.checkSource(s.Pos, p)
}
