//go:build full

package fleet_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"toolpin/e2e/postgrestest"
	"toolpin/e2e/rig"
	"toolpin/e2e/storerig"
	"toolpin/e2e/valkeytest"
	"toolpin/internal/admin"
	"toolpin/pinning"
)

// driftBound is five times the promised second, since a test cannot tell a slow replica from one that gets no processor. The real lag is logged.
const driftBound = 5 * time.Second

const underLoad = `tools:
  write: {permissionClass: draft, execution: {idempotency: required}}
  pay: ` + needsApproval + `
  rated: {rateLimits: [{limit: 1000, window: 1000h}]}
  counted: {quotas: [{limit: 1000, period: month}]}`

var steadyTools = []string{"read", "slow", "write", "pay", "rated", "counted"}

// newLoad starts three replicas behind one Envoy, and pins the steady tools and these.
func newLoad(f *fleet, tools ...string) *load {
	f.top = "drainDelay: 3s\ndrainTimeout: 30s"
	f.serve(slices.Concat(steadyTools, tools)...)
	f.must("store", "init")
	l := &load{fleet: f, client: f.balanced(3), runs: map[string]int{}, endings: map[string]int{}, granted: map[string]bool{}, forwarded: map[string]time.Time{}}
	l.token = f.approver()
	l.admin.Store(f.replicas[0].Admin)
	for _, p := range f.replicas {
		rig.Eventually(f, "a list passes through the replica", func() bool {
			l.client.Request("tools/list", "{}")
			return metric(p, "toolpin_http_requests_total") > 0
		})
	}
	f.server.Handle("tools/call", l.upstream)
	return l
}

// replace ends a replica, and waits until Envoy sends traffic to its successor.
func (l *load) replace(i int, end func(*rig.Toolpin)) {
	p := l.replicas[i]
	l.admin.Store(l.replicas[(i+1)%len(l.replicas)].Admin)
	end(p)
	p.Start()
	rig.Eventually(l, "the new replica gets traffic", func() bool { return metric(p, "toolpin_http_requests_total") > 0 })
}

func (l *load) reload() {
	l.section += "\nowner: reloaded"
	for _, p := range l.replicas {
		equal(l, "the reload", p.Reconfigure(l.config()), true)
	}
}

// drift has one replica see a changed definition, and returns the time by which it had.
func (l *load) drift(tool string) time.Time {
	l.serve("read", tool+"!")
	rig.Eventually(l, "a list hides "+tool, func() bool {
		tools := l.client.Request("tools/list", "{}").Message().Result.Tools
		return len(tools) == 1 && tools[0].Name == "read"
	})
	return time.Now()
}

// A fault calls drift at the moment that is hardest on it.
type fault struct {
	name string
	// outage says that the store is away during the drift or just after it, so that the bound counts from its return.
	outage bool
	strike func(l *load, drift func())
}

// survive brings each fault on a fleet under load. Each has a tool of its own that drifts.
func survive(f *fleet, faults ...fault) {
	var victims []string
	for _, fault := range faults {
		victims = append(victims, fault.name)
	}
	l := newLoad(f, victims...)
	jobs := []func(int){l.write, l.pay, func(int) { l.call("read", "{}") }}
	l.start(append(jobs, func(int) { together(len(victims), func(i int) { l.call(victims[i], "{}") }) })...)
	l.progress()

	since := map[string]time.Time{}
	for _, fault := range faults {
		fault.strike(l, func() { since[fault.name] = l.drift(fault.name) })
		l.awaitStore(true)
		if fault.outage {
			since[fault.name] = time.Now()
		}
		l.progress()
	}
	time.Sleep(driftBound + time.Second)
	l.exactlyOnce()

	for _, tool := range victims {
		lag := l.forwarded[tool].Sub(since[tool])
		l.Logf("%s: the last forwarded call was sent %v after the drift", tool, lag.Round(time.Millisecond))
		if lag > driftBound || l.ran(tool) == 0 {
			l.Errorf("%s was forwarded past the bound, or never", tool)
		}
	}
	l.keptPins(victims)
}

// keptPins checks each replica, and a new one that has only the store to go by.
func (l *load) keptPins(drifted []string) {
	l.add()
	for i, p := range l.replicas {
		pins := rig.JSON[[]admin.Pin](p, "pins", "list")
		equal(l, "the number of pins", len(pins), len(steadyTools)+len(drifted))
		for _, pin := range pins {
			want := map[bool]pinning.State{true: pinning.Drifted, false: pinning.Approved}[slices.Contains(drifted, pin.Name)]
			if pin.State != want || len(pin.Approved) != 1 {
				l.Errorf("replica %d has %s as %s with %d approvals", i, pin.Name, pin.State, len(pin.Approved))
			}
		}
	}
}

func TestFleetSurvivesKillsAndARestartedOrFrozenStore(t *testing.T) {
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		f := fleetOn(t, kind, underLoad)
		f.store = "timeout: 3s, url: " + f.db.URL()
		outage := func(begin, end func()) func(*load, func()) {
			return func(l *load, drift func()) {
				begin()
				l.awaitStore(false)
				drift()
				end()
			}
		}
		survive(f,
			fault{"calm", false, func(_ *load, drift func()) { drift() }},
			fault{"kill", false, func(l *load, drift func()) {
				drift()
				for i := range l.replicas {
					l.replace(i, (*rig.Toolpin).Kill)
				}
			}},
			fault{"restart", true, outage(f.db.Kill, f.db.Restart)},
			fault{"freeze", true, outage(f.db.Freeze, f.db.Thaw)},
			fault{"reload", false, func(l *load, drift func()) {
				drift()
				l.reload()
			}})
	})
}

func TestFleetSurvivesFailovers(t *testing.T) {
	t.Run("postgres", survivesPromotions)
	t.Run("valkey", survivesSentinel)
}

// The replicas reach each primary through one address, as they would a managed one.
func survivesPromotions(t *testing.T) {
	t.Parallel()
	f, group := withoutStore(t, underLoad), postgrestest.StartGroup(t, postgrestest.Synchronous)
	f.store = "timeout: 3s, url: " + group.Config().URL
	failover := func(strike func(*postgrestest.Server)) func(*load, func()) {
		return func(l *load, drift func()) {
			drift()
			strike(group.Primary)
			group.Promote()
			group.AddStandby()
			l.progress()
		}
	}
	survive(f, fault{"killed", true, failover((*postgrestest.Server).Kill)}, fault{"frozen", true, failover((*postgrestest.Server).Freeze)})
}

func survivesSentinel(t *testing.T) {
	t.Parallel()
	f, group := withoutStore(t, underLoad), valkeytest.StartGroup(t, 2)
	f.store = "timeout: 3s, " + strings.TrimSuffix(strings.TrimPrefix(group.YAML(), "{"), "}")
	var old *valkeytest.Server
	failover := func(strike func(*valkeytest.Server)) func(*load, func()) {
		return func(l *load, drift func()) {
			if old != nil {
				group.Rejoin(old)
				group.AwaitReplicas(2)
			}
			drift()
			old = group.Primary()
			strike(old)
			group.AwaitSuccessor(old)
			l.progress()
		}
	}
	survive(f, fault{"killed", true, failover((*valkeytest.Server).Kill)}, fault{"frozen", true, failover((*valkeytest.Server).Freeze)})
}

func TestGracefulRollFailsNoCallAndKeepsLimitsExact(t *testing.T) {
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		l := newLoad(fleetOn(t, kind, underLoad))
		// A slow call outlasts drainDelay, and several are always in flight.
		slow := func(int) { l.call("slow", "{}") }
		limited := func(int) { together(6, func(i int) { l.call([]string{"rated", "counted"}[i%2], "{}") }) }
		l.start(l.write, l.pay, limited, slow, slow, slow, slow, slow, slow)
		// Idle streams never end by themselves, so each replica must choose when to cut them.
		l.server.Handle(http.MethodGet, greetAndIdle)
		for i := range 30 {
			rig.Must(t, listen(t, l.client.URL, fmt.Sprint(i)))
		}
		l.progress()
		l.reload()
		for i := range l.replicas {
			l.replace(i, (*rig.Toolpin).Stop)
		}
		l.progress()
		l.exactlyOnce()
		together(12, func(i int) {
			for tool := []string{"rated", "counted"}[i%2]; l.call(tool, "{}").Text() == "ok" && l.tally()[tool+" ok"] <= 1000; {
			}
		})

		expected := []string{"write call_in_progress", "pay approval_required", "pay call_in_progress", "rated rate_limited", "counted quota_exceeded"}
		for ending, n := range l.tally() {
			if !strings.HasSuffix(ending, " ok") && !slices.Contains(expected, ending) {
				t.Errorf("%d calls ended as %s", n, ending)
			}
		}
		for _, tool := range []string{"rated", "counted"} {
			equal(t, fmt.Sprint("the calls of ", tool, " that ran"), l.runs[tool+"{}"], 1000)
		}
		l.keptPins(nil)
	})
}
