//go:build unix

package postgrestest

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"toolpin/config"
	"toolpin/internal/store/storetest"
)

// Synchronous is the setting that makes a [Group]'s commits wait for its standby.
const Synchronous = "synchronous_standby_names = '*'"

// Group is a primary and a standby behind one address, as a managed service has them.
type Group struct {
	Primary, Standby *Server

	addr   string
	target atomic.Pointer[string]
}

// StartGroup returns once the standby follows. Both servers have these settings.
func StartGroup(t testing.TB, settings ...string) *Group {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	storetest.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	g := &Group{Primary: Start(t, settings...), addr: listener.Addr().String()}
	g.Route(g.Primary)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client, *g.target.Load())
		}
	}()
	g.AddStandby()
	return g
}

func relay(client net.Conn, addr string) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}

// Route sends new connections to a server. Those that are open stay, as when a DNS name moves.
func (g *Group) Route(to *Server) { g.target.Store(&to.Addr) }

// Config selects the group's address.
func (g *Group) Config() *config.Store { return configOf(g.addr) }

// AddStandby makes a new standby from a base backup of the primary.
func (g *Group) AddStandby() {
	p := g.Primary
	p.t.Helper()
	g.Standby = newServer(p.t, p.settings[:len(p.settings):len(p.settings)])
	g.Standby.replaceData(os.DirFS(p.Snapshot()))
	p.must(os.WriteFile(filepath.Join(g.Standby.dataDir(), "standby.signal"), nil, 0o600))
	g.Standby.RestartWith("primary_conninfo = 'host=127.0.0.1 user=admin port=" + p.port() + "'")
	p.Await("exists (select from pg_stat_replication where state = 'streaming')")
}

// AwaitStandby waits until the standby has applied every commit so far.
func (g *Group) AwaitStandby() {
	g.Standby.Await("pg_last_wal_replay_lsn() >= '" + g.Primary.Do("select pg_current_wal_flush_lsn()") + "'")
}

// Promote makes the standby the primary, and moves the address to it. It has no standby of its own.
func (g *Group) Promote() {
	g.Standby.Do("select pg_promote()")
	g.Primary, g.Standby = g.Standby, nil
	g.Route(g.Primary)
}
