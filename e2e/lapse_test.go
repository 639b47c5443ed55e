package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/internal/audit"
)

func logged(text string) string {
	return wireEvent(`{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"` + text + `"}}`)
}

// rest returns what a stream still brings, and requires that it ends.
func (s wireStream) rest() string {
	s.t.Helper()
	text, err := io.ReadAll(s.lines)
	if errors.Is(err, context.DeadlineExceeded) {
		s.t.Error("the stream stayed open")
	}
	return string(text)
}

func (w wire) withKey(flags ...string) (_ wire, id string) {
	key := rig.JSON[admin.NewKey](w.toolpin, append([]string{"keys", "create", "--user", "ann"}, flags...)...)
	w.Client = w.With("x-toolpin-key", key.Secret)
	return w, key.ID
}

func TestRevocationAndExpiryEndAKeysStreams(t *testing.T) {
	wireModes(t, func(t *testing.T, flags []string) {
		base := wireStart(t, rig.Config("", "tools: {count: {execution: {idempotency: required}}}"), flags)
		open := func(w wire, name, method, body string) (chan<- string, wireStream) {
			feed := w.feed(name)
			stream := w.stream(method, "", body)
			feed <- logged("before")
			contains(t, stream.next().Body, "before")
			return feed, stream
		}
		other, _ := base.withKey()
		otherFeed, otherStream := open(other, http.MethodGet, http.MethodGet, "")

		w, id := base.withKey()
		_, listening := open(w, http.MethodGet, http.MethodGet, "")
		_, subscribed := open(w, "subscriptions/listen", http.MethodPost, wireRequest(1, "subscriptions/listen", "{}"))
		_, reading := open(w, "read", http.MethodPost, wireCall(2, "read", "{}"))
		writeFeed, writing := open(w, "count", http.MethodPost, wireCall(3, "count", "{}"))
		w.toolpin.Do("keys", "revoke", id)
		for _, stream := range []wireStream{listening, subscribed, reading} {
			stream.rest()
		}
		writeFeed <- ": secret\n\n" + logged("secret") + wireEvent(wireResult(3, wireGood))
		close(writeFeed)
		late := writing.rest()
		contains(t, late, "unauthenticated", "did run")
		lacks(t, late, "secret", `"n"`)
		w.toolpin.Audited("the write's true outcome", func(r *audit.Record) bool { return r.Tool == "count" && r.Outcome == "completed" })

		w, _ = base.withKey("--expires", "3s")
		_, listening = open(w, http.MethodGet, http.MethodGet, "")
		listening.rest()
		w.toolpin.Audited("the expiry", func(r *audit.Record) bool { return r.Event == audit.Withheld && r.Reason == "unauthenticated" })

		otherFeed <- logged("after")
		contains(t, otherStream.next().Body, "after")
	})
}

func TestStreamEndsWhenItsCallerLosesItsStanding(t *testing.T) {
	t.Parallel()
	rig.Play(t, "", []rig.Scene{
		{Name: "token-expires", Play: func(t *testing.T, g *rig.Gateway) {
			w := wire{Client: g.As(fmt.Sprint("sub: ann, exp: ", time.Now().Unix()+3)), server: g.Upstream}
			feed := w.feed(http.MethodGet)
			stream := w.stream(http.MethodGet, "", "")
			feed <- logged("before")
			contains(t, stream.rest(), "before")
		}},
		{Name: "config-excludes-it", Play: func(t *testing.T, g *rig.Gateway) {
			w := wire{Client: g.As("sub: ann, azp: bot"), server: g.Upstream}
			feed := w.feed(http.MethodGet)
			stream := w.stream(http.MethodGet, "", "")
			equal(t, "the reload", g.Reconfigure("{version: 1, servers: {config-excludes-it: {agents: [other]}}}"), true)
			feed <- logged("secret")
			lacks(t, stream.rest(), "secret")
		}},
	})
}
