//go:build full

package fleet_test

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"toolpin/e2e/rig"
	"toolpin/e2e/storerig"
	"toolpin/internal/calls"
	"toolpin/pinning"
)

func readyz(p *rig.Toolpin) int {
	status, _ := p.Get("/readyz")
	return status
}

func TestReplicaNeedsAnInitialisedStoreWithSafeSettings(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		f := fleetOn(t, kind, "", "read")
		f.refusesToStart("toolpin store init")
		f.must("store", "init")
		contains(t, f.command("store", "init").Stderr, "already initialised")
		p := f.add()

		f.db.Set(kind.Setting, kind.Unsafe)
		f.refusesToStart(kind.Remedy)
		awaitLog(p, kind.Remedy)
		equal(t, "a first list on an unsafe store", listed(p), "")
		f.db.Set(kind.Setting, kind.Safe)
		f.awaitStore(true)
		equal(t, "a first list on a safe store", listed(p), "read")
	})
}

func TestReplicasAdoptNothingFromAStoreThatLostData(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		for why, lose := range map[string]func(f *fleet, snapshot string){
			"no init mark":      func(f *fleet, _ string) { f.db.Wipe() },
			"went back in time": func(f *fleet, snapshot string) { f.db.Restore(snapshot) },
		} {
			t.Run(why, func(t *testing.T) {
				t.Parallel()
				f := fleetOn(t, kind, "tools: {pay: "+needsApproval+"}", "read", "send", "pay")
				a, b := f.pair()
				a.TryAs(f.approver(), "approvals", "approve", approvalID(a.Call("pay", "{}")))
				snapshot, backup := f.db.Snapshot(), f.must("store", "export")
				f.server.Allows(a.Client, "pay", "{}")
				b.Do("block", rig.Name, "other")

				lose(f, snapshot)
				f.serve("read", "send!", "pay", "new")
				for _, p := range f.replicas {
					awaitLog(p, why)
					equal(t, "the list", listed(p), "read pay")
					f.server.Allows(p.Client, "read", "{}")
					f.server.Denies(p.Client, "send", "{}", "tool_drifted")
					f.server.Denies(p.Client, "pay", "{}", "store_unavailable")
				}
				f.refusesToStart(why)

				f.must("store", "import", "--replace", rig.WriteFile(t, t.TempDir(), "backup", backup))
				a.Do("store", "confirm")
				f.awaitStore(true)
				awaitReason(a.Client, "pay", "approval_required")
				awaitReason(f.add().Client, "send", "tool_drifted")
			})
		}
	})
}

func TestKnownPinsWorkThroughAnOutageAndDriftIsSavedAfterIt(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		f := fleetOn(t, kind, `tools:
  write: {permissionClass: draft, execution: {idempotency: required}}
  counted: {quotas: [{limit: 9, period: month}]}
  limited: {rateLimits: [{limit: 2, window: 24h}]}`, "read", "send", "write", "counted", "limited")
		a, b := f.pair()
		f.db.Kill()
		f.awaitStore(false)
		for _, p := range f.replicas {
			equal(t, "readiness", readyz(p), http.StatusOK)
			f.server.Allows(p.Client, "read", "{}")
			f.server.Denies(p.Client, "write", "{}", "store_unavailable")
			f.server.Denies(p.Client, "counted", "{}", "store_unavailable")
			f.server.Allows(p.Client, "limited", "{}")
			f.server.Allows(p.Client, "limited", "{}")
			f.server.Denies(p.Client, "limited", "{}", "rate_limited")
		}
		f.serve("read", "send!", "new")
		equal(t, "the list", listed(a), "read")
		f.server.Denies(a.Client, "send", "{}", "tool_drifted")

		f.db.Restart()
		awaitReason(b.Client, "send", "tool_drifted")
		f.awaitStore(true)
		f.server.Allows(b.Client, "write", "{}")
		a.Kill()
		equal(t, "the drift on a new replica", f.add().Pin("send").State, pinning.Drifted)
	})
}

func TestLongOutageEndsNoCallThatStillRuns(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "tools: {write: {permissionClass: draft, execution: {idempotency: required}}}", "write")
	a, b := f.pair()
	arrived := f.hang("write")
	go a.Call("write", `{"hang":1}`)
	<-arrived
	f.db.Kill()
	for end := time.Now().Add(6 * calls.SweepInterval); time.Now().Before(end); time.Sleep(200 * time.Millisecond) {
		b.Call("write", "{}")
	}
	// The replica with the call is the last to see that the store is back.
	a.Signal(syscall.SIGSTOP)
	f.db.Restart()
	awaitLog(b, "the store is back")
	time.Sleep(calls.SweepInterval / 2)
	a.Signal(syscall.SIGCONT)
	f.awaitStore(true)
	f.server.Denies(b.Client, "write", `{"hang":1}`, "call_in_progress")
	if log := b.Stderr.String(); strings.Count(log, "level=ERROR") > 10 {
		t.Errorf("the outage is logged for each call:\n%s", log)
	}
}

func TestOnlyLockFilePinsOutliveMaxStale(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "", "locked")
	lock := rig.Command(t, nil, "pins", "lock", rig.Name, "--url", f.upstreamForSync()).Stdout
	f.store += ", maxStale: 3s"
	f.serve("locked", "stored")
	f.must("store", "init")
	plain := f.add()
	equal(t, "the baseline", listed(plain), "locked stored")
	f.top, f.files["toolpin.lock"] = "pins: {lockFile: toolpin.lock}", lock
	locked := f.add()

	f.db.Kill()
	rig.Eventually(t, "the replica without a lock file is not ready", func() bool { return readyz(plain) != http.StatusOK })
	_, why := plain.Get("/readyz")
	contains(t, why, "store.maxStale", "the store is down")
	f.server.Denies(plain.Client, "locked", "{}", "store_unavailable")
	rig.Eventually(t, "the other is stale too", func() bool { return metric(locked, "toolpin_store_staleness_seconds") > 3 })
	f.server.Allows(locked.Client, "locked", "{}")
	equal(t, "readiness with a lock file", readyz(locked), http.StatusOK)

	f.db.Restart()
	awaitReason(plain.Client, "stored", "")
	rig.Eventually(t, "the replica is ready", func() bool { return readyz(plain) == http.StatusOK })
}

// upstreamForSync makes the upstream answer a handshake, and returns its URL.
func (f *fleet) upstreamForSync() string {
	f.server.Handle("initialize", func(w http.ResponseWriter, r *rig.Seen) {
		rig.WriteJSON(w, r.Result(`{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"crm","version":"1"}}`))
	})
	return f.server.URL
}
