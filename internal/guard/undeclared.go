package guard

import (
	"fmt"
	"maps"
	"slices"

	"toolpin/config"
	"toolpin/internal/decision"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
	"toolpin/schema"
)

// An undeclared lists the arguments that a tool's contract names, and its definition does not declare.
// After a typo or a rename, the check would otherwise pass every call.
type undeclared struct {
	bound, destinations []string
	// unconfined says that no URL argument is left to check, or no email argument.
	unconfined bool
}

// undeclaredOf leaves out what the tool has from a default contract, which is written for tools that differ.
func (s *server) undeclaredOf(name string, version *pinning.Version) undeclared {
	t := s.tool(name)
	if t == s.otherTools || len(t.Bind) == 0 && t.Egress == nil {
		return undeclared{}
	}
	if known, ok := t.undeclared.Load(version.Digest); ok {
		return known.(undeclared)
	}
	// The contract's schema can declare more names, but closes no object that the definition leaves open.
	inputs := []strictjson.Value{version.Parse().Get("inputSchema"), t.inputText}
	m, pinned, both := undeclared{}, schema.Root(inputs[:1]), schema.Root(inputs)
	// A line can hold both contracts, so the place alone does not tell them apart.
	if t.At("bind").Where() != s.otherTools.At("bind").Where() || !maps.Equal(t.Bind, s.otherTools.Bind) {
		m.bound = matching(matching(s.policy.Tool(name).Bound(), pinned.Lacks), both.Lacks)
	}
	if t.Egress != nil && t.Egress != s.otherTools.Egress {
		for _, paths := range [][]string{t.Egress.URLs, t.Egress.Emails} {
			missing := matching(matching(paths, pinned.LacksPath), both.LacksPath)
			m.destinations, m.unconfined = append(m.destinations, missing...), m.unconfined || len(paths) > 0 && len(missing) == len(paths)
		}
	}
	// A server can make unreviewed versions without end.
	if version.Ruling == pinning.Accepted {
		t.undeclared.Store(version.Digest, m)
	}
	return m
}

func matching(names []string, match func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !match(name) })
}

func (p *plan) checkDeclared() (config.Pos, *decision.Denial) {
	const text = "This tool's contract names arguments that the tool does not take, so its calls cannot be checked. Do not retry; ask an operator to correct the contract."
	switch m := p.visit.server.undeclaredOf(p.call.Tool, p.definition.version); {
	case len(m.bound) > 0:
		return p.tool.At("bind"), decision.Deny(decision.RuleDenied, text).Because("%s", undeclaredText("bind", m.bound))
	case m.unconfined:
		return p.tool.At("egress"), decision.Deny(decision.EgressDenied, text).Because("%s", undeclaredText("egress", m.destinations))
	default:
		return config.Pos{}, nil
	}
}

// Undeclared says which arguments the contract names in vain, for the version to review.
func (g *Guard) Undeclared(pin *pinning.Pin) (flags []string) {
	s, version := g.Snapshot().servers[pin.Server], pin.Version(pin.Observed())
	if s == nil || pin.Kind != pinning.Tool || version == nil || version.Flag != "" {
		return nil
	}
	m := s.undeclaredOf(pin.Name, version)
	if len(m.bound) > 0 {
		flags = append(flags, undeclaredText("bind", m.bound))
	}
	if len(m.destinations) > 0 {
		flags = append(flags, undeclaredText("egress", m.destinations))
	}
	return flags
}

func undeclaredText(key string, names []string) string {
	return fmt.Sprintf("%s names arguments that the tool does not declare: %q", key, names)
}
