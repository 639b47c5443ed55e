package rig

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"toolpin/internal/admin"
	"toolpin/internal/audit"
)

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Command runs toolpin with these arguments, and these variables added.
func Command(t testing.TB, env []string, args ...string) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(Binary, args...)
	cmd.Stdout, cmd.Stderr, cmd.Env = &stdout, &stderr, slices.Concat(os.Environ(), []string{"GORACE=atexit_sleep_ms=0"}, env)
	err := cmd.Run()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Try runs an operator's command against this toolpin.
func (p *Toolpin) Try(args ...string) Result {
	p.T.Helper()
	return Command(p.T, nil, append(args, "--state", p.State)...)
}

// TryAs runs a command over the admin address, with an operator's token.
func (p *Toolpin) TryAs(token string, args ...string) Result {
	p.T.Helper()
	return Command(p.T, []string{"TOOLPIN_TOKEN=" + token}, append(args, "--admin", p.Admin)...)
}

// Do is [Toolpin.Try] for a command that must succeed. It returns the output, trimmed.
func (p *Toolpin) Do(args ...string) string {
	p.T.Helper()
	r := p.Try(args...)
	if r.Status != 0 {
		p.T.Fatalf("toolpin %s exited with %d:\n%s%s", strings.Join(args, " "), r.Status, r.Stdout, r.Stderr)
	}
	return strings.TrimSpace(r.Stdout)
}

// JSON runs a command that must succeed with --output json, and decodes what it prints.
func JSON[T any](p *Toolpin, args ...string) (out T) {
	p.T.Helper()
	Must(p.T, json.Unmarshal([]byte(p.Do(append(args, "--output", "json")...)), &out))
	return out
}

// Pin returns the pin with this name, as `pins list` prints it, or the zero Pin.
func (p *Toolpin) Pin(name string) admin.Pin {
	p.T.Helper()
	for _, pin := range JSON[[]admin.Pin](p, "pins", "list") {
		if pin.Name == name {
			return pin
		}
	}
	return admin.Pin{}
}

// Approve approves the definition that awaits review under this name.
func (p *Toolpin) Approve(name string) {
	p.T.Helper()
	pin := p.Pin(name)
	p.Do("pins", "approve", pin.Server, name, "--kind", string(pin.Kind), "--digest", string(pin.Observed))
}

// Audited waits for a record in the audit log that matches, and returns the last such.
func (p *Toolpin) Audited(what string, match func(*audit.Record) bool) (last audit.Record) {
	p.T.Helper()
	Eventually(p.T, "the audit log has "+what, func() (found bool) {
		_, err := audit.Read(filepath.Join(p.State, "audit"), func(r *audit.Record) {
			if match(r) {
				last, found = *r, true
			}
		})
		Must(p.T, err)
		return found
	})
	return last
}

// Get fetches a path from the admin address, with no token.
func (p *Toolpin) Get(path string) (status int, body string) {
	p.T.Helper()
	response, err := http.Get(p.Admin + path)
	Must(p.T, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	Must(p.T, err)
	return response.StatusCode, string(text)
}

// Traces returns everything that toolpin has written: its output, and each file in its state folder.
func (p *Toolpin) Traces() string {
	p.T.Helper()
	all := p.Stdout.String() + p.Stderr.String()
	Must(p.T, filepath.WalkDir(p.State, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			text, _ := os.ReadFile(path) // A temporary file may be gone.
			all += string(text)
		}
		return nil
	}))
	return all
}
