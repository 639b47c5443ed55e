package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"toolpin/config"
)

// Setting is a sort of setting that names tools.
type Setting string

// The settings. A ToolsEntry is a key of a server's `tools`, and a CELRule compares tool.name with a string.
const (
	DenyRule   Setting = "deny"
	AllowRule  Setting = "allow"
	BlockOrder Setting = "block"
	ToolsEntry Setting = "tools"
	CELRule    Setting = "rule"
	KeyScope   Setting = "key"
)

// Mention is one name or glob in a setting.
type Mention struct {
	Setting Setting `json:"setting"`
	// Servers holds one name, but for a block or a virtual key.
	Servers config.Globs `json:"servers"`
	Kind    TargetKind   `json:"kind"`
	Name    config.Glob  `json:"name"`
	// What names the setting for people, and Where is its line in the config, or who stored it.
	What  string `json:"what"`
	Where string `json:"where"`

	// rule tells a server's rules apart, since several can share a line. It is 0 for what is in none.
	rule int
}

func (m Mention) String() string { return fmt.Sprintf("%s %q (%s)", m.What, m.Name, m.Where) }

// Covers reports whether the setting names this target on this server.
func (m Mention) Covers(server string, t Target) bool {
	return m.Kind == t.Kind && m.Servers.Match(server) && m.Name.Match(t.Name)
}

// SharesRule reports whether two names on one server stand in the same rule.
func (m Mention) SharesRule(other Mention) bool { return m.rule != 0 && m.rule == other.rule }

// Restricts reports whether a tool is freer without the setting.
func (m Mention) Restricts() bool { return m.Setting != AllowRule && m.Setting != KeyScope }

// Mentions returns every name of a tool or a prompt in a config.
func Mentions(cfg *config.Config) (all []Mention) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Servers)) {
		found := mentions{server: config.Glob(name)}
		found.inServer(cfg.Servers[name])
		all = append(all, found.all...)
	}
	for _, b := range cfg.Blocks {
		all = append(all, Mention{Setting: BlockOrder, Servers: config.Globs{b.Server}, Kind: ToolTarget, Name: b.Tool, What: "block", Where: b.Where()})
	}
	return all
}

// Mentions returns the names in the stored blocks.
func (b *Blocks) Mentions() (all []Mention) {
	for _, block := range b.List() {
		all = append(all, Mention{Setting: BlockOrder, Servers: config.Globs{block.Server}, Kind: ToolTarget, Name: block.Tool, What: "block", Where: "by " + cmp.Or(block.By, "an operator")})
	}
	return all
}

// Mentions returns the names in the keys that still work.
func (k *VirtualKeys) Mentions() (all []Mention) {
	for _, key := range k.List() {
		expired := !key.ExpiresAt.IsZero() && !key.ExpiresAt.After(time.Now())
		if expired || !key.RevokedAt.IsZero() {
			continue
		}
		servers := key.Servers
		if servers == nil {
			servers = config.Globs{"*"}
		}
		for _, tool := range key.Tools {
			all = append(all, Mention{Setting: KeyScope, Servers: servers, Kind: ToolTarget, Name: tool, What: "virtual key", Where: "id " + key.ID})
		}
	}
	return all
}

// mentions collects those of one server's section.
type mentions struct {
	server config.Glob
	all    []Mention
}

func (m *mentions) add(setting Setting, what string, at config.Pos, kind TargetKind, names ...config.Glob) {
	rule := len(m.all) + 1
	for _, name := range names {
		m.all = append(m.all, Mention{Setting: setting, Servers: config.Globs{m.server}, Kind: kind, Name: name, What: what, Where: at.Where(), rule: rule})
	}
}

func (m *mentions) inServer(s *config.Server) {
	m.inAccessRules(DenyRule, s.Deny)
	m.inAccessRules(AllowRule, s.Allow)
	for _, name := range slices.Sorted(maps.Keys(s.Tools)) {
		m.add(ToolsEntry, s.Tools[name].Noun(), s.Tools[name].Pos, ToolTarget, config.Glob(name))
	}
	// Tools share the conditions that they inherit.
	seen := map[[2]string]bool{}
	condition := func(at config.Pos, expression string) {
		if key := [2]string{at.Where(), expression}; expression != "" && !seen[key] {
			seen[key] = true
			m.add(CELRule, "condition", at, ToolTarget, toolNamesIn(expression)...)
		}
	}
	for _, rule := range s.Rules {
		condition(rule.At("require"), rule.Require)
	}
	for _, t := range s.AllTools() {
		for _, rule := range t.Rules {
			condition(rule.At("require"), rule.Require)
		}
		condition(t.Policy.At("approvalWhen"), t.Policy.ApprovalWhen)
		condition(t.Policy.At("confirmWhen"), t.Policy.ConfirmWhen)
	}
}

func (m *mentions) inAccessRules(setting Setting, rules []config.AccessRule) {
	for _, rule := range rules {
		m.add(setting, string(setting)+" rule", rule.At("tools"), ToolTarget, rule.Tools...)
		m.add(setting, string(setting)+" rule", rule.At("prompts"), PromptTarget, rule.Prompts...)
	}
}

// toolNamesIn returns what a CEL expression looks for in tool.name, where it says so in plain strings.
func toolNamesIn(expression string) (names []config.Glob) {
	env, err := environment()
	if err != nil {
		return nil
	}
	parsed, issues := env.Parse(expression)
	if issues.Err() != nil {
		return nil
	}
	ast.PreOrderVisit(parsed.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		call := e.AsCall()
		form, operands := nameTests[call.FunctionName()], call.Args()
		if call.IsMemberFunction() {
			operands = append([]ast.Expr{call.Target()}, operands...)
		}
		if form == "" || !slices.ContainsFunc(operands, isToolName) {
			return
		}
		for _, operand := range operands {
			for _, value := range append([]ast.Expr{operand}, operand.AsList().Elements()...) {
				if value.Kind() != ast.LiteralKind {
					continue
				}
				if text, ok := value.AsLiteral().Value().(string); ok {
					names = append(names, config.Glob(fmt.Sprintf(form, text)))
				}
			}
		}
	}))
	return names
}

// nameTests gives the glob that each of CEL's tests of a string stands for.
var nameTests = map[string]string{
	operators.Equals: "%s", operators.NotEquals: "%s", operators.In: "%s", "startsWith": "%s*", "endsWith": "*%s", "contains": "*%s*",
}

func isToolName(e ast.Expr) bool {
	return e.Kind() == ast.SelectKind && e.AsSelect().FieldName() == "name" && e.AsSelect().Operand().AsIdent() == "tool"
}
