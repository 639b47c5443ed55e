// Package memrig runs toolpin's core in the test's own process, with no Envoy and no sockets.
// The test plays Envoy, the client, the server and the operator, one message at a time.
//
// Use it inside [synctest.Test]. Its clock then moves by [Fleet.Wait], and each
// action returns once all that it has set off has come to rest.
package memrig

import (
	"bytes"
	"log/slog"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"toolpin/config"
	"toolpin/e2e/rig"
	"toolpin/internal/calls"
	"toolpin/internal/service"
	"toolpin/internal/store"
)

var silent = slog.New(slog.DiscardHandler)

// A Fleet is one store and the replicas that use it.
//
// A service opens the embedded store, as `toolpin serve` does. A lone replica is that service.
// Several are each a core with an audit log of its own, set up as for a shared store, and the
// service only holds the store for them.
type Fleet struct {
	T        *testing.T
	Replicas []*Replica

	config string
	state  service.State
	holder *service.Service
}

// Start starts replicas with a config's text. They stop when the test ends.
func Start(t *testing.T, replicas int, config string) *Fleet {
	t.Helper()
	f := &Fleet{T: t, config: config, state: newState(t)}
	for range replicas {
		f.Replicas = append(f.Replicas, &Replica{fleet: f, state: newState(t)})
	}
	t.Cleanup(f.Stop)
	rig.Must(t, f.Start())
	return f
}

// newState returns an empty folder, in memory where the system has a place for that. On a disk, syncs take nine tenths of the time.
func newState(t *testing.T) service.State {
	dir, err := os.MkdirTemp("/dev/shm", "toolpin")
	if err != nil {
		return service.State(t.TempDir())
	}
	t.Cleanup(func() { rig.Must(t, os.RemoveAll(dir)) })
	return service.State(dir)
}

func (f *Fleet) load() (*config.Config, error) { return config.Parse("toolpin.yaml", []byte(f.config)) }

func (f *Fleet) isShared() bool { return len(f.Replicas) > 1 }

// Start starts a stopped fleet, or returns why toolpin refuses to.
func (f *Fleet) Start() (err error) {
	defer synctest.Wait()
	if f.holder, err = service.Open(f.T.Context(), service.Options{Load: f.load, State: f.state, Log: silent}); err != nil {
		return err
	}
	for _, r := range f.Replicas {
		r.start()
	}
	return nil
}

// Stop cuts every open exchange, and shuts down in order.
func (f *Fleet) Stop() {
	if f.holder == nil {
		return
	}
	for _, r := range f.Replicas {
		r.stop()
	}
	_ = f.holder.Stop() // It reports a store that the test has broken.
	f.holder = nil
}

// Kill stops the fleet, and leaves its files as they were before, as SIGKILL would.
func (f *Fleet) Kill() {
	states := []service.State{f.state}
	if f.isShared() {
		for _, r := range f.Replicas {
			states = append(states, r.state)
		}
	}
	f.withoutTrace(f.Stop, states...)
}

// withoutTrace undoes what stop writes to these folders.
func (f *Fleet) withoutTrace(stop func(), states ...service.State) {
	for _, state := range states {
		rig.Must(f.T, os.CopyFS(string(state)+".killed", os.DirFS(string(state))))
	}
	stop()
	for _, state := range states {
		rig.Must(f.T, os.RemoveAll(string(state)))
		rig.Must(f.T, os.Rename(string(state)+".killed", string(state)))
	}
}

// Wait lets time pass, and has the replicas do their chores as often as those are due.
func (f *Fleet) Wait(d time.Duration) {
	for ; d >= calls.SweepInterval; d -= calls.SweepInterval {
		time.Sleep(calls.SweepInterval)
		for _, r := range f.Replicas {
			synctest.Wait()
			r.Guard.Tidy(f.T.Context())
		}
	}
	time.Sleep(d)
	synctest.Wait()
}

// Reconfigure gives every running replica a new config.
func (f *Fleet) Reconfigure(config string) {
	f.config = config
	for _, r := range f.Replicas {
		r.Guard.Use(r.compile())
	}
	synctest.Wait()
}

// StoreFile returns the path of the store.
func (f *Fleet) StoreFile() string { return f.state.Store() }

// BreakStore makes every use of the store fail, until the fleet starts again.
func (f *Fleet) BreakStore() { rig.Must(f.T, f.holder.Core().Store.Close()) }

// Export returns a backup of the running fleet's store.
func (f *Fleet) Export() []byte {
	var backup bytes.Buffer
	rig.Must(f.T, f.holder.Core().Store.Export(f.T.Context(), &backup))
	return backup.Bytes()
}

// Import is `toolpin store import --replace`, for a stopped fleet.
func (f *Fleet) Import(backup []byte) {
	f.withStore(func(db *store.DB) error {
		return db.Import(f.T.Context(), bytes.NewReader(backup), store.ImportOptions{Replace: true})
	})
}

// Recover is `toolpin store recover`, for a stopped fleet.
func (f *Fleet) Recover() {
	f.withStore(func(db *store.DB) error { return db.Recover(f.T.Context()) })
}

func (f *Fleet) withStore(use func(*store.DB) error) {
	cfg, err := f.load()
	rig.Must(f.T, err)
	rig.Must(f.T, service.WithStore(cfg, f.state, service.SetAside, use))
}
