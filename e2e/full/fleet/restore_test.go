//go:build full

package fleet_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/e2e/storerig"
)

const drilled = "tools: {pay: " + needsApproval + ", write: {permissionClass: draft, execution: {idempotency: required}}, counted: {quotas: [{limit: 1, period: month}]}}"

// fill leaves one of everything in the store, and returns a virtual key and an operator's token.
func (f *fleet) fill(p *rig.Toolpin) (key, token string) {
	f.serve("read", "send", "old", "pay", "write", "counted")
	p.List()
	f.serve("send!")
	p.List()
	p.Do("block", rig.Name, "old")
	f.server.Allows(p.With("Idempotency-Key", "k"), "write", "{}")
	f.server.Allows(p.Client, "counted", "{}")
	token = f.approver()
	contains(f, p.TryAs(token, "approvals", "approve", approvalID(p.Call("pay", "{}"))).Stdout, "is approved")
	return p.Do("keys", "create", "--user", "ann"), token
}

// restore imports a backup into a new store, and checks a new replica against what [fleet.fill] left.
func (f *fleet) restore(kind storerig.Kind, backup, key, token string, flags ...string) {
	f.useNew(kind)
	dir := f.TempDir()
	equal(f, "the import of a cut backup", f.command("store", "import", rig.WriteFile(f, dir, "cut", backup[:len(backup)/2])).Status, 1)
	f.refusesToStart("no init mark")
	file := rig.WriteFile(f, dir, "backup", backup)
	f.must(append([]string{"store", "import", file}, flags...)...)
	contains(f, f.command("store", "import", file).Stderr, "--replace")

	p := f.add()
	if flags == nil {
		f.server.Denies(p.With("x-toolpin-key", key), "read", "{}", "store_unavailable")
		contains(f, p.TryAs(token, "approvals", "list").Stderr, "store confirm")
		p.Do("store", "confirm")
	}
	f.server.Allows(p.With("x-toolpin-key", key), "read", "{}")
	f.server.Denies(p.Client, "send", "{}", "tool_drifted")
	f.server.Denies(p.Client, "old", "{}", "blocked")
	f.server.Denies(p.Client, "counted", "{}", "quota_exceeded")
	equal(f, "a write's repeat", p.With("Idempotency-Key", "k").Call("write", "{}").Header.Get("x-toolpin-replay"), "true")
	contains(f, p.TryAs(token, "approvals", "list").Stdout, "void")
	f.server.Denies(p.Client, "pay", "{}", "approval_required")

	// No prompt was ever listed, so only the import closes their baseline.
	f.serve("read", "new")
	equal(f, "the list", listed(p), "read")
	f.server.Handle("prompts/list", answer(`{"prompts":[{"name":"greet"}]}`))
	contains(f, p.Request("prompts/list", "{}").Body, `"prompts":[]`)
	contains(f, p.Do("pins", "list"), "first-use trust is off, since the store was imported")
	awaitLog(p, `cause="first-use trust is off`)
}

func TestRestoreDrill(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		f := fleetOn(t, kind, drilled)
		f.must("store", "init")
		p := f.add()
		key, token := f.fill(p)
		backup := f.must("store", "export")
		f.server.Allows(p.Client, "pay", "{}")
		p.Kill()
		f.db.Kill()
		f.restore(kind, backup, key, token)
	})
}

func TestRunningReplicasKeepDriftAcrossARestore(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		f := fleetOn(t, kind, "", "read", "send", "old")
		a, b := f.pair()
		backup := filepath.Join(t.TempDir(), "backup")
		f.must("store", "export", "--file", backup)
		f.serve("read", "send!", "old")
		a.List()
		a.Do("pins", "revoke", rig.Name, "old")
		awaitReason(b.Client, "old", "tool_rejected")

		f.db.Wipe()
		f.awaitStore(false)
		equal(t, "the export of a wiped store", f.command("store", "export", "--file", backup).Status, 1)
		f.must("store", "import", backup)
		for _, p := range []*rig.Toolpin{a, b} {
			awaitLog(p, "the store was imported;")
			f.server.Denies(p.Client, "read", "{}", "store_unavailable")
		}
		b.Do("store", "confirm")
		for _, p := range []*rig.Toolpin{a, b} {
			awaitReason(p.Client, "read", "")
			f.server.Denies(p.Client, "send", "{}", "tool_drifted")
			f.server.Denies(p.Client, "old", "{}", "tool_rejected")
		}
		fresh := f.add()
		awaitReason(fresh.Client, "send", "tool_drifted")
		awaitReason(fresh.Client, "old", "tool_rejected")
	})
}

func TestImportHasServersListedAgain(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "", "send")
	f.server.Handle("server/discover", func(w http.ResponseWriter, r *rig.Seen) {
		rig.WriteJSON(w, `{"jsonrpc":"2.0","id":`+string(r.ID)+`,"error":{"code":-32601,"message":"no such method"}}`)
	})
	f.server.Handle("initialize", answer(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"crm","version":"1"}}`))
	f.section = "sync: {url: '" + f.server.URL + "', interval: 1h}"
	f.must("store", "init")
	p := f.add()
	awaitReason(p.Client, "send", "")
	backup := rig.WriteFile(t, t.TempDir(), "backup", f.must("store", "export"))
	f.serve("send!")
	f.must("store", "import", "--replace", "--confirm", backup)
	awaitReason(p.Client, "send", "tool_drifted")
}

func TestMoveFromTheEmbeddedStoreToASharedOne(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		f := withoutStore(t, drilled)
		p := f.add()
		key, token := f.fill(p)
		p.Stop()
		f.restore(kind, p.Do("store", "export", "--config", filepath.Join(p.Dir, "toolpin.yaml"))+"\n", key, token, "--confirm")
	})
}

// tighten takes away, through one replica, all that [fleet.fill] gave.
func (f *fleet) tighten(p *rig.Toolpin, key string) {
	p.Do("keys", "revoke", strings.Split(key, "_")[1])
	p.Do("operators", "remove", "fin")
	p.Do("block", rig.Name, "counted")
	p.Do("pins", "revoke", rig.Name, "pay")
}

func (f *fleet) staysTight(p *rig.Toolpin, key, token string) {
	f.Helper()
	awaitReason(p.Client, "read", "")
	f.server.Denies(p.With("x-toolpin-key", key), "read", "{}", "unauthenticated")
	contains(f, p.TryAs(token, "approvals", "list").Stderr, "not known")
	f.server.Denies(p.Client, "counted", "{}", "blocked")
	f.server.Denies(p.Client, "pay", "{}", "tool_rejected")
}

func TestRunningReplicaRepeatsWhatALostOneDecided(t *testing.T) {
	t.Parallel()
	f := newFleet(t, drilled)
	f.must("store", "init")
	lost, running := f.add(), f.add()
	key, token := f.fill(lost)
	backup := rig.WriteFile(t, t.TempDir(), "backup", f.must("store", "export"))
	f.tighten(lost, key)
	awaitReason(running.Client, "pay", "tool_rejected")
	lost.Kill()

	f.must("store", "import", "--replace", backup)
	running.Do("store", "confirm")
	f.staysTight(running, key, token)
	f.staysTight(f.add(), key, token)
}

func TestStoppedReplicaRefusesAStoreThatWentBack(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		f := fleetOn(t, kind, drilled)
		f.must("store", "init")
		p := f.add()
		key, token := f.fill(p)
		old := f.db.Snapshot()
		f.tighten(p, key)
		f.server.Allows(p.With("Idempotency-Key", "later"), "write", "{}")
		p.Stop()
		refuses := func(why string) {
			r := p.Try("serve", "--config", filepath.Join(p.Dir, "toolpin.yaml"), "--grpc", "127.0.0.1:0", "--admin", "127.0.0.1:0")
			contains(t, r.Stderr, "behind what the state folder proves", why, "store recover")
		}

		f.db.Wipe()
		f.must("store", "init")
		refuses("not the one")
		f.db.Restore(old)
		refuses("went back in time")
		f.refusesToStart("went back in time")

		f.must("store", "recover")
		p.Start()
		f.server.Denies(p.Client, "read", "{}", "store_unavailable")
		p.Do("store", "confirm")
		f.staysTight(p, key, token)
		f.server.Denies(p.With("Idempotency-Key", "later"), "write", "{}", "outcome_unknown")
	})
}

func TestDriftOutlastsAReplicaThatStopsDuringAnOutage(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		f := fleetOn(t, kind, "", "send")
		a, b := f.pair()
		f.db.Kill()
		f.serve("send!")
		a.List()
		a.Kill()
		f.db.Restart()
		a.Start()
		f.server.Denies(a.Client, "send", "{}", "tool_drifted")
		awaitReason(b.Client, "send", "tool_drifted")
	})
}
