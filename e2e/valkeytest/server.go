//go:build unix

// Package valkeytest runs real Valkey servers on loopback, and breaks them on request.
// The program is $VALKEY_SERVER, else valkey-server on PATH. Redis works too.
package valkeytest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/valkey-io/valkey-go"

	"toolpin/config"
	"toolpin/internal/store/storetest"
)

// Server is one process, which the end of the test kills. Its methods belong to the test's goroutine.
type Server struct {
	Addr string

	t       testing.TB
	dir     string
	flags   []string
	ready   string
	process *exec.Cmd
}

const safeSettings = "appendonly yes\nappendfsync always\nsave \"\"\nrepl-diskless-sync-delay 0\n"

// Start runs a server that toolpin accepts. Each setting is a line of its config file,
// in which PORT stands for its port, and SPARE for another that is free.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	return start(t, "Ready to accept connections", nil, safeSettings+strings.Join(settings, "\n"))
}

func start(t testing.TB, ready string, flags []string, settings string) *Server {
	t.Helper()
	port := storetest.FreePort()
	s := &Server{Addr: "127.0.0.1:" + port, t: t, dir: t.TempDir(), flags: flags, ready: ready}
	s.must(os.Mkdir(s.dataDir(), 0o700))
	settings = strings.NewReplacer("PORT", port, "SPARE", storetest.FreePort()).Replace("bind 127.0.0.1\nport PORT\n" + settings + "\n")
	s.must(os.WriteFile(filepath.Join(s.dir, "conf"), fmt.Appendf([]byte(settings), "dir %q\n", s.dataDir()), 0o600))
	t.Cleanup(s.Kill)
	s.Restart()
	return s
}

func (s *Server) dataDir() string { return filepath.Join(s.dir, "data") }

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("valkey at %s: %v", s.Addr, err)
	}
}

// URL is the value for store.url.
func (s *Server) URL() string { return "valkey://" + s.Addr }

// Config selects this server, with a timeout that a busy machine does not reach.
func (s *Server) Config() *config.Store {
	return &config.Store{URL: s.URL(), Timeout: config.Duration(10 * time.Second)}
}

// Kill stops the server as a crash would.
func (s *Server) Kill() {
	if s.process != nil && s.process.Process != nil {
		// The group includes a child that is writing a snapshot.
		_ = syscall.Kill(-s.process.Process.Pid, syscall.SIGKILL)
		_ = s.process.Wait()
		s.process = nil
	}
}

// Restart kills the server if it runs, and starts it on the same port and data.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	process := exec.Command(cmp.Or(os.Getenv("VALKEY_SERVER"), "valkey-server"), append([]string{filepath.Join(s.dir, "conf")}, s.flags...)...)
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s.process = process
	if err := storetest.Launch(s.t, process, filepath.Join(s.dir, "log"), s.ready); err != nil {
		s.t.Fatalf("%v; `make test-full` installs Valkey", err)
	}
}

// Freeze stops the process, and leaves its connections open.
func (s *Server) Freeze() { s.must(s.process.Process.Signal(syscall.SIGSTOP)) }

// Thaw reverses [Server.Freeze].
func (s *Server) Thaw() { s.must(s.process.Process.Signal(syscall.SIGCONT)) }

// Wipe restarts the server on an empty disk.
func (s *Server) Wipe() { s.Restore(s.t.TempDir()) }

// Empty drops all that toolpin has stored, while the server runs.
func (s *Server) Empty() { s.Do("FLUSHALL") }

// Set changes a setting while the server runs.
func (s *Server) Set(name, value string) { s.Do("CONFIG", "SET", name, value) }

// Snapshot copies the server's disk, for [Server.Restore].
func (s *Server) Snapshot() string {
	s.t.Helper()
	snapshot := s.t.TempDir()
	s.must(os.CopyFS(snapshot, os.DirFS(s.dataDir())))
	return snapshot
}

// Restore restarts the server on a copy of a snapshot.
func (s *Server) Restore(snapshot string) {
	s.t.Helper()
	s.Kill()
	s.must(os.RemoveAll(s.dataDir()))
	s.must(os.CopyFS(s.dataDir(), os.DirFS(snapshot)))
	s.Restart()
}

// Do runs one command on a server without TLS or password.
func (s *Server) Do(command ...string) valkey.ValkeyResult {
	s.t.Helper()
	client, err := valkey.NewClient(valkey.ClientOption{InitAddress: []string{s.Addr}, ForceSingleClient: true, DisableCache: true, DisableRetry: true})
	s.must(err)
	defer client.Close()
	result := client.Do(s.t.Context(), client.B().Arbitrary(command...).Build())
	s.must(result.Error())
	return result
}
