package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolpin/config"
	"toolpin/internal/printable"
)

const (
	key        = "0123456789abcdef0123456789abcdef"
	secretPath = "/services/T0/B0/s3cr3t"
)

var secret = "whsec_" + base64.StdEncoding.EncodeToString([]byte(key))

type delivery struct {
	header http.Header
	body   []byte
}

type receiver struct {
	*httptest.Server
	got chan delivery
}

// receive answers with the statuses in turn, and then with 200.
func receive(t *testing.T, statuses ...int) *receiver {
	r := &receiver{got: make(chan delivery, 100)}
	var served atomic.Int64
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.got <- delivery{request.Header, body}
		if i := int(served.Add(1)) - 1; i < len(statuses) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(statuses[i])
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) next(t *testing.T) delivery {
	t.Helper()
	select {
	case d := <-r.got:
		return d
	case <-time.After(time.Minute):
		t.Fatal("nothing was delivered")
		return delivery{}
	}
}

// compile reads webhooks as an operator writes them, with a secret file as Notepad saves it.
func compile(t *testing.T, webhooks ...string) (*Targets, error) {
	t.Helper()
	dir := t.TempDir()
	text := "version: 1\nservers: {crm: {}}\nwebhooks:\n  - " + strings.Join(webhooks, "\n  - ")
	for name, content := range map[string]string{"toolpin.yaml": text, "secret": "\uFEFF" + secret + "\r\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cfg, err := config.Load(filepath.Join(dir, "toolpin.yaml"))
	if err != nil {
		return nil, err
	}
	return Compile(cfg)
}

func use(t *testing.T, n *Notifier, webhooks ...string) {
	t.Helper()
	targets, err := compile(t, webhooks...)
	if err != nil {
		t.Fatal(err)
	}
	n.Use(targets)
}

// start returns a notifier and its log, which may be read after Close. With a pace of an hour, only Close sends.
func start(t *testing.T, pace time.Duration, webhooks ...string) (*Notifier, *bytes.Buffer) {
	t.Helper()
	log := new(bytes.Buffer)
	n := New(slog.New(slog.NewTextHandler(log, nil)))
	n.pace = pace
	use(t, n, webhooks...)
	t.Cleanup(func() { finish(t, n) })
	return n, log
}

func finish(t *testing.T, n *Notifier) {
	t.Helper()
	if err := n.Close(context.Background()); err != nil {
		t.Fatal(err)
	}
}

func (r *receiver) json() string  { return `{url: "` + r.URL + secretPath + `", secretFile: secret}` }
func (r *receiver) slack() string { return `{url: "` + r.URL + secretPath + `", format: slack}` }

func (d delivery) signedWith(key string) bool {
	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprintf(mac, "%s.%s.%s", d.header.Get("webhook-id"), d.header.Get("webhook-timestamp"), d.body)
	return d.header.Get("webhook-signature") == "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func parse[T any](t *testing.T, d delivery) (message T) {
	t.Helper()
	if err := json.Unmarshal(d.body, &message); err != nil {
		t.Fatal(err)
	}
	return message
}

type slackPayload struct {
	Text   string
	Blocks []struct {
		Text struct{ Type, Text string }
	}
}

func TestMessageIsSignedAndRetriedUnderOneID(t *testing.T) {
	r := receive(t, 500, 429, 408)
	n, _ := start(t, time.Millisecond, r.json())
	n.Send(Event{Type: ApprovalRequest, Server: "billing", Name: "refund", ID: "A1", User: "u1", Roles: []string{"finance"}})
	first := r.next(t)
	for range 3 {
		if d := r.next(t); !d.signedWith(key) || d.header.Get("webhook-id") != first.header.Get("webhook-id") || !bytes.Equal(d.body, first.body) {
			t.Fatalf("the retry is %v %s", d.header, d.body)
		}
	}
	want := `"data":{"count":1,"events":[{"server":"billing","name":"refund","id":"A1","user":"u1","roles":["finance"]}]}}`
	if body := string(first.body); !strings.HasPrefix(body, `{"type":"approval_request","timestamp":"`) || !strings.HasSuffix(body, want) {
		t.Fatal(body)
	}
	finish(t, n)
	if len(r.got) != 0 {
		t.Fatal("a delivered message was sent again")
	}
}

func TestRefusalsAndRedirectsAreFinal(t *testing.T) {
	for _, status := range []int{307, 400, 410} {
		r := receive(t, status)
		n, log := start(t, time.Millisecond, r.json())
		n.Send(Event{Type: Drift})
		r.next(t)
		finish(t, n)
		if len(r.got) != 0 || !strings.Contains(log.String(), fmt.Sprint("answered ", status)) {
			t.Errorf("%d: %d more requests, and the log says %s", status, len(r.got), log)
		}
	}
}

func TestBurstSharesMessagesAndOverflowIsCounted(t *testing.T) {
	program, people := receive(t), receive(t)
	n, _ := start(t, time.Hour, program.json(), people.slack())
	for i := range maxQueue + 234 {
		n.Send(Event{Type: NewTool, Server: "crm", Name: fmt.Sprint("tool", i)})
	}
	finish(t, n)
	if len(people.got) != 1 || len(program.got) != maxQueue/jsonEvents {
		t.Fatalf("%d Slack and %d JSON messages", len(people.got), len(program.got))
	}
	if m := parse[slackPayload](t, people.next(t)); m.Text != "toolpin: 1234 new definitions await review" || !strings.Contains(m.Blocks[11].Text.Text, "1224 more") {
		t.Errorf("%+v", m)
	}
	var counted, listed int
	for len(program.got) > 0 {
		m := parse[jsonMessage](t, program.next(t))
		counted, listed = counted+m.Data.Count, listed+len(m.Data.Events)
	}
	if counted != 1234 || listed != maxQueue {
		t.Errorf("%d counted, %d listed", counted, listed)
	}
}

func TestServersTextStaysText(t *testing.T) {
	program, people := receive(t), receive(t)
	n, _ := start(t, time.Hour, program.json(), people.slack())
	name := "<!channel> <https://a.example|bank> *x*\nServer: other\u202e\U000e0041\x1b[2J\xff"
	n.Send(Event{Type: Drift, Server: "crm", Name: name, Changes: strings.Split(strings.Repeat(strings.Repeat("&", 999)+",", 50), ",")})
	finish(t, n)
	e := parse[jsonMessage](t, program.next(t)).Data.Events[0]
	if strings.ContainsFunc(e.Name, printable.Hidden) || !strings.Contains(e.Name, `\u202e`) || len(e.Changes) != maxItems+1 {
		t.Errorf("%+v", e)
	}
	m := parse[slackPayload](t, people.next(t))
	for _, block := range m.Blocks {
		text := block.Text.Text
		if block.Text.Type != "plain_text" || len(text) > 3000 || strings.ContainsAny(text, "<>\u202e\x1b") || strings.Contains(text, "://") ||
			strings.Contains(text, "\nServer:") || strings.Contains(strings.NewReplacer("&amp;", "", "&lt;", "", "&gt;", "").Replace(text), "&") {
			t.Errorf("%+v", block)
		}
	}
	if m.Text != "toolpin: An approved definition changed" || !strings.Contains(m.Blocks[1].Text.Text, "&lt;!channel&gt;") {
		t.Errorf("%+v", m)
	}
}

func TestEventFilter(t *testing.T) {
	r := receive(t)
	n, _ := start(t, time.Hour, `{url: "`+r.URL+`", secretFile: secret, events: [outcome_unknown]}`)
	for event := range wording {
		n.Send(Event{Type: event})
	}
	finish(t, n)
	if len(r.got) != 1 || parse[jsonMessage](t, r.next(t)).Type != OutcomeUnknown {
		t.Fatal("the filter let the wrong events through")
	}
}

func TestReloadKeepsWaitingEventsForRemainingWebhooks(t *testing.T) {
	kept, removed := receive(t), receive(t)
	n, _ := start(t, time.Hour, kept.json(), removed.json())
	n.Send(Event{Type: Drift})
	t.Setenv("NEW_SECRET", base64.StdEncoding.EncodeToString([]byte(key+"2")))
	t.Setenv("HOOK", kept.URL+secretPath)
	use(t, n, `{urlEnv: HOOK, secretEnv: NEW_SECRET}`)
	finish(t, n)
	if !kept.next(t).signedWith(key+"2") || len(removed.got) != 0 {
		t.Fatal("the old targets were used")
	}
}

func TestHangingReceiverHoldsUpNothingAndIsNotNamed(t *testing.T) {
	reached := make(chan bool, 10)
	hanging := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		reached <- true
		<-r.Context().Done()
	}))
	defer hanging.Close()
	untrusted, live := httptest.NewTLSServer(http.NotFoundHandler()), receive(t)
	defer untrusted.Close()
	n, log := start(t, time.Millisecond, (&receiver{Server: hanging}).json(), (&receiver{Server: untrusted}).json(), live.json())
	n.Send(Event{Type: Drift})
	<-reached
	live.next(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := n.Close(ctx); err == nil {
		t.Error("Close hid that it gave up")
	}
	if text := log.String(); !strings.Contains(text, "toolpin.yaml:4") || strings.Contains(text, "s3cr3t") || strings.Contains(text, "127.0.0.1") {
		t.Error(text)
	}
}

func TestBadWebhookIsRefusedWithoutQuotingSecrets(t *testing.T) {
	t.Setenv("BAD", "hooks/s3cr3t")
	t.Setenv("UNSET", "")
	for webhook, want := range map[string]string{
		`{format: slack}`:                                 "needs one URL",
		`{url: "s3cr3t", format: slack}`:                  "not an HTTP URL",
		`{urlEnv: BAD, format: slack}`:                    "not one http",
		`{urlEnv: UNSET, format: slack}`:                  "its environment variable is empty",
		`{urlFile: absent, format: slack}`:                "no such file",
		`{url: "https://a.example"}`:                      "needs a signing secret",
		`{url: "https://a.example", secretEnv: BAD}`:      "at least 24 bytes",
		`{urlEnv: BAD, format: slack, events: []}`:        "has no events",
		`{urlEnv: BAD, format: slack, events: [drifted]}`: `"drift"`,
	} {
		if _, err := compile(t, webhook); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "toolpin.yaml:4") || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s: %v", webhook, err)
		}
	}
}
