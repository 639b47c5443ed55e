//go:build unix

// Package postgrestest runs real PostgreSQL servers on loopback, and breaks them on request.
// The programs are those in $POSTGRES_BIN, else on PATH, else Debian's.
package postgrestest

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"toolpin/config"
	"toolpin/internal/store/storetest"
)

// Server is one cluster, which the end of the test stops. Its methods belong to the test's goroutine.
// It has the database toolpin, whose owner toolpin has no other rights, and the superuser admin.
type Server struct {
	Addr string
	// Dir is a folder that the server can read.
	Dir string

	t        testing.TB
	settings []string
	process  *exec.Cmd
	frozen   []int
}

// smallSettings only make a server quick to start.
const smallSettings = `listen_addresses = '127.0.0.1'
unix_socket_directories = ''
shared_buffers = 16MB
max_connections = 100
wal_keep_size = 64MB
wal_retrieve_retry_interval = 100ms
`

// Start runs a server with the default settings but for these, which are lines of its config file.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := newServer(t, settings)
	s.Wipe()
	return s
}

func newServer(t testing.TB, settings []string) *Server {
	s := &Server{Addr: "127.0.0.1:" + storetest.FreePort(), Dir: folder(t), t: t, settings: settings}
	t.Cleanup(s.Kill)
	return s
}

func (s *Server) dataDir() string { return filepath.Join(s.Dir, "data") }

func (s *Server) port() string { return s.Addr[strings.IndexByte(s.Addr, ':')+1:] }

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("postgres at %s: %v", s.Addr, err)
	}
}

func urlOf(addr string) string { return "postgres://toolpin@" + addr + "/toolpin" }

func configOf(addr string) *config.Store {
	return &config.Store{URL: urlOf(addr), Timeout: config.Duration(10 * time.Second)}
}

// URL is the value for store.url.
func (s *Server) URL() string { return urlOf(s.Addr) }

// Config selects this server, with a timeout that a busy machine does not reach.
func (s *Server) Config() *config.Store { return configOf(s.Addr) }

// Kill stops the server as a crash would. SIGQUIT writes nothing either, and unlike SIGKILL frees its shared memory.
func (s *Server) Kill() {
	if s.process != nil && s.process.Process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT)
		signal(s.frozen, syscall.SIGQUIT)
		s.Thaw()
		_ = s.process.Wait()
		s.process = nil
	}
}

// Restart kills the server if it runs, and starts it on the same port and data.
func (s *Server) Restart() { s.RestartWith() }

// RestartWith is [Server.Restart] with more lines in the config file.
func (s *Server) RestartWith(settings ...string) {
	s.t.Helper()
	s.Kill()
	s.settings = append(s.settings, settings...)
	s.must(os.WriteFile(filepath.Join(s.dataDir(), "postgresql.conf"), []byte(smallSettings+strings.Join(s.settings, "\n")), 0o600))
	s.must(handOver(s.Dir))
	s.process = command(program("postgres"), "-D", s.dataDir(), "-p", s.port())
	launch(s.t, s.process, filepath.Join(s.Dir, "log"), "ready to accept")
}

// Log returns what the server has written since it last started.
func (s *Server) Log() string {
	text, err := os.ReadFile(filepath.Join(s.Dir, "log"))
	s.must(err)
	return string(text)
}

// Freeze stops the server's processes, and leaves its connections open.
func (s *Server) Freeze() {
	s.t.Helper()
	parent := s.process.Process.Pid
	s.frozen = []int{parent}
	signal(s.frozen, syscall.SIGSTOP)
	// Each child has a process group of its own.
	children, err := exec.Command("pgrep", "-P", strconv.Itoa(parent)).Output()
	s.must(err)
	for text := range strings.FieldsSeq(string(children)) {
		pid, err := strconv.Atoi(text)
		s.must(err)
		s.frozen = append(s.frozen, pid)
	}
	signal(s.frozen, syscall.SIGSTOP)
}

// Thaw reverses [Server.Freeze].
func (s *Server) Thaw() {
	signal(s.frozen, syscall.SIGCONT)
	s.frozen = nil
}

func signal(pids []int, which syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, which)
	}
}

// Wipe restarts the server on a new cluster.
func (s *Server) Wipe() {
	s.t.Helper()
	files, err := newCluster()
	s.must(err)
	s.replaceData(files)
	s.Restart()
}

// Empty drops all that toolpin has stored, while the server runs.
func (s *Server) Empty() { s.Do("drop schema toolpin cascade") }

// Snapshot takes a base backup, for [Server.Restore].
func (s *Server) Snapshot() string {
	s.t.Helper()
	snapshot := s.t.TempDir()
	s.Run("pg_basebackup", "--username=admin", "--pgdata="+snapshot, "--checkpoint=fast", "--no-sync", "--no-manifest")
	return snapshot
}

// Restore restarts the server on a copy of a snapshot.
func (s *Server) Restore(snapshot string) {
	s.t.Helper()
	s.replaceData(os.DirFS(snapshot))
	s.Restart()
}

// Run runs one of PostgreSQL's client programs against the server.
func (s *Server) Run(name string, args ...string) {
	s.t.Helper()
	if output, err := exec.Command(program(name), append([]string{"--host=127.0.0.1", "--port=" + s.port()}, args...)...).CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", name, err, output)
	}
}

// Do runs SQL as the superuser, and returns the first value of its last result, or "".
func (s *Server) Do(sql string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, "postgres://admin@"+s.Addr+"/toolpin?sslmode=disable&synchronous_commit=local")
	s.must(err)
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, sql).ReadAll()
	s.must(err)
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}

// Await waits until a condition in SQL holds.
func (s *Server) Await(condition string) {
	s.t.Helper()
	storetest.Eventually(s.t, func() error {
		if s.Do("select "+condition) != "t" {
			return fmt.Errorf("it does not hold that %s", condition)
		}
		return nil
	})
}

// Set changes a setting while the server runs.
func (s *Server) Set(name, value string) {
	s.t.Helper()
	s.Do(fmt.Sprintf("alter system set %s = '%s'", name, value))
	s.Do("select pg_reload_conf()")
	s.Await(fmt.Sprintf("(select sourcefile like '%%auto.conf' and setting = '%s' or source = 'client' from pg_settings where name = '%s')", value, name))
}

// Pooled starts a PgBouncer in transaction mode, with fewer sessions than one replica has connections, and selects it.
func (s *Server) Pooled() *config.Store {
	s.t.Helper()
	dir, port := folder(s.t), storetest.FreePort()
	s.must(os.WriteFile(filepath.Join(dir, "ini"), fmt.Appendf(nil, `[databases]
toolpin = host=127.0.0.1 port=%s user=toolpin
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
server_login_retry = 1
`, s.port(), port), 0o600))
	s.must(handOver(dir))
	path, err := exec.LookPath("pgbouncer")
	if err != nil {
		path = "/usr/sbin/pgbouncer"
	}
	process := command(path, filepath.Join(dir, "ini"))
	s.t.Cleanup(func() {
		if process.Process != nil {
			_ = process.Process.Kill()
			_ = process.Wait()
		}
		if log, _ := os.ReadFile(filepath.Join(dir, "log")); bytes.Contains(log, []byte("cancel request")) || bytes.Contains(log, []byte("FATAL @")) {
			s.t.Errorf("PgBouncer crashed, or got a request to cancel, which can crash it:\n%s", log)
		}
	})
	launch(s.t, process, filepath.Join(dir, "log"), "process up")
	return configOf(net.JoinHostPort("127.0.0.1", port))
}
