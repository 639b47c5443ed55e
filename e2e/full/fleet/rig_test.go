//go:build full

// Package fleet_test runs several replicas of the real binary on a real PostgreSQL or Valkey, behind real Envoy.
package fleet_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/e2e/storerig"
	"toolpin/e2e/valkeytest"
	"toolpin/envoy"
	"toolpin/internal/keyring"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A fleet is replicas with one config, one keyring and one upstream.
type fleet struct {
	*testing.T
	server   *rig.Server
	replicas []*rig.Toolpin
	// db is nil where the store is a group of servers.
	db storerig.Server
	// store, top and section are the keys under store, at the top, and under the server.
	store, top, section string
	files               map[string]string
}

// newFleet is for a test that any shared store would pass alike. It takes the one that is quickest to start.
func newFleet(t *testing.T, section string, tools ...string) *fleet {
	return fleetOn(t, storerig.Valkey, section, tools...)
}

// fleetOn lists these tools, and has a store that is not initialised.
func fleetOn(t *testing.T, kind storerig.Kind, section string, tools ...string) *fleet {
	f := withoutStore(t, section, tools...)
	f.useNew(kind)
	return f
}

func (f *fleet) useNew(kind storerig.Kind) {
	f.db = kind.Start(f.T)
	f.store = "timeout: 10s, url: " + f.db.URL()
}

// valkey is the store of a fleet from [newFleet].
func (f *fleet) valkey() *valkeytest.Server { return f.db.(*valkeytest.Server) }

func withoutStore(t *testing.T, section string, tools ...string) *fleet {
	f := &fleet{T: t, server: rig.NewServer(t), section: section, files: map[string]string{"keyring": string(keyring.Generate().File())}}
	f.serve(tools...)
	return f
}

// serve makes the upstream list these tools. A name that ends in ! has another definition.
func (f *fleet) serve(tools ...string) {
	var definitions []string
	for _, tool := range tools {
		definitions = append(definitions, rig.Tool(strings.TrimSuffix(tool, "!"), "Does "+tool))
	}
	f.server.SetTools(definitions...)
}

func (f *fleet) config() string {
	top := "keyring: {file: keyring}\nidentity: {headers: {user: x-user}}\nlimits: {decisionTimeout: 30s}\n" + f.top
	if f.store != "" {
		top += "\nstore: {" + f.store + "}"
	}
	return rig.Config(top, f.section)
}

// command runs a command with the fleet's config, and a state folder of its own.
func (f *fleet) command(args ...string) rig.Result {
	f.Helper()
	dir := f.TempDir()
	for name, text := range f.files {
		rig.WriteFile(f, dir, name, text)
	}
	return rig.Command(f, nil, append(args, "--config", rig.WriteFile(f, dir, "toolpin.yaml", f.config()), "--state", filepath.Join(dir, "state"))...)
}

func (f *fleet) must(args ...string) string {
	f.Helper()
	r := f.command(args...)
	if r.Status != 0 {
		f.Fatalf("toolpin %v: %+v", args, r)
	}
	return r.Stdout
}

// refusesToStart requires that a new replica exits, and says why.
func (f *fleet) refusesToStart(why string) {
	f.Helper()
	r := f.command("serve", "--grpc", "127.0.0.1:0", "--admin", "127.0.0.1:0")
	if r.Status == 0 || !strings.Contains(r.Stderr, why) {
		f.Errorf("want a refusal with %q, got %+v", why, r)
	}
}

// add starts a replica with an Envoy of its own, so that a test chooses which replica decides.
func (f *fleet) add() *rig.Toolpin {
	f.Helper()
	p := rig.Run(f, f.server.URL, rig.Options{Config: f.config(), Files: f.files})
	f.replicas = append(f.replicas, p)
	return p
}

// pair initialises the store, and returns two replicas that know the baseline.
func (f *fleet) pair() (a, b *rig.Toolpin) {
	f.Helper()
	f.must("store", "init")
	a, b = f.add(), f.add()
	a.List()
	b.List()
	return a, b
}

const healthChecks = `    - name: toolpin
      common_lb_config: {healthy_panic_threshold: {value: 0}}
      health_checks:
        - {grpc_health_check: {}, interval: 0.2s, no_traffic_interval: 0.2s, timeout: 10s, unhealthy_threshold: 1, healthy_threshold: 1}
`

// balanced starts n replicas behind one Envoy, which checks their health.
func (f *fleet) balanced(n int) rig.Client {
	f.Helper()
	dir, err := os.MkdirTemp("", "tp") // Socket paths must be short.
	rig.Must(f, err)
	f.Cleanup(func() { _ = os.RemoveAll(dir) })
	var endpoints string
	for i := range n {
		socket := filepath.Join(dir, strconv.Itoa(i))
		f.replicas = append(f.replicas, rig.Serve(f, rig.Options{Config: f.config(), Files: f.files, Flags: []string{"--grpc", "unix:" + socket}}))
		if i > 0 {
			endpoints += fmt.Sprintf("              - endpoint: {address: {pipe: {path: %q}}}\n", socket)
		}
	}
	first := fmt.Sprintf("{pipe: {path: %q}}\n", f.replicas[0].GRPC)
	client := rig.Envoy(f, envoy.Proxy{Server: rig.Name, Processor: "unix:" + f.replicas[0].GRPC}, f.server.URL,
		first, first+endpoints, "\n    - name: toolpin\n", "\n"+healthChecks)
	client.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
	return client
}

// metric sums a replica's samples that start with prefix.
func metric(p *rig.Toolpin, prefix string) (sum float64) {
	p.T.Helper()
	_, text := p.Get("/metrics")
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			rig.Must(p.T, err)
			sum += value
		}
	}
	return sum
}

func (f *fleet) awaitStore(up bool) {
	f.Helper()
	for _, p := range f.replicas {
		rig.Eventually(f, fmt.Sprint("toolpin_store_up is ", up), func() bool { return (metric(p, "toolpin_store_up") == 1) == up })
	}
}

// awaitReason calls until it gets this denial, or with "" none.
func awaitReason(c rig.Client, tool, reason string) {
	c.T.Helper()
	rig.Eventually(c.T, fmt.Sprintf("a call of %s gets %q", tool, reason), func() bool {
		reply := c.Call(tool, "{}")
		return reply.Status == http.StatusOK && reply.Reason() == reason
	})
}

func awaitLog(p *rig.Toolpin, text string) {
	p.T.Helper()
	rig.Eventually(p.T, "the log says "+text, func() bool { return strings.Contains(p.Stderr.String(), text) })
}

// approver adds an operator who holds the role finance, and returns their token once every replica takes it.
func (f *fleet) approver() string {
	f.Helper()
	token := f.replicas[0].Do("operators", "add", "fin", "--roles", "finance")
	for _, p := range f.replicas {
		rig.Eventually(f, "the operator is known", func() bool { return p.TryAs(token, "approvals", "list").Status == 0 })
	}
	return token
}

const needsApproval = "{permissionClass: irreversible-write, policy: {requiredApprovals: [finance]}}"

func approvalID(r rig.Reply) string { return fmt.Sprint(r.Denial()["approvalId"]) }

// together runs do n times at once.
func together(n int, do func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { do(i) })
	}
	all.Wait()
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in %.2000s", part, text)
		}
	}
}

func listed(p *rig.Toolpin) string {
	p.T.Helper()
	return strings.Join(p.List(), " ")
}
