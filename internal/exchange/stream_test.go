package exchange_test

import (
	"strings"
	"testing"

	"toolpin/internal/exchange"
	"toolpin/internal/guard"
	"toolpin/internal/header"
)

// listen opens a GET stream, which the server answers with events in this coding.
func (p proxy) listen(coding string) *exchange.Exchange {
	origin := guard.Origin{Server: "crm"}
	origin.Credentials.Headers = append(header.List{{Name: ":method", Value: "GET"}, {Name: ":path", Value: "/"}, {Name: "accept", Value: eventsType}}, p.headers...)
	x := p.tracker.Begin(p.t.Context(), &origin)
	x.RequestHeaders(true)
	x.ResponseHeaders(header.List{{Name: ":status", Value: "200"}, {Name: "content-type", Value: eventsType}, {Name: "content-encoding", Value: coding}}, false, false)
	return x
}

// JavaScript writes a lone surrogate where it cuts a text inside an emoji.
func TestUnreadableRequestFromTheServerIsDeclined(t *testing.T) {
	const (
		sent     = `data: {"method":"elicitation/create","params":{"\ud83d":"message"},"jsonrpc":"2.0","id":7}` + "\n\n"
		declined = `data: {"jsonrpc":"2.0","id":7,"method":"toolpin/denied","params":{}}` + "\n\n"
		reply    = "data: " + clean + "\n\n"
	)
	withProxy(t, func(p proxy) {
		x := p.listen("")
		defer x.Close()
		if got, err := x.ResponseBody([]byte(sent), false); string(got) != declined {
			t.Errorf("the GET stream gets %q (%v), so the server waits for ever", got, err)
		}
		if got := p.exchange(request, response{"200", eventsType, ""}, []byte(sent+reply)); got != declined+reply {
			t.Errorf("the POST's stream gets %q", got)
		}
	})
}

func TestRefusedNotificationFailsNoCallOnAStreamThatEndsEarly(t *testing.T) {
	withProxy(t, func(p proxy) {
		for _, params := range []string{`{"\ud83d":"data"}`, `{"URI":"a"}`} {
			sent := "id: 1\ndata:\n\n" + `data: {"jsonrpc":"2.0","method":"notifications/message","params":` + params + "}\n\n"
			if got := p.exchange(request, response{"200", eventsType, ""}, []byte(sent)); strings.Contains(got, "{") {
				t.Errorf("after %s, the client gets %q and does not resume", params, got)
			}
		}
	})
}
