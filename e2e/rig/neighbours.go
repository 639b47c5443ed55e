package rig

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"toolpin/internal/audit"
)

// Neighbours is a gateway with a server that causes trouble, and a quiet one. They share an upstream.
type Neighbours struct {
	*Gateway
	Noisy, Quiet Client
}

// ManyTools are the noisy server's.
var ManyTools = func() []string {
	names := []string{"pay"}
	for i := range 120 {
		names = append(names, fmt.Sprintf("%0500d", i))
	}
	return names
}()

// NewNeighbours takes the config's top-level lines, and those of each server.
func NewNeighbours(t *testing.T, top, noisy, quiet string) Neighbours {
	scenes := []Scene{{Name: "quiet", Config: quiet, Tools: Tools("read", "pay", "send")}, {Name: "noisy", Config: noisy, Tools: Tools(ManyTools...)}}
	n := Neighbours{Gateway: NewGateway(t, top, scenes...)}
	n.Enter(t, scenes[0])
	n.Quiet = n.Client
	n.Enter(t, scenes[1])
	n.Noisy = n.Client
	return n
}

// Undisturbed requires that each call of a bystander on the quiet server works, from before the trouble until after it.
func (n Neighbours) Undisturbed(trouble func()) {
	stop, failure := make(chan struct{}), make(chan *Reply, 1)
	go func() {
		defer close(failure)
		for last := false; ; {
			if reply := n.Quiet.Call("read", "{}"); reply.Text() != "ok" {
				failure <- &reply
				return
			}
			if last {
				return
			}
			select {
			case <-stop:
				last = true
			default:
			}
		}
	}()
	defer func() {
		close(stop)
		if reply := <-failure; reply != nil {
			n.T.Errorf("the bystander got %s", reply)
		}
	}()
	trouble()
}

// Summary returns what `audit summary` says of a server.
func (n Neighbours) Summary(server string) audit.Summary {
	return JSON[audit.Summary](n.Toolpin, "audit", "summary", "--server", server)
}

// Churn has the noisy server list its tools as approved or with descriptions that are new each time. The quiet one lists a changed "send".
func (n Neighbours) Churn() (list func(changed bool)) {
	var lists atomic.Int64
	n.Upstream.Handle("tools/list", func(w http.ResponseWriter, r *Seen) {
		tools := Tools(ManyTools...)
		if r.HTTP.URL.Path == "/quiet" {
			tools = []string{Tool("send", "Sends to anyone.")}
		} else if r.HTTP.Header.Get("x-changed") == "true" {
			description := fmt.Sprint("List ", lists.Add(1))
			for i, name := range ManyTools {
				tools[i] = Tool(name, description)
			}
		}
		WriteJSON(w, r.Result(`{"tools":[`+strings.Join(tools, ",")+`]}`))
	})
	return func(changed bool) { n.Noisy.With("x-changed", fmt.Sprint(changed)).List() }
}
