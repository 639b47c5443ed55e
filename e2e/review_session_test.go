package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/internal/operator"
)

// reviewPost calls an operation as the page does.
func reviewPost(p *rig.Toolpin, token, op string, headers ...string) rig.Reply {
	return rig.Client{T: p.T, URL: p.Admin}.With("Authorization", "Bearer "+token).With(headers...).Send(http.MethodPost, "/v1/"+op, "{}")
}

func TestReviewSessionIsNarrowAndEndsWithItsProcess(t *testing.T) {
	t.Parallel()
	p := rig.Serve(t, rig.Options{})
	newLink := func() string {
		address, token, _ := strings.Cut(p.Do("ui"), "/#signin=")
		equal(t, "the link's address", address, p.Admin)
		return token
	}
	link, unused := newLink(), newLink()
	equal(t, "the status of a link used as a token", reviewPost(p, link, "pins/list").Status, http.StatusForbidden)

	replies := make(chan rig.Reply)
	for range 8 {
		go func() { replies <- reviewPost(p, link, "session/open") }()
	}
	var sessions []operator.Pass
	for range 8 {
		if reply := <-replies; reply.Status != http.StatusUnauthorized {
			sessions = append(sessions, operator.Pass{})
			rig.Must(t, json.Unmarshal([]byte(reply.Body), &sessions[len(sessions)-1]))
		}
	}
	if len(sessions) != 1 {
		t.Fatalf("one link opened %d sessions", len(sessions))
	}
	session := sessions[0].Token
	equal(t, "the overview's status", reviewPost(p, session, "review/overview").Status, http.StatusOK)
	for _, op := range []string{"session/link", "session/open", "operators/add", "keys/create"} {
		equal(t, "the status of "+op, reviewPost(p, session, op).Status, http.StatusForbidden)
	}
	for _, header := range [][]string{{"Sec-Fetch-Site", "same-site"}, {"Origin", "http://127.0.0.1:1"}} {
		equal(t, "the status with "+header[0], reviewPost(p, session, "review/overview", header...).Status, http.StatusForbidden)
	}

	page := rig.Client{T: t, URL: p.Admin}.Send(http.MethodGet, "/", "")
	contains(t, page.Body, "page/main.js")
	contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'", "trusted-types 'none'")

	p.Stop()
	p.Start()
	equal(t, "the session's status after a restart", reviewPost(p, session, "review/overview").Status, http.StatusUnauthorized)
	equal(t, "the link's status after a restart", reviewPost(p, unused, "session/open").Status, http.StatusUnauthorized)
	lacks(t, p.Traces(), link, unused, session)
}
