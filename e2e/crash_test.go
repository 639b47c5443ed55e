package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/internal/audit"
	"toolpin/pinning"
)

var crashScene = rig.Scene{Name: "crm", Tools: rig.Tools("refund", "write"), Config: `tools:
	  refund: {permissionClass: irreversible-write}
	  write: {permissionClass: draft, execution: {checkpoint: before-side-effect}}`}

// A crashLoad works until toolpin dies, and notes what was acknowledged.
type crashLoad struct {
	*rig.Gateway
	operator *admin.Client
	serial   atomic.Int64
	// requests holds by id whether an approval was acknowledged, and pins the same by name.
	requests, pins sync.Map
}

func TestKillAtRandomMomentsLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	load := &crashLoad{Gateway: rig.NewGateway(t, "limits: {openApprovals: 10000}", crashScene)}
	load.Enter(t, crashScene)
	load.Upstream.Handle("tools/list", func(w http.ResponseWriter, r *rig.Seen) {
		rig.WriteJSON(w, r.Result(`{"tools":[`+rig.Tool(r.Params.Cursor, "")+`]}`))
	})
	moments := rand.New(rand.NewPCG(5, 2))
	for range 6 {
		var err error
		load.operator, err = admin.Discover(load.State)
		rig.Must(t, err)
		var started, stopped sync.WaitGroup
		for _, step := range []func(int64) bool{load.approve, load.approve, load.write, load.write, load.pin} {
			started.Add(1)
			stopped.Go(func() {
				ok := step(load.serial.Add(1))
				started.Done()
				if !ok {
					t.Error("a step failed before the kill")
				}
				for ok {
					ok = step(load.serial.Add(1))
				}
			})
		}
		started.Wait()
		time.Sleep(time.Duration(moments.Int64N(int64(150 * time.Millisecond))))
		load.Kill()
		stopped.Wait()
		load.checkLog(t)
		load.Restart()
		load.checkState(t)
	}
	load.Stop()
	load.checkLog(t)
}

// approve has a call approved, and uses every other grant.
func (l *crashLoad) approve(n int64) bool {
	arguments := fmt.Sprintf(`{"n":%d}`, n)
	reply := l.Call("refund", arguments)
	if reply.Reason() != "approval_required" {
		return false
	}
	id := approvalID(reply)
	l.requests.Store(id, false)
	if _, err := admin.ApproveCall.Call(l.T.Context(), l.operator, admin.Target{ID: id}); err != nil {
		return false
	}
	l.requests.Store(id, true)
	return n%2 == 0 || l.Call("refund", arguments).Text() == "ok"
}

func (l *crashLoad) write(n int64) bool {
	return l.Call("write", fmt.Sprintf(`{"n":%d}`, n)).Text() == "ok"
}

func (l *crashLoad) pin(n int64) bool {
	key := pinning.Key{Server: l.Server, Kind: pinning.Tool, Name: fmt.Sprint("tool", n)}
	if l.Request("tools/list", `{"cursor":"`+key.Name+`"}`).Message().Result.Tools == nil {
		return false
	}
	l.pins.Store(key.Name, false)
	review, err := admin.DiffPin.Call(l.T.Context(), l.operator, admin.PinVersion{Key: key})
	if err == nil {
		_, err = admin.ApprovePin.Call(l.T.Context(), l.operator, admin.PinDecision{PinVersion: admin.PinVersion{Key: key, Digest: review.To}})
	}
	l.pins.Store(key.Name, err == nil)
	return err == nil
}

// checkLog reads the audit log as the kill left it.
func (l *crashLoad) checkLog(t *testing.T) {
	contains(t, l.Do("audit", "verify"), "intact")
	logged := map[string]bool{}
	for _, r := range rig.JSON[[]audit.Record](l.Toolpin, "audit", "tail", "-n", "0") {
		switch {
		case r.Event == audit.Checkpoint:
			logged[r.DecisionID] = true
		case r.Action == "approve":
			logged[r.Approval], logged[r.Tool] = true, true
		}
	}
	for _, call := range l.Upstream.Calls() {
		if id := call.HTTP.Header.Get("x-toolpin-decision-id"); call.Params.Name == "write" && !logged[id] {
			t.Errorf("call %s ran without a checkpoint", id)
		}
	}
	for _, acknowledged := range []*sync.Map{&l.requests, &l.pins} {
		for name, approved := range acknowledged.Range {
			if approved == true && !logged[name.(string)] {
				t.Errorf("the approval of %s is not in the log", name)
			}
		}
	}
}

func (l *crashLoad) checkState(t *testing.T) {
	states, used := map[any]string{}, 0
	for _, pin := range rig.JSON[[]admin.Pin](l.Toolpin, "pins", "list") {
		states[pin.Name] = string(pin.State)
	}
	for _, request := range rig.JSON[[]admin.Approval](l.Toolpin, "approvals", "list") {
		states[request.ID] = string(request.State)
		if request.State == "used" {
			used++
		}
	}
	for _, acknowledged := range []*sync.Map{&l.requests, &l.pins} {
		for name, approved := range acknowledged.Range {
			if state := states[name]; state != "approved" && state != "used" && (state != "pending" || approved == true) {
				t.Errorf("%s is %q after the restart; acknowledged as approved: %t", name, state, approved)
			}
		}
	}
	for _, call := range l.Upstream.Calls() {
		if call.Params.Name == "refund" {
			used--
		}
	}
	if used < 0 {
		t.Errorf("%d calls ran on grants that can be used again", -used)
	}
}
