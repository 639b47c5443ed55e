//go:build full

// Package servers_test runs servers that people deploy, directly and through `toolpin run`, and compares the answers.
package servers_test

import (
	_ "embed"
	"net"
	"os"
	"os/exec"
	"slices"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/e2e/rig/drive"
	"toolpin/internal/admin"
	"toolpin/pinning"
)

func TestMain(m *testing.M) { rig.Main(m) }

// lastWithSessions is the newest revision that every client and server here speaks.
const lastWithSessions = "2025-11-25"

var (
	//go:embed testdata/fast.py
	fastMCPServers string
	//go:embed testdata/zod.mjs
	zodServer string
)

// A port is open before its server starts, so its URL is known early and the first request waits for the server.
type port struct {
	url    string
	socket *os.File
}

func openPort(t *testing.T) port {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	rig.Must(t, err)
	defer listener.Close()
	socket, err := listener.File()
	rig.Must(t, err)
	return port{"http://" + listener.Addr().String(), socket}
}

// serve hands the port to a server, and returns its URL.
func (p port) serve(t *testing.T, cmd *exec.Cmd) string {
	defer p.socket.Close()
	cmd.ExtraFiles = []*os.File{p.socket}
	isolate(t, cmd)
	rig.Spawn(t, cmd)
	return p.url
}

// isolate keeps a server from the user's files and settings, and from looking for updates.
func isolate(t *testing.T, cmd *exec.Cmd) {
	cmd.Env = []string{"HOME=" + t.TempDir(), "FASTMCP_CHECK_FOR_UPDATES=off", "FASTMCP_LOG_LEVEL=CRITICAL"}
}

// fastMCP runs a function of testdata/fast.py.
func fastMCP(t *testing.T, args ...string) *exec.Cmd {
	return exec.Command(rig.Installed(t, "servers", "venv/bin/python"), append([]string{"-c", fastMCPServers}, args...)...)
}

// A pair is a server, and a toolpin in front of it.
type pair struct {
	*rig.Toolpin
	direct string
}

// onDefaults sets nothing but the upstream.
func onDefaults(t *testing.T, server string) pair {
	return pair{rig.Run(t, server, rig.Options{}), server}
}

// set replaces the server's settings.
func (p pair) set(t *testing.T, settings string) {
	t.Helper()
	if !p.Reconfigure(rig.Config("", settings)) {
		t.Fatalf("%s is refused", settings)
	}
}

// eachClient has every official client compare the answers to a script, in each of these revisions that it speaks.
// then goes on in the session through toolpin. No definition may drift between clients or revisions.
func (p pair) eachClient(t *testing.T, script drive.Script, revisions []string, then func(*testing.T, drive.Client)) {
	for _, sdk := range drive.SDKs {
		t.Run(sdk.Name, func(t *testing.T) {
			client := sdk.Start(t)
			for _, script.Revision = range revisions {
				if script.Revision <= sdk.Newest {
					client.Compare(t, p.direct, p.URL, script)
					then(t, client)
				}
			}
		})
	}
	pins := rig.JSON[[]admin.Pin](p.Toolpin, "pins", "list")
	if len(pins) == 0 || slices.ContainsFunc(pins, func(pin admin.Pin) bool { return pin.State != pinning.Approved }) {
		t.Errorf("an unchanged server's pins are not all approved: %+v", pins)
	}
}

func script(steps ...drive.Expected) drive.Script {
	return drive.Script{Revision: lastWithSessions, Steps: steps}
}

var list = drive.Step{Op: "list"}

// meets requires that a call is answered with a denial.
func meets(t *testing.T, client drive.Client, call drive.Step, reason string) {
	t.Helper()
	if a := client.Must(t, call); a.Read().Meta.Denial["reason"] != reason {
		t.Errorf("%s %s: want the denial %s, got %.1000s", call.Name, call.Arguments, reason, a)
	}
}

// unseen requires that no call reaches the client's server during act.
func unseen(t *testing.T, client drive.Client, act func()) {
	t.Helper()
	tally := func() string { return client.Must(t, drive.Call("tally", `{}`)).Read().Text() }
	before := tally()
	act()
	if after := tally(); after != before || before == "0" {
		t.Errorf("the server's count of calls went from %s to %s", before, after)
	}
}

// refuses returns a check that each call is denied as invalid, and does not reach the server.
func refuses(calls ...drive.Step) func(*testing.T, drive.Client) {
	return func(t *testing.T, client drive.Client) {
		t.Helper()
		unseen(t, client, func() {
			for _, call := range calls {
				meets(t, client, call, "invalid_arguments")
			}
		})
	}
}
