package discovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolpin/config"
)

type rig struct {
	*Syncer
	t       *testing.T
	mu      sync.Mutex
	got     []string
	refuses atomic.Bool
}

func newRig(t *testing.T, pause time.Duration) *rig {
	r := &rig{t: t}
	r.Syncer = NewSyncer(func(_ context.Context, server string, l *Listing) error {
		if r.refuses.Load() {
			return errors.New("the store is down")
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.got = append(r.got, server+":"+names(l.Tools)+names(l.Prompts))
		return nil
	}, slog.New(slog.DiscardHandler))
	r.pause = pause
	t.Cleanup(r.Close)
	return r
}

func (r *rig) configure(servers string, args ...any) {
	c, err := config.Parse("toolpin.yaml", fmt.Appendf(nil, "{version: 1, environment: prod, servers: {"+servers+"}}", args...))
	if err != nil {
		r.t.Fatal(err)
	}
	r.Configure(c)
}

func (r *rig) count(listing string) (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, got := range r.got {
		if got == listing {
			n++
		}
	}
	return n
}

func (r *rig) await(listing string, times int) {
	r.t.Helper()
	eventually(r.t, listing, func() bool { return r.count(listing) >= times })
}

const hourly = "crm: {sync: {url: %q, interval: 1h}}"

// quiet serves the one tool a, and announces no changes.
func quiet(t *testing.T) string { return serve(t, always(page("a", "null"))) }

func TestListChangedCausesAListing(t *testing.T) {
	for _, transport := range transports {
		t.Run(transport.name, func(t *testing.T) {
			server := newServer()
			url := serve(t, transport.handler(server))
			r := newRig(t, time.Millisecond)
			r.configure(hourly, url)
			// Starting and subscribing cause two listings at most, so the later ones come from notifications.
			want := "crm:abcde"
			for _, name := range []string{"f", "g", "h"} {
				r.await(want+"p", 1)
				addTool(server, name)
				want += name
			}
			r.await(want+"p", 1)
			server.AddPrompt(&sdk.Prompt{Name: "q"}, nil)
			r.await(want+"pq", 1)
		})
	}
}

func TestPollOnlyOpensNoStream(t *testing.T) {
	var streams atomic.Int32
	handler := transports[2].handler(newServer())
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			streams.Add(1)
		}
		handler.ServeHTTP(w, r)
	}))
	r := newRig(t, time.Millisecond)
	r.configure("crm: {sync: {url: %q, interval: 1s, pollOnly: true}}", url)
	r.await("crm:abcdep", 2)
	if streams.Load() != 0 {
		t.Errorf("the server saw %d streams", streams.Load())
	}
}

func TestARestartedServerIsListedAgain(t *testing.T) {
	var current atomic.Value
	current.Store(transports[2].handler(newServer()))
	var subscribed atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		subscribed.CompareAndSwap(false, r.Method == http.MethodGet)
		current.Load().(http.Handler).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	r := newRig(t, time.Millisecond)
	r.configure(hourly, server.URL)
	r.await("crm:abcdep", 1)
	eventually(t, "a subscription", subscribed.Load)
	next := newServer()
	addTool(next, "x")
	current.Store(transports[2].handler(next))
	server.CloseClientConnections()
	r.await("crm:abcdexp", 1)
}

func TestTheIntervalAndPokesCauseListings(t *testing.T) {
	url := quiet(t)
	r := newRig(t, time.Millisecond)
	r.configure(hourly+", often: {sync: {url: %[1]q, interval: 1s}}", url)
	r.await("crm:a", 1)
	r.Poke("crm")
	r.Poke("unknown")
	r.await("crm:a", 2)
	r.await("often:a", 2)
	if n := r.count("crm:a"); n != 2 {
		t.Errorf("%d listings", n)
	}
}

func TestPokesWaitButADemandDoesNot(t *testing.T) {
	url := quiet(t)
	r := newRig(t, time.Hour)
	r.configure(hourly, url)
	r.await("crm:a", 1)
	for range 100 {
		r.Poke("crm")
		time.Sleep(time.Millisecond)
	}
	l, err := r.Sync(t.Context(), "crm")
	if err != nil || names(l.Tools) != "a" || r.count("crm:a") != 2 {
		t.Errorf("%v, after %d listings", err, r.count("crm:a"))
	}
}

func TestFailuresAreReportedAndRetried(t *testing.T) {
	var up atomic.Bool
	url := serve(t, scripted(func(string) string {
		if up.Load() {
			return page("a", "null")
		}
		return `"error":{"code":-32603,"message":"starting"}`
	}))
	r := newRig(t, time.Millisecond)
	r.refuses.Store(true)
	r.configure(hourly, url)
	eventually(t, "retries", func() bool { return r.Status()[0].Failures >= 3 })
	if _, err := r.Sync(t.Context(), "crm"); err == nil || !strings.Contains(err.Error(), "starting") || r.Status()[0].Failures < 4 {
		t.Fatal(err, r.Status())
	}
	up.Store(true)
	if _, err := r.Sync(t.Context(), "crm"); err == nil || err.Error() != "the store is down" || r.Status()[0].Failures < 5 {
		t.Fatal(err, r.Status())
	}
	r.refuses.Store(false)
	eventually(t, "recovery", func() bool { return r.Status()[0].Failures == 0 })
	if n := r.count("crm:a"); n != 1 {
		t.Errorf("%d deliveries", n)
	}
}

func TestAPanicIsAFailedSync(t *testing.T) {
	url := quiet(t)
	r := newRig(t, time.Hour)
	r.deliver = func(context.Context, string, *Listing) error { panic("broken") }
	r.configure(hourly, url)
	if l, err := r.Sync(t.Context(), "crm"); l != nil || err == nil || err.Error() != "internal error: broken" {
		t.Error(l, err)
	}
}

func TestAReloadTouchesOnlyWhatChanged(t *testing.T) {
	url, moved := quiet(t), serve(t, always(page("b", "null")))
	r := newRig(t, time.Hour)
	r.configure("same: &s {sync: {url: %q}}, moves: *s, goes: *s, ships: *s", url)
	for _, name := range []string{"same", "moves", "goes", "ships"} {
		r.await(name+":a", 1)
	}
	r.configure("\nsame: {sync: &s {url: %q}}, moves: {sync: {url: %q}}, ships: {sync: *s, version: v2}, new: {sync: *s}, plain: {}, elsewhere: {sync: *s, environments: [test]}", url, moved)
	r.await("moves:b", 1)
	r.await("ships:a", 2)
	r.await("new:a", 1)
	for _, name := range []string{"goes", "plain", "elsewhere"} {
		if _, err := r.Sync(t.Context(), name); !errors.Is(err, ErrNotSynced) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if s := r.Status(); len(s) != 4 || s[0].Server != "moves" || r.count("same:a") != 1 {
		t.Errorf("%+v, %d listings of the unchanged server", s, r.count("same:a"))
	}
	r.Close()
	r.configure(hourly, url)
	if _, err := r.Sync(t.Context(), "crm"); !errors.Is(err, ErrNotSynced) {
		t.Errorf("after Close: %v", err)
	}
}
