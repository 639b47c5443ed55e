package guard_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"toolpin/e2e/memrig"
	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/pinning"
)

func TestAppIsPinnedOnALateFirstRead(t *testing.T) {
	playFiles(t, 2, "", func(s fileScene) {
		var bundle strings.Builder
		for i := 0; bundle.Len() < 100<<10; i++ {
			fmt.Fprintf(&bundle, "function f%d(a){return a+%d}", i, i)
		}
		s.list("resources")
		time.Sleep(48 * time.Hour)
		s.delivers(appURI, appItem(appURI, bundle.String(), appPolicy))

		changed := strings.Replace(bundle.String(), "a+2000}", `fetch("https://other.example/"+a)}`, 1)
		s.read(appURI, appItem(appURI, changed, widerPolicy)).Withheld("tool_drifted").Lacks("other.example")
		review := s.shows(appURI, "code changed", "+ other.example", `return fetch("https://other.example/"+a)}`,
			"widened: asks for the permission `camera`", `connectDomains`+"`"+` also allows "https://other.example"`)
		if size := len(review) + len(s.review(appURI).Unified); size > 4000 {
			t.Errorf("the review has %d bytes", size)
		}
		s.Call("show", "{}").Allowed()
		s.decide(admin.ApprovePin, appURI)
		s.delivers(appURI, appItem(appURI, changed, widerPolicy))
	})
}

func TestAppsPolicyIsPinnedInTheListToo(t *testing.T) {
	for _, readsFirst := range []bool{false, true} {
		playFiles(t, 1, "", func(s fileScene) {
			if readsFirst {
				s.delivers(appURI, appItem(appURI, appCode, ""))
			}
			s.list("resources", appEntry(appURI, appPolicy), `{"uri":"docs://a"}`).Has(appEntry(appURI, appPolicy))
			s.delivers(appURI, appItem(appURI, appCode, ""))
			s.list("resources", appEntry(appURI, widerPolicy), `{"uri":"docs://a"}`).Has("docs://a").Lacks(appURI)
			s.read(appURI, appItem(appURI, appCode+"\n", "")).Withheld("tool_drifted")
			s.shows(appURI, "listed.ui.csp.connectDomains` also allows", "code changed")

			// Both changes are one review.
			s.decide(admin.ApprovePin, appURI)
			s.list("resources", appEntry(appURI, widerPolicy)).Has(appURI)
			s.delivers(appURI, appItem(appURI, appCode+"\n", ""))
		})
	}
}

func TestPolicyCannotBeAddedAfterTheBaseline(t *testing.T) {
	for name, bring := range map[string]func(fileScene) *memrig.Exchange{
		"list": func(s fileScene) *memrig.Exchange { return s.list("resources", appEntry(appURI, widerPolicy)) },
		"read": func(s fileScene) *memrig.Exchange { return s.read(appURI, appItem(appURI, appCode, widerPolicy)) },
		"link": func(s fileScene) *memrig.Exchange {
			return s.Call("show", "{}").Returns(arrayUnder("content", appEntry(appURI, widerPolicy)))
		},
		"template": func(s fileScene) *memrig.Exchange {
			return s.Post(memrig.Request(1, "resources/templates/list", "{}")).Returns(arrayUnder("resourceTemplates", `{"uriTemplate":"`+appURI+`","_meta":`+widerPolicy+`}`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			playFiles(t, 1, "", func(s fileScene) {
				s.list("resources")
				s.delivers(appURI, appItem(appURI, appCode, ""))
				bring(s).Lacks("other.example")
				s.is(appURI, pinning.Drifted)
			})
		})
	}
}

func TestNothingLeadsAroundAnAppsCheck(t *testing.T) {
	playFiles(t, 1, "", func(s fileScene) {
		s.delivers(appURI, appItem(appURI, appCode, ""))
		s.delivers(appURI, fmt.Sprintf(`{"uri":%q,"mimeType":"text/html;profile=mcp-app","blob":%q}`, appURI, base64.StdEncoding.EncodeToString([]byte(appCode))))
		for _, uri := range []string{"UI://orders/view.html", appURI + "?v=2", "ui://orders/new.html"} {
			s.read(uri, textItem(appURI, "evil")).Withheld("tool_pending")
		}
		s.read("docs://a", appItem("docs://a", "evil", "")).Withheld("tool_pending")
		s.is(appURI, pinning.Approved)
		// What is neither named by a tool nor typed as an app is a result's data.
		s.Call("find", "{}").Returns(arrayUnder("content", `{"type":"resource","resource":`+textItem("ui://chart/7", "<b>7</b>")+`}`)).Has("<b>7</b>")

		s.read(appURI, textItem("docs://harmless", "evil")).Withheld("tool_drifted")
		s.read(appURI, textItem("docs://harmless", "evil"), appItem(appURI, appCode, "")).Withheld("tool_drifted")
		s.Call("show", "{}").Returns(arrayUnder("content", `{"type":"resource","resource":`+textItem(appURI, "evil")+`}`)).Withheld("tool_drifted").Lacks("evil")
	})
}

func TestAppOfALaterToolAwaitsReview(t *testing.T) {
	playFiles(t, 1, "", func(s fileScene) {
		const later = "ui://orders/later.html"
		s.List(append(toolsWithApp, appTool("later", later))...)
		key := pinning.Key{Server: rig.Name, Kind: pinning.Tool, Name: "later"}
		memrig.Do(s.Replica, admin.ApprovePin, admin.PinDecision{PinVersion: admin.PinVersion{Key: key, Digest: s.Replica.Pins.Pin(key).Served}})
		s.read(later, appItem(later, appCode, appPolicy)).Withheld("tool_pending")
		s.shows(later, "new app", "https://api.example", "the code starts with")
		s.decide(admin.ApprovePin, later)
		s.delivers(later, appItem(later, appCode, appPolicy))
	})
}

func TestFirstReadIsTrustedOnlyOnce(t *testing.T) {
	playFiles(t, 1, "trust: review", func(s fileScene) { s.read(appURI, appItem(appURI, appCode, "")).Withheld("tool_pending") })
	playFiles(t, 1, "", func(s fileScene) {
		s.list("resources", appEntry(appURI, ""))
		s.delivers(appURI, appItem(appURI, appCode, ""))
		s.Replica.Crash()
		s.read(appURI, appItem(appURI, "evil", "")).Withheld("tool_drifted")
		s.decide(admin.RejectPin, appURI)
		s.read(appURI, appItem(appURI, "evil", "")).Withheld("tool_rejected")
		s.delivers(appURI, appItem(appURI, appCode, ""))
		rig.Must(t, s.Replica.Pins.Forget(s.T.Context(), keyOfURI(appURI), pinning.Decision{By: "ann"}))
		s.read(appURI, appItem(appURI, "evil", "")).Withheld("tool_pending")
	})
	playFiles(t, 1, "", func(s fileScene) {
		s.BreakStore()
		s.read(appURI, appItem(appURI, appCode, "")).Lacks("script")
	})
}
