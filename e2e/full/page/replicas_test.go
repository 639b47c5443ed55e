//go:build full

package page_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/e2e/valkeytest"
	"toolpin/internal/admin"
)

// A pair is two replicas in front of one server. The page is behind a balancer, which sends each request to the other replica.
type pair struct {
	one, two *rig.Toolpin
	server   *rig.Server
	page     string
	// config returns theirs, with these top-level lines and these for the server. PAGE stands for the balancer's address.
	config func(top, server string) string
	// meddle, if set, handles each request in the balancer's place.
	meddle atomic.Pointer[func(w http.ResponseWriter, r *http.Request, forward http.Handler)]
}

func newPair(t *testing.T, top, server string, served ...string) *pair {
	t.Helper()
	p := &pair{server: rig.NewServer(t, served...)}
	var turn atomic.Int64
	var replicas [2]*url.URL
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(replicas[turn.Add(1)%2])
		r.Out.Host = r.In.Host
	}}
	balancer := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if meddle := p.meddle.Load(); meddle != nil {
			(*meddle)(w, r, forward)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	p.page = "http://" + balancer.Listener.Addr().String() + "/"
	shared := "store: {url: '" + valkeytest.Start(t).URL() + "', timeout: 20s}\nkeyring: {file: keyring}\n"
	p.config = func(top, server string) string {
		return rig.Config(shared+strings.ReplaceAll(top, "PAGE", p.page), server)
	}
	options := rig.Options{
		Config: p.config(top, server),
		Files: map[string]string{
			"keyring": rig.Command(t, nil, "keyring", "generate").Stdout, "client-secret": "the-clients-secret\r\n", "hook-secret": "whsec_" + strings.Repeat("A", 44),
		},
	}
	p.one = rig.Prepare(t, options, "run", "--upstream", p.server.URL, "--listen", "127.0.0.1:0", "--server", rig.Name)
	if r := rig.Command(t, nil, "store", "init", "--config", p.one.Dir+"/toolpin.yaml"); r.Status != 0 {
		t.Fatal(r)
	}
	p.one.Start()
	p.two = rig.Run(t, p.server.URL, options)
	for i, replica := range []*rig.Toolpin{p.one, p.two} {
		replicas[i], _ = url.Parse(replica.Admin)
		replica.List()
	}
	balancer.Start()
	t.Cleanup(func() {
		balancer.CloseClientConnections()
		balancer.Close()
	})
	return p
}

// agree waits until the replicas have the same pins and operators.
func (p *pair) agree() {
	p.one.T.Helper()
	known := func(r *rig.Toolpin) (text string) {
		for _, pin := range rig.JSON[[]admin.Pin](r, "pins", "list") {
			text += pin.Name + string(pin.State) + string(pin.Observed)
		}
		return text + r.Do("operators", "list")
	}
	rig.Eventually(p.one.T, "the replicas agree", func() bool { return known(p.one) == known(p.two) })
}

// serve has the server list these tools.
func (p *pair) serve(tools ...string) {
	p.one.T.Helper()
	p.server.SetTools(tools...)
	p.one.List()
	p.agree()
}

// token adds an operator.
func (p *pair) token(name, roles string, flags ...string) string {
	p.one.T.Helper()
	added := rig.JSON[admin.NewOperator](p.one, append([]string{"operators", "add", name, "--roles", roles}, flags...)...)
	p.agree()
	return added.Token
}

// withToken signs in at an address by the page's own form.
func (b tab) withToken(address, token string) tab {
	b.t.Helper()
	b.open(address)
	b.until(`document.querySelector("#token")`)
	b.eval(`document.querySelector("details")?.toggleAttribute("open", true)`)
	b.fill("#token", token)
	b.click(".signin form button")
	b.until(signedInControls)
	return b
}
