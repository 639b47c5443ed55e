package service

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"toolpin/config"
	"toolpin/internal/guard"
	"toolpin/internal/keyring"
	"toolpin/internal/mcp"
	"toolpin/internal/notify"
	"toolpin/internal/operator"
)

// settings is a config with every file that it names read and checked.
type settings struct {
	*guard.Snapshot
	keys     *keyring.Keyring
	webhooks *notify.Targets
	// provider is nil unless people sign in with one.
	provider *operator.Provider
	// tls, the gRPC address's, and adminTLS are nil for plaintext.
	tls, adminTLS *tls.Config
}

// Check returns the faults that would keep a config from being used.
func Check(cfg *config.Config) error {
	keys := keyring.Generate()
	if cfg.Keyring.File != "" {
		var err error
		if keys, err = loadKeyring(cfg, ""); err != nil {
			return err
		}
	}
	_, err := compile(cfg, keys)
	return err
}

// WithoutSecrets returns a config for [Check] that names no file or variable with a secret.
func WithoutSecrets(cfg *config.Config) *config.Config {
	bare := *cfg
	bare.Keyring.File, bare.GRPC.TLS, bare.Admin.TLS, bare.Webhooks = "", nil, nil, nil
	if cfg.Admin.OIDC != nil {
		bare.Admin.OIDC = new(*cfg.Admin.OIDC)
		bare.Admin.OIDC.ClientSecretFile = ""
	}
	if cfg.OpenFGA != nil {
		bare.OpenFGA = new(*cfg.OpenFGA)
		bare.OpenFGA.TokenFile = ""
	}
	return &bare
}

func loadKeyring(cfg *config.Config, state State) (*keyring.Keyring, error) {
	keys, err := keyring.Load(state.Keyring(cfg))
	if err == nil {
		return keys, nil
	}
	at := cfg.At("keyring")
	problem := config.Problem{File: at.File, Line: at.Line, Message: err.Error()}
	if errors.Is(err, fs.ErrNotExist) {
		problem.Hint = "put your copy there, or for a new installation run `toolpin keyring generate --file " + state.Keyring(cfg) + "`"
	}
	return nil, config.Problems{problem}
}

func compile(cfg *config.Config, keys *keyring.Keyring) (s *settings, err error) {
	if err := mcp.CheckConfig(cfg); err != nil {
		return nil, err
	}
	s = &settings{keys: keys}
	if s.Snapshot, err = guard.Compile(cfg, keys); err != nil {
		return nil, err
	}
	if s.webhooks, err = notify.Compile(cfg); err != nil {
		return nil, err
	}
	if s.provider, err = operator.NewProvider(cfg); err != nil {
		return nil, err
	}
	if s.tls, err = loadTLS(cfg.GRPC.TLS, cfg.GRPC.At("tls")); err != nil {
		return nil, err
	}
	if s.adminTLS, err = loadTLS(cfg.Admin.TLS, cfg.Admin.At("tls")); err != nil {
		return nil, err
	}
	return s, nil
}

func loadTLS(files *config.TLS, at config.Pos) (*tls.Config, error) {
	if files == nil {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(string(files.Cert), string(files.Key))
	if err != nil {
		return nil, at.Errorf("cannot use the certificate and key: %v", err)
	}
	c := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	if files.ClientCA == "" {
		return c, nil
	}
	authorities, err := os.ReadFile(string(files.ClientCA))
	if err != nil {
		return nil, at.Errorf("cannot read clientCA: %v", err)
	}
	c.ClientAuth, c.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if !c.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, at.Errorf("%s holds no PEM certificate", files.ClientCA)
	}
	return c, nil
}

// checkExposed refuses a config under which a stranger who reaches the gRPC port could speak for a server.
func checkExposed(cfg *config.Config, address string) error {
	if !cfg.GRPC.Authenticates() {
		return cfg.At("grpc").Errorf("other hosts can reach the gRPC address %s, and could forge lists and identities; set grpc.tls.clientCA or grpc.meshIdentity", address)
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Servers)) {
		if server := cfg.Servers[name]; server.Proxies == nil {
			return server.Errorf("other hosts can reach the gRPC address %s, so server %q needs proxies: the identities that may speak for it", address, name)
		}
	}
	return nil
}
