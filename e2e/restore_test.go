package e2e

import (
	"os"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/internal/audit"
	"toolpin/internal/calls"
)

// tighten takes trust away in each way that a backup from before would undo.
func (r *release) tighten() {
	r.server.Allows(r.With("Idempotency-Key", "later"), "write", "{}")
	r.Do("keys", "revoke", strings.Split(r.Key, "_")[1])
	r.Do("operators", "remove", "fin")
	r.Do("block", rig.Name, "coun*")
	r.Do("pins", "revoke", rig.Name, "slow")
	r.server.SetTools(rig.Tool("read", "Reads, and more."))
	r.List()
}

func (r *release) staysTight(t *testing.T) {
	t.Helper()
	r.server.Denies(r.With("Idempotency-Key", "later"), "write", "{}", "outcome_unknown")
	r.server.Denies(r.With("x-toolpin-key", r.Key), "write", "{}", "unauthenticated")
	contains(t, r.TryAs(r.Operator, "pins", "list").Stderr, "not known")
	r.server.Denies(r.Client, "counted", "{}", "blocked")
	r.server.Denies(r.Client, "slow", "{}", "tool_rejected")
	r.server.Denies(r.Client, "read", "{}", "tool_drifted")
	r.server.Allows(r.With("Idempotency-Key", "new"), "write", "{}")
}

// restoredRelease has imported a backup from before [release.tighten], which was taken while toolpin ran.
func restoredRelease(t *testing.T, disaster func(*release)) *release {
	r := unpackRelease(t)
	r.Start()
	r.Do("block", rig.Name, "write")
	r.Do("unblock", rig.Name, "write")
	r.Do("store", "export", "--file", r.path("backup"))
	r.tighten()
	r.Stop()
	disaster(r)
	contains(t, r.Try(r.withConfig("store", "import", "--replace", r.path("backup"))...).Stderr, "store confirm")
	r.Start()
	return r
}

func TestRestoreRepeatsWhatTheAuditLogKnows(t *testing.T) {
	t.Parallel()
	r := restoredRelease(t, func(*release) {})
	contains(t, r.Do("store", "confirm"), "revoked", "coun*")
	r.Kill()
	r.Start()
	r.staysTight(t)

	// What was repeated can be undone for good.
	r.List()
	r.Approve("read")
	r.Do("unblock", rig.Name, "coun*")
	for _, run := range rig.JSON[[]calls.Record](r.Toolpin, "calls", "list") {
		r.Do("calls", "clear", run.ID)
	}
	r.Kill()
	rig.Must(t, os.Remove(r.path("state/witness")))
	r.Start()
	r.server.Allows(r.Client, "read", "{}")
	r.server.Allows(r.Client, "counted", "{}")
	r.server.Allows(r.With("Idempotency-Key", "later"), "write", "{}")
}

func TestBackupAloneIsNotTrustedUntilConfirmed(t *testing.T) {
	t.Parallel()
	r := restoredRelease(t, func(r *release) {
		keyring := r.read("state/keyring")
		rig.Must(t, os.RemoveAll(r.State))
		rig.Must(t, os.Mkdir(r.State, 0o700))
		rig.WriteFile(t, r.State, "keyring", string(keyring))
	})
	r.Kill()
	r.Start()
	for _, tool := range []string{"read", "counted", "slow", "write"} {
		r.server.Denies(r.With("x-toolpin-key", r.Key), tool, "{}", "store_unavailable")
	}
	r.server.Refuses(t, "store_unavailable", func() rig.Reply { return r.Request("tools/list", "{}") })
	r.server.Refuses(t, "store_unavailable", func() rig.Reply { return r.With("x-toolpin-key", r.Key).Send("GET", "", "") })
	contains(t, r.TryAs(r.Operator, "store", "confirm").Stderr, "only the local token")
	contains(t, r.Try("explain", rig.Name, "read").Stdout, "store_unavailable")
	contains(t, r.Stderr.String(), "store confirm")
	_, metrics := r.Get("/metrics")
	contains(t, metrics, "toolpin_store_up 0")

	enforcing := string(r.read("toolpin.yaml"))
	r.Reconfigure(enforcing + "mode: observe\n")
	r.server.Denies(r.Client, "counted", "{}", "store_unavailable")
	r.Reconfigure(enforcing)

	r.Do("keys", "revoke", strings.Split(r.Key, "_")[1])
	r.Do("store", "confirm", "--reason", "checked")
	r.server.Denies(r.With("x-toolpin-key", r.Key), "counted", "{}", "unauthenticated")
	r.server.Allows(r.Client, "counted", "{}")
	equal(t, "the status of an operator's command", r.TryAs(r.Operator, "pins", "list").Status, 0)
	r.Audited("the confirmation", func(r *audit.Record) bool { return r.Action == "confirm_store" && r.Note == "checked" })
}

func TestOnlyAnAdminExportsARunningStore(t *testing.T) {
	t.Parallel()
	r := unpackRelease(t)
	r.Start()
	backup := r.read("backup")
	contains(t, r.TryAs(r.Operator, "store", "export", "--file", r.path("backup")).Stderr, "lacks the role admin")
	contains(t, r.TryAs("", "store", "export", "--file", r.path("backup")).Stderr, "token is missing")
	equal(t, "the last backup after refusals", string(r.read("backup")), string(backup))

	live := r.TryAs(r.Do("operators", "add", "root", "--roles", "admin"), "store", "export").Stdout
	r.Audited("the export", func(r *audit.Record) bool { return r.Action == "export_store" && r.Operator == "root" })
	r.Kill()
	contains(t, live, `"operator/`, "sha256 ")
	equal(t, "the export of the stopped store", r.Do("store", "export")+"\n", live)
}
