package exchange_test

import (
	"strconv"
	"strings"
	"testing"

	"toolpin/internal/header"
)

func TestOnlyTheLatestAnsweredCallsCanBeReplayed(t *testing.T) {
	const (
		kept   = 16384
		call   = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read","arguments":{}}}`
		answer = "id: 1\ndata: " + `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"found"}]}}` + "\n\n"
	)
	withProxy(t, func(p proxy) {
		session := func(n int) header.Field { return header.Field{Name: "mcp-session-id", Value: strconv.Itoa(n)} }
		for n := range kept + 1 {
			p.headers = header.List{session(n)}
			p.exchange(call, response{"200", eventsType, ""}, []byte(answer))
		}
		replay := func(n int) string {
			p.headers = header.List{session(n), {Name: "last-event-id", Value: "0"}}
			x := p.listen("")
			defer x.Close()
			return string(must(x.ResponseBody([]byte(answer), true)))
		}
		if got := replay(1); got != answer {
			t.Errorf("the oldest call within the limit is replayed as %s", got)
		}
		if got := replay(0); strings.Contains(got, "found") || !strings.Contains(got, "malformed_response") {
			t.Errorf("the call past the limit is replayed as %s", got)
		}
	})
}
