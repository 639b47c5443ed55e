//go:build full

package fleet_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"toolpin/e2e/rig"
)

// A load is a few paced callers, and a tally of what they and the upstream saw.
type load struct {
	*fleet
	client rig.Client
	token  string
	// admin is the admin address of a replica that runs.
	admin atomic.Value
	stop  func()

	mu sync.Mutex
	// runs counts, by tool and arguments, the calls that reached the upstream.
	runs map[string]int
	// endings counts calls by tool and how they ended.
	endings map[string]int
	// granted holds the calls that an operator set out to approve.
	granted map[string]bool
	// forwarded is when the last call of a tool that reached the upstream was sent.
	forwarded map[string]time.Time
}

func answer(result string) rig.Handler {
	return func(w http.ResponseWriter, r *rig.Seen) { rig.WriteJSON(w, r.Result(result)) }
}

func (l *load) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

func (l *load) upstream(w http.ResponseWriter, r *rig.Seen) {
	sent, _ := time.Parse(time.RFC3339Nano, r.HTTP.Header.Get("x-sent"))
	l.locked(func() {
		l.runs[r.Params.Name+string(r.Params.Arguments)]++
		if sent.After(l.forwarded[r.Params.Name]) {
			l.forwarded[r.Params.Name] = sent
		}
	})
	// Faults should find calls in flight.
	time.Sleep(map[string]time.Duration{"slow": 4 * time.Second, "write": 50 * time.Millisecond, "pay": 50 * time.Millisecond}[r.Params.Name])
	rig.WriteJSON(w, r.Result(rig.TextResult("ok")))
}

func (l *load) call(tool, arguments string, headers ...string) rig.Reply {
	reply := l.client.With(headers...).With("x-sent", time.Now().Format(time.RFC3339Nano)).Call(tool, arguments)
	ending := reply.Reason()
	if reply.Text() == "ok" {
		ending = "ok"
	} else if ending == "" {
		ending = fmt.Sprint("failed ", reply.Status)
	}
	l.locked(func() { l.endings[tool+" "+ending]++ })
	return reply
}

// start runs each job over and over, with a number that counts its rounds, until stop.
func (l *load) start(jobs ...func(n int)) {
	ctx, cancel := context.WithCancel(l.Context())
	var workers sync.WaitGroup
	for _, job := range jobs {
		workers.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				job(n)
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
	l.stop = func() {
		cancel()
		workers.Wait()
	}
	l.Cleanup(l.stop)
}

// write sends one write to three replicas at once. It also repeats earlier ones, whose first try may have met a fault.
func (l *load) write(n int) {
	together(5, func(i int) {
		key := fmt.Sprint(max(0, []int{n, n, n, n - 1, n / 2}[i]))
		l.call("write", `{"n":`+key+"}", "Idempotency-Key", key)
	})
}

// pay has one call approved, and races for its grant under different keys. It also tries earlier grants again.
func (l *load) pay(n int) {
	try := func(n int, key string) rig.Reply {
		return l.call("pay", fmt.Sprintf(`{"n":%d}`, n), "x-user", fmt.Sprint("payer", n), "Idempotency-Key", key)
	}
	asked := try(n, "ask")
	if asked.Reason() != "approval_required" {
		return
	}
	l.locked(func() { l.granted[fmt.Sprintf(`pay{"n":%d}`, n)] = true })
	operator := rig.Client{URL: l.admin.Load().(string)}.With("Authorization", "Bearer "+l.token)
	operator.Send(http.MethodPost, "/v1/approvals/approve", fmt.Sprintf(`{"id":%q}`, approvalID(asked)))
	together(5, func(i int) { try(max(0, []int{n, n, n, n - 1, n / 2}[i]), fmt.Sprint(n, "-", i)) })
}

// ran counts the different calls of a tool that reached the upstream.
func (l *load) ran(tool string) (n int) {
	l.locked(func() {
		for call := range l.runs {
			if strings.HasPrefix(call, tool+"{") {
				n++
			}
		}
	})
	return n
}

func (l *load) tally() (endings map[string]int) {
	l.locked(func() { endings = maps.Clone(l.endings) })
	return endings
}

// progress waits until new writes and payments go through, so that no fault passes for want of traffic.
func (l *load) progress() {
	l.Helper()
	writes, payments := l.ran("write"), l.ran("pay")
	rig.Eventually(l, "writes and payments go on", func() bool { return l.ran("write") >= writes+5 && l.ran("pay") >= payments+5 })
}

// exactlyOnce stops the load, and checks what the upstream saw.
func (l *load) exactlyOnce() {
	l.stop()
	l.locked(func() {
		for call, runs := range l.runs {
			payment := strings.HasPrefix(call, "pay")
			if runs > 1 && (payment || strings.HasPrefix(call, "write")) || payment && !l.granted[call] {
				l.Errorf("%s ran %d times; approved: %v", call, runs, l.granted[call])
			}
		}
	})
	l.Logf("%d writes and %d payments ran; calls ended as %v", l.ran("write"), l.ran("pay"), l.tally())
}
