package simulation

import (
	"fmt"
	"slices"

	"toolpin/config"
	"toolpin/e2e/memrig"
	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/internal/operator"
	"toolpin/internal/policy"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
)

// operate reports whether toolpin accepted an operator's action. The model follows only those.
func operate[In, Out any](w *world, what string, op admin.Op[In, Out], in In) (Out, bool) {
	r := w.replica()
	out, err := memrig.Try(r, memrig.LocalToken, op, in)
	w.step("an operator %s at %s: %v", what, w.name(r), err == nil)
	return out, err == nil
}

func (w *world) pinDecision(d definition) admin.PinDecision {
	value, err := strictjson.ParseString(d.text(), strictjson.Ceiling)
	rig.Must(w.T, err)
	key := pinning.Key{Server: rig.Name, Kind: pinning.Tool, Name: d.tool}
	return admin.PinDecision{PinVersion: admin.PinVersion{Key: key, Digest: pinning.DigestOf(pinning.Tool, value)}}
}

// reviewPin approves what the server serves, or some other version, of a tool that toolpin does not show as approved.
func (w *world) reviewPin() {
	pins := memrig.Do(w.replica(), admin.ListPins, admin.PinFilter{})
	pins = slices.DeleteFunc(pins, func(p admin.Pin) bool { return p.State == pinning.Approved || w.model.pins[p.Name] == nil })
	if len(pins) == 0 {
		return
	}
	tool := pick(w, pins).Name
	d := definition{tool, w.model.pins[tool].served}
	if w.oneIn(3) {
		d.version = w.random.IntN(versions)
	}
	decision := w.pinDecision(d)
	decision.Replace = w.oneIn(4)
	if _, done := operate(w, fmt.Sprintf("approves %s (replace: %v)", d.mark(), decision.Replace), admin.ApprovePin, decision); done {
		w.reach("drift approved", w.model.pins[tool].drift[d.version])
		w.model.approve(d, decision.Replace)
	}
}

func (w *world) distrustPin() {
	d := definition{pick(w, tools), w.random.IntN(versions)}
	if w.oneIn(3) {
		if _, done := operate(w, "revokes "+d.tool, admin.RevokePin, w.pinDecision(d)); done {
			w.model.pins[d.tool].revoke()
		}
	} else if _, done := operate(w, "rejects "+d.mark(), admin.RejectPin, w.pinDecision(d)); done {
		w.model.pins[d.tool].reject(d.version)
	}
}

func (w *world) block() {
	tool := pick(w, tools)
	if _, done := operate(w, "blocks "+tool, admin.Block, policy.Block{Server: rig.Name, Tool: config.Glob(tool)}); done {
		w.model.blocked[tool] = true
	}
}

func (w *world) unblock() {
	blocks := memrig.Do(w.replica(), admin.ListBlocks, admin.None{})
	if len(blocks) == 0 {
		return
	}
	tool := pick(w, blocks).Tool
	if _, done := operate(w, "unblocks "+string(tool), admin.Unblock, policy.Block{Server: rig.Name, Tool: tool}); done {
		delete(w.model.blocked, string(tool))
	}
}

func (w *world) issueCredentials() {
	for _, user := range users {
		w.addKey(user)
	}
	w.addOperator()
}

func (w *world) addKey(user string) {
	if key, done := operate(w, "creates a key for "+user, admin.CreateKey, admin.KeyOrder{KeySpec: policy.KeySpec{User: user}}); done {
		w.keys = append(w.keys, &credential{id: key.ID, user: user, secret: key.Secret})
	}
}

func (w *world) replaceKey() {
	key := w.newestKey(pick(w, users))
	if _, done := operate(w, "revokes the key of "+key.user, admin.RevokeKey, admin.Target{ID: key.id}); done {
		key.revoked = true
	}
	w.addKey(key.user)
}

func (w *world) addOperator() {
	name := fmt.Sprint("approver", len(w.steps))
	if added, done := operate(w, "adds "+name, admin.AddOperator, admin.OperatorOrder{Operator: operator.Operator{Name: name, Roles: []string{"approver"}}}); done {
		w.operators = append(w.operators, &credential{id: name, secret: added.Token})
	}
}

func (w *world) replaceOperator() {
	approver := w.operators[len(w.operators)-1]
	if _, done := operate(w, "removes "+approver.id, admin.RemoveOperator, admin.Target{ID: approver.id}); done {
		approver.revoked = true
	}
	w.addOperator()
}

func (w *world) decideCall() {
	if len(w.requests) == 0 {
		return
	}
	r, asked, approver := w.replica(), pickRecent(w, w.requests), w.operators[len(w.operators)-1]
	if !w.oneIn(4) {
		w.requests = slices.DeleteFunc(w.requests, func(other request) bool { return other.id == asked.id })
	}
	if w.oneIn(6) {
		approver = pick(w, w.operators)
	}
	op, approves := admin.ApproveCall, !w.oneIn(8)
	if !approves {
		op = admin.DenyCall
	}
	_, err := memrig.Try(r, approver.secret, op, admin.Target{ID: asked.id})
	w.step("%s votes %v on %s at %s: %v", approver.id, approves, asked.call, w.name(r), err == nil)
	switch {
	case err != nil:
	case approver.revoked || w.model.held:
		w.broken("a vote counted from a removed operator, or on a restore that nobody has confirmed")
	case approves:
		w.model.grants = append(w.model.grants, &grant{id: asked.id, deed: asked.deed(), by: approver, at: r})
		if !w.oneIn(4) {
			w.call(w.replica(), asked.call)
		}
	default:
		w.model.grants = slices.DeleteFunc(w.model.grants, func(g *grant) bool { return g.id == asked.id })
	}
}
