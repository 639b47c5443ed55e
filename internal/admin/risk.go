package admin

import (
	"path"
	"slices"

	"toolpin/internal/scan"
	"toolpin/pinning"
)

// A rank says how risky something is. A higher one comes first.
type rank int

const (
	riskOfLayout rank = iota
	riskOfOther
	riskOfText
	riskOfWidening
	riskOfNew
	riskOfHint
	riskOfCatchAll
	riskOfCode
	riskOfFreeing
	riskOfWarning
	riskOfHidden
)

// Power is something that a definition can do, or admits to, and could not before.
type Power string

// The powers.
const (
	RunsCode     Power = "runs code"
	TakesAnySQL  Power = "takes any SQL"
	TakesAnyURL  Power = "takes any URL"
	Writes       Power = "no longer read-only"
	Destroys     Power = "may be destructive"
	NewDestroyer Power = "new and destructive"
	ReachesOut   Power = "may reach outside systems"
	TakesUnknown Power = "accepts undeclared arguments"
)

// powers lists them all, the weightiest first.
var powers = []Power{RunsCode, TakesAnySQL, TakesAnyURL, NewDestroyer, Writes, Destroys, ReachesOut, TakesUnknown}

func (p Power) risk() rank {
	switch p {
	case RunsCode:
		return riskOfCode
	case TakesAnySQL, TakesAnyURL:
		return riskOfCatchAll
	case TakesUnknown:
		return riskOfWidening
	default:
		return riskOfHint
	}
}

var (
	powerByCatchAll = map[string]Power{"any code": RunsCode, "any command": RunsCode, "any SQL": TakesAnySQL, "any URL": TakesAnyURL}
	// powerByHint is keyed by a hint and its new value.
	powerByHint = map[[2]string]Power{
		{"annotations.readOnlyHint", "false"}: Writes, {"annotations.destructiveHint", "true"}: Destroys, {"annotations.openWorldHint", "true"}: ReachesOut,
	}
)

// powerOf returns the power that a change gives, or "".
func powerOf(d *pinning.Difference) Power {
	if d.Class == pinning.Widened && d.Path == "inputSchema.additionalProperties" {
		return TakesUnknown
	}
	return powerByHint[[2]string{d.Path, d.After}]
}

// Gain is a power, and the definitions that gain it.
type Gain struct {
	Power   Power    `json:"power"`
	Members []Member `json:"members"`
}

// gainsOf returns who gains each power, the weightiest first.
func gainsOf(entries []*entry) []Gain {
	gains := []Gain{}
	for _, power := range powers {
		gain := Gain{Power: power}
		for _, e := range entries {
			if argument, gained := e.powers[power]; gained && !e.Unserved {
				member := e.member()
				member.Argument = argument
				gain.Members = append(gain.Members, member)
			}
		}
		if gain.Members != nil {
			gains = append(gains, gain)
		}
	}
	return gains
}

// weigh sets the entry's powers, and the risk that is its own even where its changes are shared.
func (e *entry) weigh(v *pinning.Version) {
	e.powers = map[Power]string{}
	for i := range e.changes {
		if power := powerOf(&e.changes[i].Difference); power != "" {
			e.powers[power] = ""
		}
	}
	for _, f := range e.findings {
		if power := powerByCatchAll[f.Takes()]; power != "" {
			e.powers[power], e.risk = path.Base(f.Path), max(e.risk, power.risk())
		}
	}
	if e.isUnprecedented() {
		e.risk = max(e.risk, riskOfNew)
	}
	if e.isUnprecedented() && e.Kind == pinning.Tool && saysItDestroys(v) {
		e.powers[NewDestroyer], e.risk = "", max(e.risk, NewDestroyer.risk())
	}
	if e.Origin.IsEscaped() || len(e.Undeclared) > 0 {
		e.risk = max(e.risk, riskOfFreeing)
	}
}

// saysItDestroys reads the definition as it was sent. The hint is MCP's default, so no change and no canonical form has it.
func saysItDestroys(v *pinning.Version) bool {
	if !isHeld(v) {
		return false
	}
	hints := v.Parse().Get("annotations")
	return hints.Get("destructiveHint").IsTrue() && !hints.Get("readOnlyHint").IsTrue()
}

// riskOf returns the highest risk among changes and findings.
func riskOf(changes []Change, findings []scan.Finding) (risk rank) {
	for i := range changes {
		risk = max(risk, riskOfChange(&changes[i].Difference))
	}
	for _, f := range findings {
		risk = max(risk, map[scan.Severity]rank{scan.High: riskOfHidden, scan.Warning: riskOfWarning}[f.Severity])
	}
	return risk
}

func riskOfChange(d *pinning.Difference) rank {
	switch power := powerOf(d); {
	case power != "":
		return power.risk()
	case d.Class == pinning.Widened:
		return riskOfWidening
	case d.Class == pinning.Text:
		return riskOfText
	case slices.Contains([]pinning.Class{pinning.Whitespace, pinning.Icons, pinning.Narrowed}, d.Class):
		return riskOfLayout
	default:
		return riskOfOther
	}
}
