//go:build full

package page_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"toolpin/e2e/rig"
)

func TestActivityIsSearchedAcrossReplicas(t *testing.T) {
	t.Parallel()
	atBothWidths(t, "deny: [{tools: [erase]}]", tools("Does it.", "lookup", "erase"), searchActivity)
}

func searchActivity(s scene) {
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	s.server.Denies(s.two.With("x-user", "mal").With("traceparent", "00-"+trace+"-00f067aa0ba902b7-01"), "erase", "{}", "not_allowed")
	for i := range 70 {
		s.server.Allows([]*rig.Toolpin{s.one, s.one, s.two}[i%3].With("x-user", fmt.Sprint("user", i)), "lookup", "{}")
	}
	s.visit("view=activity&tool=lookup")
	s.shows(".total", "50 records so far, from 2 replicas")
	s.click(".end button")
	s.shows(".total", "70 records, from 2 replicas")
	s.is(`[...document.querySelectorAll(".record td:nth-child(5)")].every((cell, i) => cell.textContent === "user" + (69 - i))`, "true")
	s.click(".record:nth-child(2) button")
	s.shows(".story", "completed")

	s.click(".reset")
	s.shows(".total", "50 records so far")
	s.shows("figcaption", "70allowed")
	s.click("figcaption a:nth-child(2)")
	s.shows("tbody", "not_allowed")
	s.fill("[name=caller]", "mal")
	s.press(kb.Enter)
	s.shows(".total", "1 record, from 2")
	s.click(".record td:last-child")
	s.shows(".story", "toolpin.yaml:", "not run")
	s.look("activity-found")

	id := s.text(".story a code")[:26]
	for address, want := range map[string]string{
		"id=" + id: "1 record,", "reason=not_allowed&tool=erase": "1 record,", "caller=crm": "0 records", "until=2020-01-01T00:00:00Z": "0 records", "decision=allow&caller=user2": "1 record,",
	} {
		s.visit("view=activity&" + address)
		s.shows(".total", want)
	}
	s.visit("view=activity&caller=mal")
	s.click("a.bar")
	s.until(`location.hash.includes("until=") && document.querySelector("[data-part=from]").value`)
	s.shows(".total", "1 record,")

	// A replica that has died holds its lease for a while.
	s.open(s.one.TryAs(s.token("ada", "auditor"), "ui").Stdout)
	s.until(signedInControls)
	s.two.Kill()
	s.click("[data-view=activity]")
	s.shows(".total", "from 1 replica")
}
