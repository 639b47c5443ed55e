package exchange_test

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolpin/config"
	"toolpin/internal/guard"
	"toolpin/internal/header"
)

// withServer is withProxy for a server with these keys in its config.
func withServer(t *testing.T, keys string, use func(proxy)) {
	withConfig(t, func(cfg *config.Config) {
		*cfg = *must(config.Parse("test", []byte("{version: 1, servers: {crm: {"+keys+"}}}")))
	}, use)
}

// hear returns what the client of a GET stream gets of an event with this data.
func (p proxy) hear(data string) string {
	x := p.listen("")
	defer x.Close()
	return string(must(x.ResponseBody([]byte("data: "+data+"\n\n"), false)))
}

func logLine(data string) string {
	return `{"jsonrpc":"2.0","method":"notifications/message","params":{"data":` + data + `}}`
}

func TestOpenedValueIsSealedOnItsSessionsStreamWhileItsTaskRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		withServer(t, "pii: {fields: [{class: account, names: [account]}]}, tools: {read: {dataClasses: [account]}}", func(p proxy) {
			p.headers = header.List{{Name: "mcp-session-id", Value: "s"}}
			tokenIn := func(data string) string { return regexp.MustCompile(`enc_\w+`).FindString(p.hear(logLine(data))) }
			token := tokenIn(`{"account":"north-star"}`)
			p.exchange(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read","arguments":{"body":"`+token+`"},"task":{}}}`,
				response{"200", jsonType, ""}, []byte(`{"jsonrpc":"2.0","id":1,"result":{"task":{"taskId":"t","status":"working"}}}`))
			for minute := 5; minute <= 75; minute += 10 {
				time.Sleep(5 * time.Minute)
				if got := tokenIn(`"still at north-star"`); (got == token) != (minute < 70) {
					t.Errorf("after %d minutes, the log line has the token %q", minute, got)
				}
				time.Sleep(5 * time.Minute)
			}
		})
	})
}

func TestUnreadableCallRecordsLetNothingThrough(t *testing.T) {
	withServer(t, "pii: {classes: [ssn]}", func(p proxy) {
		p.headers = header.List{{Name: "mcp-session-id", Value: "s"}}
		passes := func() [4]bool {
			origin := guard.Origin{Server: "crm"}
			origin.Credentials.Headers = append(header.List{{Name: ":method", Value: "POST"}}, p.headers...)
			x := p.tracker.Begin(t.Context(), &origin)
			defer x.Close()
			x.RequestHeaders(false)
			heard := func(data string) bool { return strings.Contains(p.hear(data), "an echo") }
			return [...]bool{
				x.RequestBody([]byte(`{"jsonrpc":"2.0","id":1,"method":"tasks/cancel","params":{"taskId":"t"}}`)).Reply == nil,
				heard(logLine(`"an echo"`)), heard("an echo"), heard(`{"data":"an echo"}`),
			}
		}
		if got := passes(); got != [...]bool{true, true, true, true} {
			t.Errorf("with the store, these pass: %v", got)
		}
		must(0, p.store.Close())
		if got := passes(); got != [4]bool{} {
			t.Errorf("without the store, these pass: %v", got)
		}
	})
}
