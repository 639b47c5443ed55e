//go:build full

package fleet_test

import (
	"encoding/json"
	"testing"
	"time"

	"toolpin/config"
	"toolpin/e2e/postgrestest"
	"toolpin/e2e/rig"
	"toolpin/internal/keyring"
	"toolpin/internal/store"
)

// postdate makes the store's last change an hour younger, as if that much time had passed before it.
func (f *fleet) postdate() {
	keys, err := keyring.Load(rig.WriteFile(f, f.TempDir(), "keyring", f.files["keyring"]))
	rig.Must(f, err)
	db, err := store.Open(f.Context(), &config.Store{URL: f.db.URL(), Timeout: config.Duration(time.Minute)}, "", 1, []string{keys.Keys[0].Fingerprint()})
	rig.Must(f, err)
	defer db.Close()
	entry, err := db.Get(f.Context(), "store/revision")
	rig.Must(f, err)
	var head map[string]any
	rig.Must(f, json.Unmarshal(entry.Value, &head))
	head["at"] = time.Now().Add(time.Hour)
	entry.Value, err = json.Marshal(head)
	rig.Must(f, err)
	rig.Must(f, db.Commit(f.Context(), store.Tx{Writes: []store.Write{{Key: entry.Key, Value: entry.Value}}}))
}

// A store that has lost data and is then written to looks newer than what it lacks.
func TestRecoveryRepeatsWhatIsOlderThanTheStoresLastWrite(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name string
		// The replica that decided starts again on its log, unless another that only remembers keeps running.
		wiped, remembered bool
	}{{"wiped", true, false}, {"wiped under a running replica", true, true}, {"went back", false, false}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, drilled)
			f.must("store", "init")
			p := f.add()
			key, token := f.fill(p)
			old := f.db.Snapshot()
			f.tighten(p, key)
			f.serve("write!")
			p.List()
			p.Do("pins", "reject", rig.Name, "write", "--digest", string(p.Pin("write").Observed))
			p.Stop()
			if c.remembered {
				p = f.add()
			}

			// A replica that knew nothing uses what is left.
			if c.wiped {
				f.db.Wipe()
				f.must("store", "init")
			} else {
				f.db.Restore(old)
			}
			f.serve("read", "send!", "pay", "write!", "counted")
			newcomer := f.add()
			newcomer.List()
			newcomer.Do("block", rig.Name, "other")
			newcomer.Stop()
			f.postdate()

			f.must("store", "recover")
			if c.remembered {
				awaitLog(p, "the store was imported;")
			} else {
				p.Start()
			}
			p.Do("store", "confirm")
			f.staysTight(p, key, token)
			f.server.Denies(p.With("Idempotency-Key", "new"), "write", "{}", "tool_rejected")
			if reply := p.Call("send", "{}"); reply.Reason() == "" {
				t.Errorf("the tool that had drifted is trusted: %s", reply.Body)
			}
			equal(t, "the list", listed(p), "read")
		})
	}
}

func TestPromotedStandbyThatLaggedRevivesNothing(t *testing.T) {
	t.Parallel()
	f, group := withoutStore(t, drilled), postgrestest.StartGroup(t)
	f.store = "timeout: 10s, url: " + group.Config().URL
	f.must("store", "init")
	p := f.add()
	key, token := f.fill(p)
	group.AwaitStandby()
	group.Standby.Kill()
	f.server.Allows(p.Client, "pay", "{}")
	f.tighten(p, key)

	group.Primary.Kill()
	group.Standby.Restart()
	group.Promote()
	awaitLog(p, "went back in time")
	f.staysTight(p, key, token)
	f.server.Denies(p.With("Idempotency-Key", "new"), "write", "{}", "store_unavailable")
	f.must("store", "recover")
	awaitLog(p, "the store was imported;")
	p.Do("store", "confirm")
	f.staysTight(f.add(), key, token)
}
