package guard

import (
	"maps"
	"slices"
	"strings"

	"toolpin/internal/decision"
	"toolpin/internal/pii"
	"toolpin/schema"
)

// diagnose adds to a tool call's denial what only records need: the personal data that the call carries, and what would let it through.
func (p *plan) diagnose(denial *decision.Denial) (d *decision.Denial) {
	v := p.visit
	if denial == nil || !p.isTool() || v.server == nil || v.unidentified != nil {
		return denial
	}
	defer v.DenyPanic(&d)
	if !p.tokensCounted {
		args, _ := foreteller{v}.retell(p.request.Arguments)
		p.tokens = v.mint.Count(args, v.caller.Tenant)
	}
	switch {
	case denial.Reason == decision.TokenInvalid && p.tool != nil:
		return denial.LiftedBy(p.tool.settingFor(p.tokens))
	case denial.Reason == decision.InvalidArguments && p.call.Args.Exists():
		return denial.LiftedBy("inputSchema")
	case denial.Reason == decision.InvalidArguments && p.isRepairable():
		return denial.LiftedBy("validation.arguments: repair")
	default:
		return denial
	}
}

// settingFor returns what a tool's contract lacks to open these tokens, or "" if they are not the tenant's own.
func (t *tool) settingFor(tokens pii.Tally) string {
	needed := slices.Concat(t.DataClasses, slices.Collect(maps.Keys(tokens)))
	slices.Sort(needed)
	needed = slices.Compact(needed)
	switch {
	case slices.ContainsFunc(needed, func(class string) bool { return !slices.Contains(t.DataClasses, class) }):
		return "dataClasses: [" + strings.Join(needed, ", ") + "]"
	case len(tokens) > 0 && len(t.DataFields) > 0:
		return "dataFields"
	default:
		return ""
	}
}

func (p *plan) isRepairable() bool {
	if p.definition == nil || p.visit.server.RepairsArguments(p.tool.Tool) {
		return false
	}
	repaired := schema.Repair(p.definition.value().Get("inputSchema"), p.forwarded, p.visit.argumentLimits())
	return repaired != p.forwarded && p.definition.accept(repaired) == nil
}
