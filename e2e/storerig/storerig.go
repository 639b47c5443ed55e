//go:build unix

// Package storerig runs one test on each kind of shared store.
package storerig

import (
	"testing"

	"toolpin/config"
	"toolpin/e2e/postgrestest"
	"toolpin/e2e/valkeytest"
)

// Server is what the servers of [postgrestest] and [valkeytest] have in common.
type Server interface {
	URL() string
	Config() *config.Store
	Kill()
	Restart()
	Freeze()
	Thaw()
	Wipe()
	Empty()
	Snapshot() string
	Restore(snapshot string)
	Set(name, value string)
}

// Kind is a kind of shared store.
type Kind struct {
	Name  string
	Start func(testing.TB) Server
	// Setting can be changed while the server runs. toolpin refuses the value Unsafe, with a message that holds Remedy.
	Setting, Safe, Unsafe, Remedy string
}

// The kinds.
var (
	Postgres = Kind{"postgres", func(t testing.TB) Server { return postgrestest.Start(t) }, "full_page_writes", "on", "off", "full_page_writes = on"}
	Valkey   = Kind{"valkey", func(t testing.TB) Server { return valkeytest.Start(t) }, "maxmemory-policy", "noeviction", "allkeys-lru", "maxmemory-policy noeviction"}
)

// Each runs test on the kinds in parallel.
func Each(t *testing.T, test func(*testing.T, Kind)) {
	for _, kind := range []Kind{Postgres, Valkey} {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}
