//go:build full

package stores_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"toolpin/config"
	"toolpin/e2e/storerig"
	"toolpin/internal/store"
	. "toolpin/internal/store/storetest"
)

func TestSettingsAreWatched(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		server := kind.Start(t)
		db := first(t, server.Config())
		server.Set(kind.Setting, kind.Unsafe)
		Reports(t, db, store.ErrUnsafe)
		Fails(t, db.Commit(t.Context(), Put("k", "v")), store.ErrUnsafe)
		server.Set(kind.Setting, kind.Safe)
		commits(t, db, Put("k", "v"))
	})
}

func TestWrongSettingsAreNamedBeforeALostMark(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		server := kind.Start(t)
		db := first(t, server.Config())
		server.Empty()
		Reports(t, db, store.ErrNotInitialised)
		server.Set(kind.Setting, kind.Unsafe)
		Reports(t, db, store.ErrUnsafe)
		server.Set(kind.Setting, kind.Safe)
		Reports(t, db, store.ErrNotInitialised)
	})
}

func parse(dir, section string) (*config.Store, error) {
	cfg, err := config.Parse(filepath.Join(dir, "toolpin.yaml"), []byte("version: 1\nservers: {crm: {}}\nkeyring: {file: keyring}\nstore: "+section))
	if err != nil {
		return nil, err
	}
	return cfg.Store, nil
}

// certificate writes NAME.crt and NAME.key, for a certificate that is its own authority.
func certificate(t *testing.T, name string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = filepath.Base(name)
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)
	Must(t, os.WriteFile(name+".crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o600))
	Must(t, os.WriteFile(name+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
}

func TestBadSectionIsExplained(t *testing.T) {
	for section, want := range map[string]string{
		`{url: "valkey://:sesame@127.0.0.1"}`:                                    "move it to passwordFile",
		`{url: "http://:sesame@127.0.0.1"}`:                                      "must have the form",
		`{url: "valkeys://127.0.0.1?skip_verify"}`:                               "must have the form",
		`{url: "postgres://toolpin:sesame@127.0.0.1/toolpin"}`:                   "move it to passwordFile",
		`{url: "postgres://toolpin@127.0.0.1/toolpin?password=sesame"}`:          "move it to passwordFile",
		`{url: "postgres://toolpin:1/sesame@127.0.0.1/toolpin"}`:                 "a user and a database",
		`{url: "postgres://toolpin:%sesame@127.0.0.1/toolpin"}`:                  "must have the form",
		`{url: "host=127.0.0.1 password=sesame"}`:                                "must have the form",
		`{url: "postgres://toolpin@127.0.0.1"}`:                                  "a user and a database",
		`{url: "postgres://toolpin@127.0.0.1/toolpin?sslpassword=sesame"}`:       "only parameter",
		`{url: "postgres://toolpin@127.0.0.1/toolpin?sslmode=disable", tls: {}}`: "remove sslmode",
		`{url: "postgres://toolpin@127.0.0.1/toolpin", sentinel: {primary: a}}`:  "sentinel is for Valkey",
		`{url: "valkey://127.0.0.1/main"}`:                                       "database number",
		`{url: "valkey://127.0.0.1", tls: {caFile: a}}`:                          "does not ask for TLS",
		`{url: "valkeys://127.0.0.1", tls: {keyFile: a}}`:                        "go together",
		`{url: "valkey://127.0.0.1", passwordFile: a, passwordEnv: B}`:           "both set",
		`{url: "valkey://127.0.0.1", maxStale: 0s}`:                              "at least 1s",
		`{url: "valkey://127.0.0.1", sentinel: {primary: a, addresses: [b]}}`:    "not an address",
	} {
		_, err := parse(".", section)
		Says(t, err, want)
		if strings.Contains(err.Error(), "sesame") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
}
