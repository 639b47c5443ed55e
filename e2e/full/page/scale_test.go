//go:build full

package page_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/pinning"
)

const fleetSize = 5000

// fleet returns definitions of about 1 kB.
func fleet(verb string) (all []string) {
	for i := range fleetSize {
		all = append(all, fmt.Sprintf(`{"name":"record_%04d_lookup","description":"%s record %d. %s","inputSchema":{"type":"object","required":["id"],"properties":{
			"id":{"type":"string","pattern":"^[a-z]{%d}$"},"limit":{"type":"integer","maximum":100},"fields":{"type":"array","items":{"enum":["a","b"]}}}}}`,
			i, verb, i, strings.Repeat("The result has the owner and the time of the last change. ", 12), 1+i%50))
	}
	return all
}

func TestFiveThousandToolsAreFilteredAndApproved(t *testing.T) {
	p, server := changed(t, "", fleet("Finds"), fleet("Fetches"))
	b := signedIn(t, p)
	few := func() { t.Helper(); b.is(`document.querySelectorAll("*").length < 3000`, "true") }
	b.shows("#waiting", "5,000")
	few()
	b.press("/4999")
	b.is(textOf(".entry .name"), "record_4999_lookup")

	b.click("[data-view=tools]")
	b.shows(".total", "5,000 definitions")
	few()
	b.eval(`document.querySelector("tbody tr:last-child").scrollIntoView()`)
	b.shows("tbody", "record_0199_lookup")
	b.press("/record_432")
	b.shows(".total", "10 of 5,000")
	b.click("tbody tr:nth-child(7) td:nth-child(3)")
	b.shows(".pane h1", "record_4326_lookup")
	b.is(`document.activeElement.className`, "pane")
	b.press("a" + kb.Enter)
	b.shows(".receipt", "record_4326_lookup is approved")
	b.press(kb.Escape)
	b.is(`document.activeElement.textContent + " " + document.querySelectorAll("tbody [tabindex='0']").length`, "record_4326_lookup 1")
	b.choose("State", "rejected")
	b.shows(".total", "0 of 5,000")

	b.choose("Server", rig.Name)
	b.click(".total a")
	b.shows(approve, "Approve all 4,999")
	few()
	b.click(approve)
	b.shows(".receipt", "Approved 4,999 definitions")
	server.Allows(p.Client, "record_4999_lookup", `{"id":"`+strings.Repeat("a", 50)+`"}`)
}

// BenchmarkAPI times the calls behind the page with every tool drifted. first-ms is the call that fills the caches.
func BenchmarkAPI(b *testing.B) {
	p, _ := changed(b, "", fleet("Finds"), fleet("Fetches"))
	client, err := admin.Discover(p.State)
	rig.Must(b, err)
	var overview admin.Overview
	measure(b, "overview", client, admin.ShowOverview, admin.Seen{}, &overview)
	measure(b, "poll", client, admin.ShowOverview, admin.Seen{Revision: overview.Revision}, new(admin.Overview))
	measure(b, "diff", client, admin.DiffPin, admin.PinVersion{Key: pinning.Key{Server: rig.Name, Kind: pinning.Tool, Name: "record_0001_lookup"}}, new(admin.Review))
	measure(b, "set", client, admin.ReviewServer, admin.PinFilter{Server: rig.Name}, new(admin.ServerReview))
	measure(b, "list", client, admin.ListPins, admin.PinFilter{}, new([]admin.Pin))
}

func measure[In, Out any](b *testing.B, name string, client *admin.Client, op admin.Op[In, Out], in In, out *Out) {
	b.Run(name, func(b *testing.B) {
		call := func() {
			var err error
			*out, err = op.Call(b.Context(), client, in)
			rig.Must(b, err)
		}
		start := time.Now()
		call()
		first := time.Since(start)
		for b.Loop() {
			call()
		}
		b.ReportMetric(first.Seconds()*1000, "first-ms")
	})
}
