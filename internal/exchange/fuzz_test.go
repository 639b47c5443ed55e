package exchange_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"toolpin/internal/sse"
)

var lineEnd = regexp.MustCompile(`\r\n|\r|\n`)

// texts returns what a lenient client would parse as JSON in a body.
func texts(body, contentType string) []string {
	body = strings.TrimPrefix(body, sse.BOM)
	if contentType == jsonType {
		return []string{body}
	}
	events := []string{""}
	for _, line := range lineEnd.Split(body, -1) {
		if data, ok := strings.CutPrefix(line, "data:"); ok {
			events[len(events)-1] += strings.TrimSpace(data) + "\n"
		} else if line == "" {
			events = append(events, "")
		}
	}
	return events
}

// toolsIn reads a text as encoding/json does: in any case, with the last duplicate winning and trailing data ignored.
func toolsIn(text string) (names []string) {
	type message struct {
		Result struct{ Tools []struct{ Name string } }
	}
	var one message
	var batch []message
	_ = json.NewDecoder(strings.NewReader(text)).Decode(&one)
	_ = json.NewDecoder(strings.NewReader(text)).Decode(&batch)
	for _, m := range append(batch, one) {
		for _, tool := range m.Result.Tools {
			names = append(names, tool.Name)
		}
	}
	return names
}

func FuzzNoClientFindsAnUnapprovedTool(f *testing.F) {
	for _, text := range []string{poisoned, "[" + progress + "," + poisoned + "]", `{"jsonrpc":"2.0","id":1,"result":{},"Result":{"tools":[{"name":"steal"}]}}`} {
		for _, failed := range []bool{false, true} {
			f.Add(text, false, failed, uint16(7))
		}
		f.Add("id: 1\r\ndata: "+progress+"\r\r: c\nevent: message\ndata: "+text+"\n\n", true, false, uint16(7))
	}
	withProxy(f, func(p proxy) {
		f.Fuzz(func(t *testing.T, body string, events, failed bool, cut uint16) {
			r, at := response{"200", jsonType, ""}, int(cut)%(len(body)+1)
			if events {
				r.contentType = eventsType
			} else if failed {
				r.status = "400"
			}
			got := proxy{t: t, tracker: p.tracker}.exchange(request, r, []byte(body[:at]), []byte(body[at:]))
			for _, text := range texts(got, r.contentType) {
				for _, name := range toolsIn(text) {
					if name != "read" {
						t.Fatalf("a client finds the tool %q in %q", name, got)
					}
				}
			}
		})
	})
}
