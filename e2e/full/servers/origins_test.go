//go:build full

package servers_test

import (
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"toolpin/e2e/rig/browser"
	"toolpin/e2e/rig/drive"
)

//go:embed testdata/page.html
var clientPage string

// newOrigin serves the page on a port of its own.
func newOrigin(t *testing.T) string {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, clientPage) }))
	t.Cleanup(site.Close)
	return site.URL
}

func TestPageReadsADenialOnlyFromAnOriginThatTheServerAllows(t *testing.T) {
	t.Parallel()
	allowed, stranger := newOrigin(t), newOrigin(t)
	p := onDefaults(t, openPort(t).serve(t, fastMCP(t, "shared_with", allowed)))
	tab, witness := browser.Start(t), drive.Go(t)
	witness.Play(t, p.URL, directory)
	const good, bad = `{limit: 7}`, `{limit: "seven"}`
	run := func(function, base, arguments string) string {
		return browser.Eval(tab, t, fmt.Sprintf("%s(%q, %s).catch(error => error.name)", function, base+"/mcp", arguments))
	}

	browser.Do(tab, t, chromedp.Navigate(allowed))
	if direct, through := run("search", p.direct, good), run("search", p.URL, good); direct != through || !strings.Contains(direct, "limit=7") {
		t.Errorf("directly the page reads %s, and through toolpin %s", direct, through)
	}
	unseen(t, witness, func() {
		if got := run("search", p.URL, bad); !strings.HasPrefix(got, "invalid_arguments: Denied by toolpin (invalid_arguments)") {
			t.Errorf("of a denial, the page reads %s", got)
		}
	})

	browser.Do(tab, t, chromedp.Navigate(stranger))
	unseen(t, witness, func() {
		for _, base := range []string{p.direct, p.URL} {
			for _, function := range []string{"search", "searchWithoutPreflight"} {
				for _, arguments := range []string{good, bad} {
					if got := run(function, base, arguments); got != "TypeError" {
						t.Errorf("%s(%s) at %s lets a stranger read %s", function, arguments, base, got)
					}
				}
			}
		}
	})
}
