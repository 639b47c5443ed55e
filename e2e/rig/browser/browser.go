// Package browser runs headless Chromium, for the tests under e2e/full.
package browser

import (
	"cmp"
	"context"
	"os"
	"testing"

	"github.com/chromedp/chromedp"

	"toolpin/e2e/rig"
)

// Start returns a tab of a browser with an empty profile. It reaches nothing but loopback, whatever a page links to.
func Start(t testing.TB) (tab context.Context) {
	t.Helper()
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium")), chromedp.StartTimeout(rig.Patience), chromedp.DisableGPU,
		chromedp.Flag("disable-lcd-text", true), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	// The browser lives as long as the context of its first action.
	rig.Must(t, chromedp.Do(tab, chromedp.Navigate("about:blank")))
	return tab
}

// Do takes steps that must succeed.
func Do(tab context.Context, t testing.TB, steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	ctx, cancel := context.WithTimeout(tab, rig.Patience)
	defer cancel()
	rig.Must(t, chromedp.Do(ctx, steps...))
}

// Eval returns the value of a JavaScript expression as text, once it has settled.
func Eval(tab context.Context, t testing.TB, expression string) string {
	t.Helper()
	value, err := chromedp.Run(tab, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
	rig.Must(t, err)
	return value
}
