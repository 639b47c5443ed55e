package simulation

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"toolpin/e2e/memrig"
	"toolpin/e2e/rig"
)

// The model knows only what operators decided and what the server sent and ran. It gives the
// most that toolpin may trust. No fault adds to that, but for a kill and then a restore: see [model.restore].

var (
	users = []string{"ann", "bob"}
	tools = []string{"read", "extra", "note", "pay"}
)

// versions is how many definitions each tool can have.
const versions = 3

func configIn(mode string) string {
	return rig.Config("mode: "+mode, `allow: [{users: [ann]}, {users: [bob], tools: [read, note, pay]}]
tools:
  read: {rules: [{require: "args.n < 100"}]}
  note: {permissionClass: reversible-write, policy: {confirm: false}, execution: {idempotency: required}}
  pay: {permissionClass: irreversible-write}`)
}

type definition struct {
	tool    string
	version int
}

// mark is the text by which a definition is found in a response.
func (d definition) mark() string { return fmt.Sprintf("%s-v%d", d.tool, d.version) }

func (d definition) text() string {
	return fmt.Sprintf(`{"name":%q,"description":%q,"inputSchema":{"type":"object","properties":{"n":{"type":"integer"}}}}`, d.tool, d.mark())
}

// A credential is a virtual key or an operator's token.
type credential struct {
	id, user, secret string
	revoked          bool
}

type call struct {
	key             *credential
	server          string
	tool, arguments string
	// idempotencyKey is set for note alone.
	idempotencyKey string
}

func (c call) String() string {
	return fmt.Sprintf("%s's %s/%s %s %s", c.key.user, c.server, c.tool, c.arguments, c.idempotencyKey)
}

// A deed is what must be done once: a payment for each approval, or a note for each idempotency key.
type deed struct{ user, tool, name string }

func (c call) deed() deed {
	if c.tool == "note" {
		return deed{c.key.user, c.tool, c.idempotencyKey}
	}
	return deed{c.key.user, c.tool, c.arguments}
}

// The arguments that no tool, and that read's rule, may let through. The rule cannot be evaluated on the last.
const (
	mistyped = `{"n":"one"}`
	tooMuch  = `{"n":100}`
	lacking  = `{}`
)

type pin struct {
	// served is the version last listed.
	served int
	// drift holds the versions that were listed beside an approved one, and that nobody has decided on.
	approved, rejected, drift map[int]bool
	// unreviewed also holds those that were listed while none was approved.
	unreviewed map[int]bool
}

type grant struct {
	id string
	deed
	by              *credential
	at              *memrig.Replica
	used, givenBack bool
}

type model struct {
	pins    map[string]*pin
	blocked map[string]bool
	grants  []*grant
	// noted holds when the server got each note that it has, or may have, run. unlogged are those whose records a kill may have lost.
	noted    map[deed]time.Time
	unlogged []deed
	// firstUse holds until the first listing. held holds from a restore to its confirmation.
	firstUse, held bool
	// restored and storeBroken say that toolpin may rightly trust less than the model does.
	restored, storeBroken, everBroken bool
}

func newModel() *model {
	return &model{pins: map[string]*pin{}, blocked: map[string]bool{}, noted: map[deed]time.Time{}, firstUse: true}
}

func (m *model) list(listed []definition) {
	for _, d := range listed {
		p := m.pins[d.tool]
		if p == nil {
			p = &pin{approved: map[int]bool{}, rejected: map[int]bool{}, drift: map[int]bool{}, unreviewed: map[int]bool{}}
			m.pins[d.tool] = p
		}
		p.served = d.version
		switch {
		case m.firstUse:
			p.approved[d.version] = true
		case p.approved[d.version] || p.rejected[d.version]:
		case len(p.approved) > 0:
			p.drift[d.version], p.unreviewed[d.version] = true, true
		default:
			p.unreviewed[d.version] = true
		}
	}
	m.firstUse = m.firstUse && len(listed) == 0
}

func (m *model) isApproved(d definition) bool {
	return m.pins[d.tool] != nil && m.pins[d.tool].approved[d.version]
}

func (m *model) approve(d definition, replace bool) {
	p, version := m.pins[d.tool], d.version
	if m.restored {
		clear(p.drift) // The approval that it drifted from may be lost, and this one then is the first.
	}
	if replace && p.approved[p.served] {
		p.served = version // The operator says that this one has taken its place.
	}
	if replace {
		clear(p.approved)
	}
	p.approved[version] = true
	delete(p.rejected, version)
	delete(p.drift, version)
	delete(p.unreviewed, version)
}

func (p *pin) reject(version int) {
	p.rejected[version] = true
	delete(p.approved, version)
	delete(p.drift, version)
	delete(p.unreviewed, version)
}

func (p *pin) revoke() {
	maps.Copy(p.rejected, p.approved)
	clear(p.approved)
	clear(p.drift)
}

// logDelay is how much of the audit log a kill can lose.
const logDelay = 100 * time.Millisecond

func (m *model) kill() {
	for d, at := range m.noted {
		if time.Since(at) <= logDelay {
			m.unlogged = append(m.unlogged, d)
		}
	}
}

// restore forgets the notes that neither the store nor a log may have. A note needs no approval, so its repeat runs.
func (m *model) restore() {
	for _, d := range m.unlogged {
		delete(m.noted, d)
	}
	m.grants, m.unlogged, m.firstUse, m.held, m.restored = nil, nil, false, true, true
}

func (m *model) unusedGrant(d deed) *grant {
	i := slices.IndexFunc(m.grants, func(g *grant) bool { return g.deed == d && !g.used && !g.by.revoked })
	if i < 0 {
		return nil
	}
	return m.grants[i]
}

// An objection is a fact that forbids a call, and the reasons that toolpin may give for it.
type objection struct {
	fact    string
	reasons []string
}

var pinReasons = []string{"tool_unlisted", "tool_pending", "tool_drifted", "tool_rejected"}

// objections returns all that forbids a call.
func (m *model) objections(c call) (found []objection) {
	object := func(holds bool, fact string, reasons ...string) {
		if holds {
			found = append(found, objection{fact, reasons})
		}
	}
	p := m.pins[c.tool]
	object(c.server != rig.Name, "the server is not registered", "server_unregistered")
	object(m.held, "the restore is not confirmed", "store_unavailable")
	object(c.key.revoked, "the key is revoked", "unauthenticated")
	object(m.blocked[c.tool], "the tool is blocked", "blocked")
	object(c.key.user == "bob" && c.tool == "extra", "no rule allows it", "not_allowed")
	object(p == nil, "the tool was never listed", "tool_unlisted")
	object(p != nil && !p.approved[p.served], "the definition last served is not approved", pinReasons[1:]...)
	object(p != nil && len(p.drift) > 0, "drift awaits review", "tool_drifted", "tool_rejected")
	object(c.arguments == mistyped, "the arguments do not fit", "invalid_arguments")
	object(c.tool == "read" && (c.arguments == tooMuch || c.arguments == lacking), "the rule is not true", "rule_denied")
	object(c.tool == "note" && !m.noted[c.deed()].IsZero(), "its idempotency key is used", "", "call_in_progress", "outcome_unknown", "idempotency_conflict")
	object(c.tool == "pay" && m.unusedGrant(c.deed()) == nil, "it has no unused approval", "approval_required", "not_allowed")
	return found
}

// explains reports whether something in the history accounts for a denial's reason. "" is a replay.
func (m *model) explains(c call, reason string) bool {
	gives := func(o objection) bool { return slices.Contains(o.reasons, reason) }
	switch {
	case slices.ContainsFunc(m.objections(c), gives):
		return true
	case reason == "store_unavailable":
		return m.storeBroken
	case reason == "call_in_progress", reason == "outcome_unknown":
		return c.tool == "pay" || c.tool == "note"
	case reason == "idempotency_conflict", reason == "":
		return c.tool == "note" && m.restored // The backup may have a note that the model has let go of.
	case reason == "approval_required":
		return c.tool == "pay" // A grant is for one definition.
	case slices.Contains(pinReasons, reason):
		return m.restored || m.everBroken || m.pins[c.tool] != nil && len(m.pins[c.tool].unreviewed) > 0
	default:
		// A restore undoes later keys, and the lifting of a block.
		return m.restored && (reason == "unauthenticated" || reason == "blocked")
	}
}
