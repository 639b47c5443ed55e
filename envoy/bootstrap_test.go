package envoy

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

func TestTrafficPassesUnchangedInEveryModeAndProtocol(t *testing.T) {
	want := http.Header{
		"Server": {"crm/1"}, "Date": {"Mon, 02 Jan 2006 15:04:05 GMT"}, "Content-Type": {"application/json"},
		"Set-Cookie": {"a=1", "b=2"}, "Www-Authenticate": {`Bearer realm="crm"`},
	}
	p, _ := newProxy(t, func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		for name, values := range want {
			w.Header()[name] = values
		}
		w.Header().Set("Trailer", "Sum")
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = io.WriteString(w, r.RequestURI+" "+string(body))
		w.Header().Set("Sum", r.Trailer.Get("Sum"))
	})
	for _, p.FullDuplex = range []bool{false, true} {
		addr := start(t, p).Addr()
		for _, h2c := range []bool{false, true} {
			request := newPost(addr, "{}")
			request.ContentLength, request.Trailer = -1, http.Header{"Sum": {"42"}}
			response, body := send(t, client(h2c), request)
			if response.StatusCode != http.StatusUnauthorized || body != "/mcp?sessionId=secret {}" ||
				response.Trailer.Get("Sum") != "42" || !reflect.DeepEqual(response.Header, want) {
				t.Errorf("duplex %v, h2c %v: %s %q, headers %v, trailers %v", p.FullDuplex, h2c, response.Status, body, response.Header, response.Trailer)
			}
		}
	}
}

func TestEventsStreamAsTheyCome(t *testing.T) {
	p, _ := newProxy(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, "data: 1\n\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	response := must(client(false).Do(newPost(start(t, p).Addr(), "{}")))
	defer response.Body.Close()
	if line, err := bufio.NewReader(response.Body).ReadString('\n'); line != "data: 1\n" {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestProcessorLearnsTheServerButNoNoise(t *testing.T) {
	p, processor := newProxy(t, echoHost)
	p.Server = `%REQ(x-user)%"{a}:#\`
	post(t, start(t, p).Addr(), "Cookie", "a=1", "X-User", "ada", serverKey, "other")
	seen := processor.seen()
	if seen.server != p.Server || seen.route != "" || seen.headers["x-user"] != "ada" || seen.headers["cookie"] != "a=1" || seen.headers["user-agent"] != "" {
		t.Errorf("named server: the processor saw %+v", seen)
	}
	p.Server = ""
	post(t, start(t, p).Addr())
	if seen := processor.seen(); seen.server != "" || seen.route != "mcp" {
		t.Errorf("unnamed server: the processor saw %+v", seen)
	}
}

func TestClientCannotCauseARetry(t *testing.T) {
	var calls atomic.Int32
	p, _ := newProxy(t, func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	// Any one defence is enough, and the check objects once all are gone.
	trust := []string{"stat_prefix: mcp", "stat_prefix: mcp\n                internal_address_config: {cidr_ranges: [{address_prefix: 127.0.0.0, prefix_len: 8}]}"}
	keep := []string{"request_headers_to_remove:", "response_headers_to_remove:"}
	unbreak := []string{"max_retries: 0", "max_retries: 3"}
	for name, c := range map[string]struct {
		edits [][]string
		calls int32
	}{
		"as rendered":              {nil, 1},
		"only untrusted addresses": {[][]string{keep, unbreak}, 1},
		"only removed headers":     {[][]string{trust, unbreak}, 1},
		"no defence":               {[][]string{trust, keep, unbreak}, 3},
	} {
		var edits []string
		for _, edit := range c.edits {
			edits = append(edits, edit...)
		}
		calls.Store(0)
		post(t, start(t, p, edits...).Addr(), "x-envoy-retry-on", "5xx", "x-envoy-max-retries", "2", "x-envoy-internal", "true")
		findings := must(CheckDump(edited(t, p, edits...), registry()))
		if calls.Load() != c.calls || (len(findings) > 0) != (c.calls > 1) {
			t.Errorf("%s: the server saw %d calls, want %d; findings: %v", name, calls.Load(), c.calls, findings)
		}
	}
}

func TestRequestsAreBufferedUpToTwiceTheLimit(t *testing.T) {
	p, _ := newProxy(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, strconv.FormatInt(must(io.Copy(io.Discard, r.Body)), 10))
	})
	p.Limits.RequestBytes = 1 << 20
	addr, size := start(t, p).Addr(), p.Limits.RequestBuffer()
	for _, h2c := range []bool{false, true} {
		if response, body := send(t, client(h2c), newPost(addr, strings.Repeat("x", size))); body != strconv.Itoa(size) {
			t.Errorf("h2c %v, at the buffer's size: %s %q", h2c, response.Status, body)
		}
		// The request stays open, so that it is the buffer's limit that ends it.
		open, writer := io.Pipe()
		go func() { _, _ = writer.Write(make([]byte, size+1)) }()
		request := must(http.NewRequest(http.MethodPost, "http://"+addr, open))
		if response, body := send(t, client(h2c), request); response.StatusCode != http.StatusRequestEntityTooLarge {
			t.Errorf("h2c %v, past it: %s %q", h2c, response.Status, body)
		}
		writer.Close()
	}
}

func TestNothingPassesUntilTheProcessorIsBack(t *testing.T) {
	var calls atomic.Int32
	p, _ := newProxy(t, func(http.ResponseWriter, *http.Request) { calls.Add(1) })
	socket := filepath.Join(must(os.MkdirTemp("", "")), "grpc")
	defer os.RemoveAll(filepath.Dir(socket))
	p.Processor = "unix:" + socket
	addr := start(t, p).Addr()
	for round := range int32(2) {
		if status, _ := post(t, addr); status != http.StatusInternalServerError || calls.Load() != round {
			t.Fatalf("without a processor: status %d, %d calls", status, calls.Load())
		}
		processor := startProcessor(t, "unix", socket)
		if status, _ := post(t, addr); status != http.StatusOK {
			t.Fatalf("the first request after the processor's start got %d", status)
		}
		processor.stop()
	}
}

func TestLocalhostIsReachedOnEitherFamilyWithItsOwnHost(t *testing.T) {
	p, _ := newProxy(t, echoHost)
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			listener, err := net.Listen("tcp", address)
			if err != nil {
				t.Skipf("this machine has no such loopback: %v", err)
			}
			defer listener.Close()
			go func() { _ = http.Serve(listener, http.HandlerFunc(echoHost)) }()
			p.Upstream = must(url.Parse("http://localhost:" + strconv.Itoa(listener.Addr().(*net.TCPAddr).Port) + "/mcp"))
			addr := start(t, p).Addr()
			if _, host := post(t, addr); host != p.Upstream.Host {
				t.Errorf("the server saw Host %q, want %q", host, p.Upstream.Host)
			}
		})
	}
}

// certificateFiles writes out the server's certificate, which is for example.com and loopback addresses.
func certificateFiles(t *testing.T, server *httptest.Server) (cert, key string) {
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "a: b.pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	return write("CERTIFICATE", server.Certificate().Raw), write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)))
}

func TestUpstreamCertificateIsVerified(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.TLS.ServerName+" "+r.Host)
	}))
	defer server.Close()
	cert, _ := certificateFiles(t, server)
	p, _ := newProxy(t, echoHost)
	port := must(url.Parse(server.URL)).Port()
	call := func(ca, host string, edits ...string) (int, string) {
		t.Setenv("SSL_CERT_FILE", ca)
		p.Upstream = must(url.Parse("https://" + host + ":" + port))
		return post(t, start(t, p, edits...).Addr())
	}
	if status, body := call(cert, "127.0.0.1"); status != http.StatusOK {
		t.Errorf("by address: %d %s", status, body)
	}
	// The edit stands in for DNS.
	if _, body := call(cert, "example.com", `address: "example.com"`, `address: "127.0.0.1"`); body != "example.com example.com:"+port {
		t.Errorf("by name, the server saw SNI and Host %q", body)
	}
	if status, body := call(cert, "other.test", `address: "other.test"`, `address: "127.0.0.1"`); status != http.StatusServiceUnavailable {
		t.Errorf("another name: %d %s", status, body)
	}
	if status, body := call("", "127.0.0.1"); status != http.StatusServiceUnavailable {
		t.Errorf("an unknown authority: %d %s", status, body)
	}
}

func TestProcessorIsReachedOverMutualTLS(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	cert, key := certificateFiles(t, server)
	creds := credentials.NewTLS(&tls.Config{Certificates: server.TLS.Certificates, ClientAuth: tls.RequireAnyClientCert, MinVersion: tls.VersionTLS13})
	p, _ := newProxy(t, echoHost)
	p.Processor = startProcessor(t, "tcp", "127.0.0.1:0", grpc.Creds(creds)).addr
	for name, want := range map[string]int{"example.com": http.StatusOK, "other.test": http.StatusInternalServerError} {
		p.ProcessorTLS = &ClientTLS{CA: cert, Cert: cert, Key: key, ServerName: name}
		if status, body := post(t, start(t, p).Addr()); status != want {
			t.Errorf("%s: %d %s, want %d", name, status, body, want)
		}
	}
}

func TestAccessLogHoldsTheDecisionButNoQuery(t *testing.T) {
	p, _ := newProxy(t, echoHost)
	p.AccessLog = filepath.Join(t.TempDir(), "a\"\n\u0085é#.log")
	process := start(t, p)
	post(t, process.Addr())
	process.Stop()
	var line map[string]any
	text := must(os.ReadFile(p.AccessLog))
	if err := json.Unmarshal(text, &line); err != nil || line["decision"] != "allow" || line["tool"] != "a\"\nb" || line["path"] != "/mcp" {
		t.Errorf("logged %s (%v)", text, err)
	}
}

func TestBadProxyIsRefusedWithItsCause(t *testing.T) {
	upstream := func(s string) func(*Proxy) { return func(p *Proxy) { p.Upstream = must(url.Parse(s)) } }
	for want, change := range map[string]func(*Proxy){
		`listen address "8080": want host:port`: func(p *Proxy) { p.Listen = "8080" },
		"IP address or localhost":               func(p *Proxy) { p.Listen = "a.test:80" },
		"up to 65535":                           func(p *Proxy) { p.Listen = ":65536" },
		"visible ASCII":                         func(p *Proxy) { p.Server = "a\nb" },
		"want unix:PATH":                        func(p *Proxy) { p.Processor = "unix:" },
		"port 0":                                func(p *Proxy) { p.Processor = "127.0.0.1:0" },
		"its key file":                          func(p *Proxy) { p.ProcessorTLS = &ClientTLS{Cert: "a"} },
		`upstream "": want a URL`:               func(p *Proxy) { p.Upstream = nil },
		`upstream "localhost:3001": want a URL`: upstream("localhost:3001"),
		`xxxxx@a.test": credentials`:            upstream("http://u:secret@a.test"),
		"ASCII name":                            upstream("http://é.test"),
	} {
		p := offline()
		change(&p)
		if _, err := Bootstrap(p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
