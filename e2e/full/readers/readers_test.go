//go:build full && linux

// Package readers_test checks that clients who stop reading cannot grow the rendered Envoy without bound.
package readers_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"toolpin/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// envoyPeak returns the most memory that toolpin's Envoy has had, in MiB.
func envoyPeak(t *testing.T, p *rig.Toolpin) int {
	files, err := filepath.Glob("/proc/[0-9]*/status")
	rig.Must(t, err)
	child := regexp.MustCompile(fmt.Sprintf(`(?s)PPid:\s+%d\n.*VmHWM:\s+(\d+)`, p.Pid()))
	for _, file := range files {
		status, _ := os.ReadFile(file) // The process may be gone.
		if match := child.FindSubmatch(status); match != nil {
			peak, err := strconv.Atoi(string(match[1]))
			rig.Must(t, err)
			return peak >> 10
		}
	}
	t.Fatal("toolpin has no child")
	return 0
}

func TestClientsThatStopReadingCostOnlyThemselves(t *testing.T) {
	const clients, size, budget = 40, 30 << 20, 900
	text := strings.Repeat("x", size)
	large := rig.TextResult(text)
	answers := map[string]rig.Handler{
		"json":  func(w http.ResponseWriter, r *rig.Seen) { rig.WriteJSON(w, r.Result(large)) },
		"event": func(w http.ResponseWriter, r *rig.Seen) { rig.WriteEvent(w, r.Result(large)) },
		"open stream": func(w http.ResponseWriter, r *rig.Seen) {
			rig.WriteEvent(w, r.Result(large))
			<-r.HTTP.Context().Done()
		},
	}
	for _, c := range []struct{ protocol, answer string }{{"http1", "json"}, {"http1", "event"}, {"http1", "open stream"}, {"http2", "json"}} {
		t.Run(c.protocol+" "+c.answer, func(t *testing.T) {
			server := rig.NewServer(t, rig.Tools("large", "small", "whole")...)
			server.Handle("whole", answers["json"])
			sent := make(chan struct{}, clients)
			server.Handle("large", func(w http.ResponseWriter, r *rig.Seen) {
				// Clients come about as fast as toolpin can check their results.
				time.AfterFunc(200*time.Millisecond, func() { sent <- struct{}{} })
				answers[c.answer](w, r)
			})
			p := rig.Run(t, server.URL, rig.Options{})
			p.List()
			bystander := p.With("x-api-key", "bystander")
			for range clients {
				transport := &http.Transport{Protocols: new(http.Protocols)}
				transport.Protocols.SetHTTP1(c.protocol == "http1")
				transport.Protocols.SetUnencryptedHTTP2(c.protocol == "http2")
				response, err := (&http.Client{Transport: transport}).Post(p.URL, "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"large"}}`))
				rig.Must(t, err)
				t.Cleanup(func() { _ = response.Body.Close() })
				_, _ = io.ReadFull(response.Body, make([]byte, 1)) // The result has left toolpin, or was refused.
				<-sent
				server.Allows(bystander, "small", "{}")
			}
			if reply, _ := server.Allows(bystander, "whole", "{}"); reply.Text() != text {
				t.Errorf("a client that reads gets %.300s", reply)
			}
			peak := envoyPeak(t, p)
			t.Logf("Envoy's peak is %d MiB", peak)
			if peak > budget {
				t.Errorf("Envoy grew past %d MiB", budget)
			}
		})
	}
}
