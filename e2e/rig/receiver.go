package rig

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// WebhookSecret is a signing secret.
const WebhookSecret = "whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

// A Receiver takes webhooks, or answers 503 while it is down.
type Receiver struct {
	// URL has a secret in its path.
	URL string

	t     testing.TB
	mu    sync.Mutex
	down  bool
	tries []Webhook
}

// A Webhook is one try to deliver a message.
type Webhook struct {
	ID, Body string
	Taken    bool
}

// NewReceiver returns a receiver that is up.
func NewReceiver(t testing.TB) *Receiver {
	r := &Receiver{t: t}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.URL = server.URL + "/hooks/s3cr3t"
	return r
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tries = append(r.tries, Webhook{request.Header.Get("webhook-id"), string(body), !r.down})
	if r.down {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

// SetDown takes the receiver down, or brings it back.
func (r *Receiver) SetDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = down
}

// Tries returns the tries so far whose bodies hold this text.
func (r *Receiver) Tries(text string) []Webhook {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.tries), func(w Webhook) bool { return !strings.Contains(w.Body, text) })
}

// Refused waits for a try that holds this text.
func (r *Receiver) Refused(text string) {
	r.t.Helper()
	Eventually(r.t, "a webhook with "+text+" is tried", func() bool { return len(r.Tries(text)) > 0 })
}

// Took waits until a message that holds this text is delivered. It requires that every try with the text was that message, under one id.
func (r *Receiver) Took(text string) Webhook {
	r.t.Helper()
	Eventually(r.t, "a webhook says "+text, func() bool {
		return slices.ContainsFunc(r.Tries(text), func(w Webhook) bool { return w.Taken })
	})
	tries := r.Tries(text)
	for _, try := range tries {
		if try.ID != tries[0].ID || try.Body != tries[0].Body {
			r.t.Fatalf("%s came as %.500v and as %.500v", text, tries[0], try)
		}
	}
	return tries[0]
}
