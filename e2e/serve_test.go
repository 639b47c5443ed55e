package e2e

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"toolpin/e2e/rig"
	"toolpin/envoy"
)

// grpcHealth returns the processor's health, or UNKNOWN if it cannot be asked. settings is nil for plaintext.
func grpcHealth(t *testing.T, address string, settings *tls.Config) string {
	transport := insecure.NewCredentials()
	if settings != nil {
		transport = credentials.NewTLS(settings)
	}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(transport))
	rig.Must(t, err)
	defer conn.Close()
	reply, _ := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	return reply.GetStatus().String()
}

func probeStatus(p *rig.Toolpin, path string) int {
	status, _ := p.Get(path)
	return status
}

func TestOnlyANamedProxySpeaksForAServer(t *testing.T) {
	t.Parallel()
	const gateway = "spiffe://acme.example/gateway"
	authority, server := rig.NewAuthority(t), rig.NewServer(t, rig.Tools("lookup")...)
	config := func(signer *rig.Authority) string {
		cert, key := signer.Issue("127.0.0.1")
		return rig.Config(fmt.Sprintf("grpc: {tls: {cert: %q, key: %q, clientCA: %q}}", cert, key, signer.File), "proxies: ['"+gateway+"']")
	}
	p := rig.Serve(t, rig.Options{Config: config(authority)})
	proxy := func(signer *rig.Authority, name string) rig.Client {
		cert, key := signer.Issue(name)
		return rig.Envoy(t, envoy.Proxy{Server: rig.Name, Processor: p.GRPC, ProcessorTLS: &envoy.ClientTLS{CA: authority.File, Cert: cert, Key: key}}, server.URL)
	}
	named, other, stranger := proxy(authority, gateway), proxy(authority, "spiffe://acme.example/shop"), rig.NewAuthority(t)
	server.Refuses(t, "envoy_misconfigured", func() rig.Reply { return other.Request("tools/list", "{}") })
	equal(t, "the status behind a self-made certificate", proxy(stranger, gateway).Request("tools/list", "{}").Status, http.StatusInternalServerError)
	equal(t, "the number of requests at the server", len(server.Seen()), 0)
	listsOnly(t, named, "lookup")
	server.Allows(named, "lookup", "{}")
	server.Denies(other, "lookup", "{}", "envoy_misconfigured")

	equal(t, "the health", grpcHealth(t, p.GRPC, authority.Presenting(authority, gateway)), "SERVING")
	equal(t, "the health without a certificate", grpcHealth(t, p.GRPC, authority.Trusting()), "UNKNOWN")
	equal(t, "the health in plaintext", grpcHealth(t, p.GRPC, nil), "UNKNOWN")

	equal(t, "a reload that drops TLS", p.Reconfigure(rig.Config("", "")), false)
	equal(t, "a reload with new certificates", p.Reconfigure(config(stranger)), true)
	equal(t, "the health under the new authority", grpcHealth(t, p.GRPC, stranger.Presenting(stranger, gateway)), "SERVING")
	equal(t, "the health under the old one", grpcHealth(t, p.GRPC, stranger.Presenting(authority, gateway)), "UNKNOWN")
}

func TestExposedAddressIsRefused(t *testing.T) {
	t.Parallel()
	authority := rig.NewAuthority(t)
	cert, key := authority.Issue("127.0.0.1")
	for top, remedy := range map[string]string{
		"": "set grpc.tls.clientCA",
		fmt.Sprintf("grpc: {tls: {cert: %q, key: %q}}", cert, key):                               "set grpc.tls.clientCA",
		fmt.Sprintf("grpc: {tls: {cert: %q, key: %q, clientCA: %q}}", cert, key, authority.File): "needs proxies",
	} {
		dir := t.TempDir()
		r := rig.Command(t, nil, "serve", "--config", rig.WriteFile(t, dir, "toolpin.yaml", rig.Config(top, "")), "--state", dir, "--grpc", ":0", "--admin", "127.0.0.1:0")
		equal(t, "the exit status", r.Status, 2)
		contains(t, r.Stderr, "other hosts can reach", remedy)
	}
}

func TestDrainFinishesCallsAndThenCutsIdleStreams(t *testing.T) {
	t.Parallel()
	server, release := rig.NewServer(t, rig.Tools("slow")...), make(chan struct{})
	server.Handle("slow", func(w http.ResponseWriter, r *rig.Seen) {
		select {
		case <-release:
			rig.WriteJSON(w, r.Result(rig.TextResult("finished")))
		case <-r.HTTP.Context().Done():
		}
	})
	server.Handle(http.MethodGet, func(w http.ResponseWriter, r *rig.Seen) {
		rig.WriteEvent(w, `{"jsonrpc":"2.0","method":"notifications/message"}`)
		<-r.HTTP.Context().Done()
	})
	socket := rig.Socket(t)
	p := rig.Serve(t, rig.Options{Config: rig.Config("drainTimeout: 1h", ""), Flags: []string{"--grpc", socket}})
	c := rig.Envoy(t, envoy.Proxy{Server: rig.Name, Processor: socket}, server.URL)
	equal(t, "the probes", fmt.Sprintf("%d %d %s", probeStatus(p, "/readyz"), probeStatus(p, "/healthz"), grpcHealth(t, socket, nil)), "200 200 SERVING")
	c.List()
	call, stream := make(chan rig.Reply, 1), make(chan rig.Reply, 1)
	go func() { call <- c.Call("slow", "{}") }()
	go func() { stream <- c.Send(http.MethodGet, "", "") }()
	rig.Eventually(t, "the call and the stream are open", func() bool { return len(server.Seen()) == 3 })

	p.Signal(syscall.SIGTERM)
	rig.Eventually(t, "readiness fails", func() bool { return probeStatus(p, "/readyz") == http.StatusServiceUnavailable })
	for range 30 {
		equal(t, "the status of a request during the drain", c.Request("ping", "{}").Status, http.StatusOK)
		time.Sleep(10 * time.Millisecond)
	}
	equal(t, "the liveness", probeStatus(p, "/healthz"), http.StatusOK)
	close(release)
	equal(t, "the result", (<-call).Text(), "finished")
	cut := <-stream
	equal(t, "whether the stream was cut", cut.Err != nil && !strings.Contains(cut.Err.Error(), "Timeout"), true)
	equal(t, "the exit status", p.Wait(), 0)
	contains(t, p.Do("audit", "tail", "--event", "outcome"), "completed")

	// A call that outlasts drainTimeout is cut, and recorded as unknown.
	server.Handle("slow", func(_ http.ResponseWriter, r *rig.Seen) { <-r.HTTP.Context().Done() })
	rig.WriteFile(t, p.Dir, "toolpin.yaml", rig.Config("drainTimeout: 100ms", ""))
	p.Start()
	go func() { call <- c.Call("slow", "{}") }()
	rig.Eventually(t, "the second call is open", func() bool { return len(server.Calls()) == 2 })
	p.Stop()
	equal(t, "the cut call's status", (<-call).Status, http.StatusInternalServerError)
	contains(t, p.Do("audit", "tail", "--event", "outcome", "-n", "1"), "unknown")
}

func TestCallThatEndedUnansweredDelaysNoShutdown(t *testing.T) {
	t.Parallel()
	w := wireStart(t, rig.Config("drainTimeout: 1h", ""), nil)
	w.Client = w.With("Mcp-Session-Id", "s")
	w.feed(http.MethodGet)
	stream := w.stream(http.MethodGet, "", "")
	w.handle("ask", wireAs(200, wireEvents, "id: a\ndata:\n\n").send)
	w.Post(wireCall(1, "ask", "{}"))
	w.toolpin.Stop()
	if _, err := io.ReadAll(stream.lines); errors.Is(err, context.DeadlineExceeded) {
		t.Error("the drain lasted until the client gave up")
	}
}

func TestDrainWaitsForAReplyThatIsDueOnAnOpenStream(t *testing.T) {
	t.Parallel()
	w := wireStart(t, rig.Config("drainTimeout: 1h", ""), nil)
	feed, stream := w.legacy("/messages?session=1")
	w.handle(http.MethodPost, wireAccepted)
	w.Send(http.MethodPost, "/messages?session=1", wireCall(1, "count", "{}"))
	w.toolpin.Signal(syscall.SIGTERM)
	time.Sleep(500 * time.Millisecond) // A drain with nothing to wait for ends sooner.
	feed <- wireEvent(wireResult(1, wireGood))
	equal(t, "the result", stream.next().Body, wireResult(1, wireGood))
	equal(t, "the exit status", w.toolpin.Wait(), 0)
}

func TestRunNeedsNoConfig(t *testing.T) {
	t.Parallel()
	server, state, log := rig.NewServer(t, rig.Tools("lookup")...), t.TempDir(), new(rig.Output)
	cmd := exec.Command(rig.Binary, "run", "--upstream", server.URL+"/mcp", "--listen", "127.0.0.1:0", "--state", state)
	cmd.Stderr = log
	rig.Must(t, cmd.Start())
	defer func() { rig.Must(t, errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait())) }()
	var ready []string
	rig.Eventually(t, "toolpin prints its URL", func() bool {
		ready = regexp.MustCompile(`url=(\S+/mcp) `).FindStringSubmatch(log.String())
		return ready != nil
	})
	c := rig.Client{T: t, URL: ready[1]}
	listsOnly(t, c, "lookup")
	_, seen := server.Allows(c, "lookup", "{}")
	equal(t, "the path", seen.HTTP.URL.Path, "/mcp")
	server.SetTools(rig.Tool("lookup", "Changed."))
	listsOnly(t, c, "")
	server.Denies(c, "lookup", "{}", "tool_drifted")
	contains(t, rig.Command(t, nil, "pins", "list", "default", "--state", state).Stdout, "lookup", "drifted")
}

func TestRunSaysThatItsServerIsNotRegistered(t *testing.T) {
	t.Parallel()
	const config = "version: 1\nenvironment: production\nservers: {crm: {}, billing: {}, trial: {environments: [staging]}}\n"
	server := rig.NewServer(t)
	for name, cause := range map[string]string{"default": "no such server", "trial": "[staging], and this one is production"} {
		p := rig.Run(t, server.URL, rig.Options{Config: config, Flags: []string{"--server", name}})
		contains(t, p.Stderr.String(), "level=WARN", "reason=server_unregistered server="+name, cause, `registered="billing, crm"`)
		server.Denies(p.Client, "lookup", "{}", "server_unregistered")
	}
	p := rig.Run(t, server.URL, rig.Options{Config: config})
	lacks(t, p.Stderr.String(), "not registered")
	p.Reconfigure("version: 1\nservers: {billing: {}}\n")
	contains(t, p.Stderr.String(), "server=crm", "registered=billing")
}
