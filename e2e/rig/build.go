// Package rig runs the real toolpin binary behind real Envoy, for end-to-end tests.
package rig

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"toolpin/envoy"
)

// Patience bounds every wait. It is long, so that a loaded machine fails no test.
const Patience = 60 * time.Second

// Binary is the path of the toolpin under test. [Main] sets it.
var Binary string

// Main builds toolpin, with the race detector if the tests have it, and runs them. Under -short it runs none.
func Main(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		fmt.Println("skipped under -short, since these tests need Envoy")
		return
	}
	dir, err := os.MkdirTemp("", "toolpin-e2e")
	if err == nil {
		defer os.RemoveAll(dir)
		err = build(filepath.Join(dir, "toolpin"))
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func build(path string) error {
	args := []string{"build", "-o", path}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "toolpin/cmd/toolpin")...).CombinedOutput(); err != nil {
		return fmt.Errorf("build toolpin: %w\n%s", err, out)
	}
	Binary = path
	return nil
}

// Data returns a path under $TOOLPIN_TESTDATA, and skips the test without that variable.
func Data(t testing.TB, path string) string {
	t.Helper()
	root := os.Getenv("TOOLPIN_TESTDATA")
	if root == "" {
		t.Skip("TOOLPIN_TESTDATA is not set")
	}
	return filepath.Join(root, path)
}

// Eventually waits until done reports true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WriteFile replaces a file in one step, and returns its path.
func WriteFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	Must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	Must(t, os.Rename(path+".new", path))
	return path
}

// ReportsLocalReplies says whether the Envoy under test shows toolpin its own replies, as it does from 1.37 on.
func ReportsLocalReplies(t testing.TB) bool {
	t.Helper()
	binary, err := envoy.Locate()
	Must(t, err)
	version, err := exec.Command(binary, "--version").Output()
	Must(t, err)
	return !strings.Contains(string(version), "/1.36.")
}
