//go:build full

package valkey_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"toolpin/config"
	"toolpin/e2e/valkeytest"
	"toolpin/internal/store"
	. "toolpin/internal/store/storetest"
)

func TestUnsafeServerIsRefused(t *testing.T) {
	for setting, advice := range map[string]string{
		"maxmemory-policy allkeys-lru":            "maxmemory-policy noeviction",
		"maxmemory-policy volatile-lru":           "maxmemory-policy noeviction",
		"appendonly no":                           "appendonly yes",
		"appendfsync everysec":                    "appendfsync always",
		`rename-command WAITAOF ""`:               "7.2 or later",
		"cluster-enabled yes\ncluster-port SPARE": "cluster-enabled no",
	} {
		cfg := valkeytest.Start(t, setting).Config()
		Says(t, connect(t, cfg).Init(t.Context()), advice)
		_, err := tryOpen(t, cfg, Keyring...)
		Says(t, err, advice)
		Says(t, err, "valkey-server --appendonly yes --appendfsync always")
		Says(t, connect(t, cfg).Export(t.Context(), io.Discard), advice)
	}
}

func TestSettingsAreWatched(t *testing.T) {
	t.Parallel()
	server := valkeytest.Start(t)
	db := first(t, server.Config())
	server.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
	Reports(t, db, store.ErrUnsafe)
	Fails(t, db.Commit(t.Context(), Put("k", "v")), store.ErrUnsafe)
	server.Do("CONFIG", "SET", "maxmemory-policy", "noeviction")
	commits(t, db, Put("k", "v"))
}

func TestWrongSettingsAreNamedBeforeALostMark(t *testing.T) {
	t.Parallel()
	server := valkeytest.Start(t)
	db := first(t, server.Config())
	server.Do("FLUSHALL")
	Reports(t, db, store.ErrNotInitialised)
	server.Do("CONFIG", "SET", "appendfsync", "everysec")
	Reports(t, db, store.ErrUnsafe)
	server.Do("CONFIG", "SET", "appendfsync", "always")
	Reports(t, db, store.ErrNotInitialised)
}

func TestFullServerKeepsWhatItHas(t *testing.T) {
	server := valkeytest.Start(t)
	db := first(t, server.Config())
	Must(t, db.Commit(t.Context(), Put("k", "v")))
	before := Export(t, db)
	server.Do("CONFIG", "SET", "maxmemory", "1")
	Says(t, db.Commit(t.Context(), Put("k", "w")), "OOM")
	Must(t, db.Commit(t.Context(), take("rate", 1, false)))
	Says(t, db.Commit(t.Context(), take("rate", 1, false)), "above its ceiling")
	if Export(t, db) != before {
		t.Error("the store changed")
	}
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

// rules is the ACL that docs/spec/store.md recommends.
const rules = "~toolpin:* +@read +@write +@scripting +@connection -@dangerous +info +time +role +config|get"

func TestTLSAndPassword(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/spec/store.md")
	if err != nil || !strings.Contains(string(manual), rules) {
		t.Errorf("the manual has other rules (%v)", err)
	}
	dir := t.TempDir()
	certificate(t, dir+"/server")
	certificate(t, dir+"/client")
	Must(t, os.WriteFile(dir+"/password", []byte("\ufeffsesame\r\n"), 0o600))
	t.Setenv("RIGHT", "sesame")
	t.Setenv("WRONG", "barley")
	server := valkeytest.Start(t, "port 0", "tls-port PORT", "user default off", "user toolpin on >sesame "+rules,
		fmt.Sprintf("tls-cert-file %[1]s/server.crt\ntls-key-file %[1]s/server.key\ntls-ca-cert-file %[1]s/client.crt", dir))
	section := func(rest string) *config.Store {
		cfg, err := parse(dir, `{url: "valkeys://toolpin@`+server.Addr+`/3", timeout: 10s, `+rest+"}")
		Must(t, err)
		return cfg
	}
	const pair = "certFile: client.crt, keyFile: client.key"
	const tls = "tls: {caFile: server.crt, " + pair + "}"

	Must(t, first(t, section("passwordFile: password, "+tls)).Commit(t.Context(), Put("k", "v")))
	db := replica(t, section("passwordEnv: RIGHT, "+tls))
	Must(t, Replace(t, db, Export(t, db)))
	Holds(t, db, "k", "v")
	Must(t, db.Health().Err)

	for rest, want := range map[string]string{
		"passwordEnv: WRONG, " + tls:                                  "WRONGPASS",
		"passwordEnv: UNSET, " + tls:                                  "$UNSET should hold",
		"passwordEnv: RIGHT, tls: {caFile: client.crt, " + pair + "}": "unknown authority",
		"passwordEnv: RIGHT, tls: {caFile: password}":                 "no PEM certificate",
		"passwordEnv: RIGHT, tls: {caFile: server.crt}":               "connect to the store",
	} {
		_, err := tryOpen(t, section(rest), Keyring...)
		Says(t, err, want)
	}
}

func TestBadSectionIsExplained(t *testing.T) {
	for section, want := range map[string]string{
		`{url: "valkey://:sesame@127.0.0.1"}`:                                 "move it to passwordFile",
		`{url: "http://:sesame@127.0.0.1"}`:                                   "must have the form",
		`{url: "valkeys://127.0.0.1?skip_verify"}`:                            "must have the form",
		`{url: "valkey://127.0.0.1/main"}`:                                    "database number",
		`{url: "valkey://127.0.0.1", tls: {caFile: a}}`:                       "does not ask for TLS",
		`{url: "valkeys://127.0.0.1", tls: {keyFile: a}}`:                     "go together",
		`{url: "valkey://127.0.0.1", passwordFile: a, passwordEnv: B}`:        "both set",
		`{url: "valkey://127.0.0.1", maxStale: 0s}`:                           "at least 1s",
		`{url: "valkey://127.0.0.1", sentinel: {primary: a, addresses: [b]}}`: "not an address",
	} {
		_, err := parse(".", section)
		Says(t, err, want)
		if strings.Contains(err.Error(), "sesame") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
}

func TestSentinelHasItsOwnPassword(t *testing.T) {
	group := valkeytest.StartGroup(t, 1)
	group.Primary().Do("ACL", "SETUSER", "toolpin", "on", ">sesame", "~*", "+@all")
	group.Sentinel.Do("ACL", "SETUSER", "default", ">barley")
	t.Setenv("STORE", "sesame")
	t.Setenv("SENTINEL", "barley")
	// The URL names a Sentinel that is gone.
	gone := valkeytest.Start(t)
	gone.Kill()
	cfg, err := parse(".", fmt.Sprintf(`{url: "valkey://toolpin@%s", passwordEnv: STORE, timeout: 10s,
  sentinel: {primary: toolpin, addresses: [%q], passwordEnv: SENTINEL}}`, gone.Addr, group.Sentinel.Addr))
	Must(t, err)
	Must(t, first(t, cfg).Commit(t.Context(), Put("k", "v")))
	cfg.Sentinel.PasswordEnv = "STORE"
	_, err = tryOpen(t, cfg, Keyring...)
	Says(t, err, "WRONGPASS")
}
