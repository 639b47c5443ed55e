package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"toolpin/config"
	"toolpin/internal/fair"
)

func connectValkey(cfg *config.Store) (*valkeyStore, error) {
	v := &valkeyStore{timeout: cmp.Or(cfg.Timeout.Std(), time.Second), witness: rand.Text(), started: time.Now()}
	if cfg.Sentinel != nil {
		v.replicas = max(cfg.Sentinel.Replicas, 1)
	}
	options, err := clientOptions(cfg, v.timeout)
	if err != nil {
		return nil, err
	}
	if v.client, err = valkey.NewClient(options); err != nil {
		if v.client != nil {
			v.client.Close()
		}
		return nil, fmt.Errorf("connect to the store at %s: %w", options.InitAddress[0], err)
	}
	v.binding.Store(new(binding))
	return v, nil
}

func clientOptions(cfg *config.Store, timeout time.Duration) (o valkey.ClientOption, err error) {
	address, err := cfg.Address()
	if err != nil {
		return o, err
	}
	o = valkey.ClientOption{
		InitAddress: []string{address.HostPort}, Username: address.User, SelectDB: address.Database, ClientName: "toolpin",
		Dialer: net.Dialer{Timeout: timeout}, ConnWriteTimeout: timeout,
		// A commit whose reply is lost may have been applied, so nothing is ever sent again.
		DisableRetry: true,
		DisableCache: true, ForceSingleClient: true, AlwaysPipelining: true,
		// A durable commit holds one of these connections while it waits for the disk.
		BlockingPoolSize: 128, BlockingPoolCleanup: time.Minute, BlockingPoolMinSize: 8,
		ReadBufferEachConn: 32 << 10, WriteBufferEachConn: 32 << 10,
	}
	if o.Password, err = password(cfg.StorePassword); err != nil {
		return o, err
	}
	if address.TLS {
		if o.TLSConfig, err = tlsConfig(cmp.Or(cfg.TLS, &config.StoreTLS{})); err != nil {
			return o, fmt.Errorf("store.tls: %w", err)
		}
	}
	if s := cfg.Sentinel; s != nil {
		o.InitAddress = append(o.InitAddress, s.Addresses...)
		o.Sentinel = valkey.SentinelOption{MasterSet: s.Primary, Username: s.User, Dialer: o.Dialer, TLSConfig: o.TLSConfig, TopologyRefreshInterval: 2 * time.Second}
		o.Sentinel.Password, err = password(s.StorePassword)
	}
	return o, err
}

var byteOrderMark = []byte("\xef\xbb\xbf")

func password(from config.StorePassword) (string, error) {
	text, source := []byte(os.Getenv(from.PasswordEnv)), "$"+from.PasswordEnv
	if from.PasswordFile != "" {
		var err error
		source = string(from.PasswordFile)
		if text, err = os.ReadFile(source); err != nil {
			return "", fmt.Errorf("read the store's password: %w", err)
		}
	}
	text = bytes.TrimRight(bytes.TrimPrefix(text, byteOrderMark), "\r\n")
	if len(text) == 0 && from != (config.StorePassword{}) {
		return "", fmt.Errorf("%s should hold the store's password, and is empty", source)
	}
	return string(text), nil
}

func tlsConfig(files *config.StoreTLS) (*tls.Config, error) {
	c := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: files.ServerName}
	if files.CAFile != "" {
		authorities, err := os.ReadFile(string(files.CAFile))
		if err != nil {
			return nil, err
		}
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(bytes.TrimPrefix(authorities, byteOrderMark)) {
			return nil, fmt.Errorf("%s holds no PEM certificate", files.CAFile)
		}
	}
	if files.CertFile == "" {
		return c, nil
	}
	// Each handshake reads the files, since certificates are renewed in place.
	c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(string(files.CertFile), string(files.KeyFile))
		return &pair, err
	}
	_, err := c.GetClientCertificate(nil)
	return c, err
}

func (v *valkeyStore) check(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, v.timeout)
	defer cancel()
	b := v.client.B()
	replies := v.client.DoMulti(limited,
		b.Info().Section("memory", "persistence", "cluster").Build(),
		b.ConfigGet().Parameter("appendfsync").Build(),
		b.Waitaof().Numlocal(0).Numreplicas(0).Timeout(1).Build())
	info, err := replies[0].ToString()
	if err != nil {
		return failure(ctx, err)
	}
	v.room.Measured(memoryOf(info))
	// Hosted servers may forbid CONFIG. WAITAOF still holds back each commit until it is on disk.
	settings, _ := replies[1].AsStrMap()
	refusal, refused := valkey.IsValkeyErr(replies[2].Error())
	var faults []error
	demand := func(holds bool, advice string) {
		if !holds {
			faults = append(faults, errors.New(advice))
		}
	}
	demand(strings.Contains(info, "\nmaxmemory_policy:noeviction\r"), "set `maxmemory-policy noeviction`, since eviction drops pins and limits")
	demand(strings.Contains(info, "\naof_enabled:1\r"), "set `appendonly yes`, so that commits survive a restart")
	demand(cmp.Or(settings["appendfsync"], "always") == "always", "set `appendfsync always`, so that commits reach the disk at once")
	demand(!strings.Contains(info, "\ncluster_enabled:1\r"), "set `cluster-enabled no`, since cluster mode is not supported")
	if refused {
		demand(false, "use a primary with Valkey or Redis 7.2 or later, and allow WAITAOF: "+refusal.Error())
	}
	if faults != nil {
		return fmt.Errorf("%w:\n%w\nhint: `valkey-server --appendonly yes --appendfsync always` starts a server that will do", ErrUnsafe, errors.Join(faults...))
	}
	return nil
}

// memoryOf reads from INFO how far the server is from refusing writes.
func memoryOf(info string) fair.Space {
	field := func(name string) float64 {
		_, rest, _ := strings.Cut(info, "\n"+name+":")
		digits, _, _ := strings.Cut(rest, "\r")
		n, _ := strconv.ParseFloat(digits, 64)
		return n
	}
	return fair.Space{Size: field("maxmemory"), Free: field("maxmemory") - field("used_memory") + field("mem_not_counted_for_evict")}
}
