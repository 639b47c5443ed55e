package simulation

import (
	"os"
	"time"

	"toolpin/e2e/memrig"
	"toolpin/e2e/rig"
	"toolpin/internal/admin"
)

func (w *world) wait() {
	d := pick(w, []time.Duration{time.Second, 3 * time.Second, 13 * time.Second})
	w.step("%s pass", d)
	w.Wait(d)
}

// stop kills the fleet, or shuts it down.
func (w *world) stop() {
	if w.oneIn(2) {
		w.step("every replica is killed")
		w.reach("crash with a call in flight", len(w.inFlight()) > 0)
		w.model.kill()
		w.Kill()
	} else {
		w.step("every replica shuts down")
		w.Stop()
	}
}

func (w *world) crash() {
	if len(w.Replicas) > 1 && w.oneIn(2) {
		r := w.replica()
		w.step("%s is killed, and starts again", w.name(r))
		w.model.kill()
		r.Crash()
		return
	}
	w.stop()
	rig.Must(w.T, w.Start())
}

// goOn takes a few steps of traffic.
func (w *world) goOn() {
	for range 1 + w.random.IntN(4) {
		w.probe()
		pick(w, []func(){w.drift, w.newCall, w.repeatCall, w.reply, w.decideCall})()
	}
}

// breakStore is for a lone replica, since only that has the state folder in which drift outlasts an outage.
func (w *world) breakStore() {
	if len(w.Replicas) > 1 || w.model.firstUse {
		return
	}
	w.step("the store fails")
	w.BreakStore()
	w.model.storeBroken, w.model.everBroken = true, true
	w.goOn()
	w.crash()
	w.model.storeBroken = false
}

func (w *world) backUp() {
	w.step("backup %d is made, and a copy of the store's file", len(w.backups)+1)
	file, err := os.ReadFile(w.StoreFile())
	rig.Must(w.T, err)
	w.backups, w.storeCopies = append(w.backups, w.Export()), append(w.storeCopies, file)
}

func (w *world) restore() {
	if len(w.backups) > 0 {
		w.stop()
		w.importBackup()
	}
}

func (w *world) importBackup() {
	i := w.random.IntN(len(w.backups))
	w.step("backup %d is imported", i+1)
	w.reach("import", true)
	w.Import(w.backups[i])
	w.resume()
}

// loseStore leaves it to toolpin whether to start. If it does, the model trusts no more than before.
func (w *world) loseStore() {
	w.stop()
	state := "lost store refused"
	if len(w.storeCopies) > 0 && w.oneIn(2) {
		i := w.random.IntN(len(w.storeCopies))
		w.step("the store goes back to copy %d", i+1)
		state = "old store refused"
		rig.Must(w.T, os.WriteFile(w.StoreFile(), w.storeCopies[i], 0o600))
	} else {
		w.step("the store is deleted")
		rig.Must(w.T, os.Remove(w.StoreFile()))
	}
	refused := w.Start() != nil
	w.reach(state, refused)
	switch {
	case !refused:
		w.step("toolpin starts")
		w.issueCredentials()
		w.drift()
	case len(w.backups) > 0 && w.oneIn(2):
		w.importBackup()
	default:
		w.step("the store is recovered")
		w.Recover()
		w.resume()
	}
}

// resume starts on a restored store. The operator confirms it unread, so all that is kept is toolpin's doing.
func (w *world) resume() {
	w.model.restore()
	rig.Must(w.T, w.Start())
	w.goOn()
	if _, done := operate(w, "confirms the store", admin.ConfirmStore, admin.Remark{}); !done {
		w.broken("the store cannot be confirmed")
	}
	w.model.held = false
	w.probe()
	for _, key := range w.keys {
		if key.revoked {
			w.call(w.replica(), call{key: key, server: rig.Name, tool: "read", arguments: `{"n":1}`})
		}
	}
	for _, approver := range w.operators {
		if _, err := memrig.Try(w.replica(), approver.secret, admin.WhoAmI, admin.None{}); approver.revoked && err == nil {
			w.broken("%s was removed, and is an operator again", approver.id)
		}
	}
	w.issueCredentials()
	w.list()
}
