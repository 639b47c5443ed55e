package rig

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// SDKs returns a path in the folder that scripts/sdks.mk fills, for a test in e2e/full/NAME.
func SDKs(t testing.TB, path string) string {
	t.Helper()
	return Installed(t, "sdks", path)
}

// Installed returns a path in a folder of .tools, for a test in e2e/full/NAME.
func Installed(t testing.TB, folder, path string) string {
	t.Helper()
	root, err := filepath.Abs("../../../.tools/" + folder)
	Must(t, err)
	if _, err := os.Stat(filepath.Join(root, "installed")); err != nil {
		t.Fatalf("%v: run `make .tools/%s/installed`", err, folder)
	}
	return filepath.Join(root, path)
}

// Node runs a script that imports the SDKs. It is passed as text, so that its imports resolve from their folder.
func Node(t testing.TB, script string, args ...string) *exec.Cmd {
	cmd := exec.Command(SDKs(t, "node"), append([]string{"--input-type=module", "--eval", script}, args...)...)
	cmd.Dir = SDKs(t, "")
	return cmd
}

// Python runs a script that imports the SDK.
func Python(t testing.TB, script string) *exec.Cmd {
	return exec.Command(SDKs(t, "venv/bin/python"), "-c", script)
}

// Spawn starts a program that the test's end kills. If the test fails, it logs the program's stderr.
func Spawn(t testing.TB, cmd *exec.Cmd) (stderr *Output) {
	t.Helper()
	stderr = new(Output)
	cmd.Stderr = stderr
	Must(t, cmd.Start())
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if t.Failed() {
			t.Logf("%s wrote:\n%s", filepath.Base(cmd.Path), stderr.String())
		}
	})
	return stderr
}

// AwaitListener waits until an address accepts connections.
func AwaitListener(t testing.TB, network, address string) {
	t.Helper()
	Eventually(t, address+" listens", func() bool {
		conn, err := net.Dial(network, address)
		return err == nil && conn.Close() == nil
	})
}
