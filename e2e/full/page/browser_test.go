//go:build full

// Package page_test drives the review page in headless Chromium, against the real binary behind real Envoy.
package page_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"toolpin/e2e/rig"
	"toolpin/e2e/rig/browser"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A tab is a browser with an empty profile. The test fails on an exception that the page does not catch.
type tab struct {
	t       testing.TB
	ctx     context.Context
	console *rig.Output
}

func newTab(t testing.TB) tab {
	t.Helper()
	ctx := browser.Start(t)
	b, messages := tab{t, ctx, new(rig.Output)}, chromedp.Console(ctx)
	go func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			fmt.Fprintf(b.console, "%s/%s: %s\n", m.Type, m.Source, m.Text)
		}
	}()
	t.Cleanup(func() {
		if log := b.console.String(); t.Failed() || strings.Contains(log, string(chromedp.ConsoleException)+"/") {
			t.Errorf("the console has:\n%s\nthe page shows:\n%.3000s", log, b.text("body"))
		}
	})
	b.resize(wide)
	return b
}

// The widths of a laptop and a phone.
const wide, narrow = 1360, 390

func (b tab) resize(width int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, 850))
}

func (b tab) toFront() {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, page.BringToFront, cdp.Empty{})
	rig.Must(b.t, err)
}

func (b tab) forgetCookies() {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, network.ClearBrowserCookies, cdp.Empty{})
	rig.Must(b.t, err)
}

const signedInControls = `document.querySelector("#sign-out")?.checkVisibility()`

// api returns the page's own call of an operation.
func api(op, input string) string {
	return fmt.Sprintf(`import("./page/api.js").then(api => api.call(%q, %s))`, op, input)
}

// signedIn opens the local operator's link.
func signedIn(t testing.TB, p *rig.Toolpin) tab {
	t.Helper()
	return newTab(t).signIn(p.Do("ui"))
}

func (b tab) signIn(link string) tab {
	b.t.Helper()
	b.open(link)
	b.until(signedInControls)
	return b
}

func (b tab) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(strings.TrimSpace(url)))
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	browser.Do(b.ctx, b.t, steps...)
}

func (b tab) eval(expression string) string {
	b.t.Helper()
	return browser.Eval(b.ctx, b.t, expression)
}

func (b tab) until(condition string) {
	b.t.Helper()
	rig.Eventually(b.t, condition, func() bool {
		// A page that is loading has nowhere to evaluate.
		done, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		return done
	})
}

func (b tab) is(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func textOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent).join("|")`, selector)
}

func (b tab) text(selector string) string { return b.eval(textOf(selector)) }

// shows waits until the elements have each of these texts.
func (b tab) shows(selector string, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		b.until(fmt.Sprintf("%s.includes(%q)", textOf(selector), part))
	}
}

// centreOf waits until an element can take a click, and scrolls to it.
func (b tab) centreOf(selector string) (spot [2]float64) {
	b.t.Helper()
	rig.Eventually(b.t, selector+" takes a click", func() bool {
		found, _ := chromedp.Run(b.ctx, chromedp.Evaluate[[]float64](fmt.Sprintf(`(e => {
			e.scrollIntoView({block: "nearest"});
			const box = e.getClientRects()[0], spot = [box.x + box.width / 2, box.y + box.height / 2];
			return !e.matches(":disabled") && e.contains(document.elementFromPoint(...spot)) ? spot : [];
		})(document.querySelector(%q))`, selector)))
		return copy(spot[:], found) == len(spot)
	})
	return spot
}

func (b tab) clickAt(spot [2]float64) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(spot[0], spot[1]))
}

func (b tab) click(selector string) {
	b.t.Helper()
	b.clickAt(b.centreOf(selector))
}

func (b tab) fill(selector, text string) {
	b.t.Helper()
	b.click(selector)
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	rig.Must(b.t, err)
}

// press sends each key's text with its keydown, as a keyboard does. chromedp.KeyEvent types it even after preventDefault.
func (b tab) press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		events[0].Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{events[0], events[len(events)-1]} {
			_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, *event)
			rig.Must(b.t, err)
		}
	}
}

func (b tab) choose(label, value string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`Object.assign(document.querySelector('select[aria-label=%q]'), {value: %q}).dispatchEvent(new Event("change"))`, label, value))
}

const (
	approve = ".decide [data-key=a]"
	reject  = ".decide [data-key=r]"
)

// changed returns a toolpin that has listed a server before and after a change.
func changed(t testing.TB, config string, before, after []string) (*rig.Toolpin, *rig.Server) {
	t.Helper()
	server := rig.NewServer(t, before...)
	p := rig.Run(t, server.URL, rig.Options{Config: config})
	p.List()
	server.SetTools(after...)
	p.List()
	return p, server
}

// tools returns a definition with this description for each name.
func tools(description string, names ...string) (all []string) {
	for _, name := range names {
		all = append(all, rig.Tool(name, description))
	}
	return all
}

func stateIs(t *testing.T, p *rig.Toolpin, name, want string) {
	t.Helper()
	if got := p.Pin(name).State; string(got) != want {
		t.Errorf("%s is %s, want %s", name, got, want)
	}
}
