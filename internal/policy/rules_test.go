package policy

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"toolpin/internal/decision"
	"toolpin/internal/strictjson"
)

func requiring(expression string) *Tool {
	return crm("owner: support, risk: low, dataDomains: [customers], rules: [{require: " + strconv.Quote(expression) + ", message: Ask first.}]").Tool("t")
}

func callWith(args string) *Facts {
	return &Facts{
		Caller: &Caller{User: "ann", Actors: []string{"planner"}, Claims: map[string]any{"groups": []any{"ops"}, "level": 3.0, "id": float64(1 << 53)}},
		Args:   parse(args), ToolName: "t", Digest: "tp1:0", Definition: func() strictjson.Value { return parse(`{"annotations":{"readOnlyHint":true}}`) },
		Now: time.Date(2030, 1, 2, 9, 0, 0, 0, time.UTC),
	}
}

// outcome tells a rule that is false from one that cannot be evaluated.
func outcome(d *decision.Denial) string {
	switch {
	case d == nil:
		return "true"
	case d.Reason != decision.RuleDenied:
		return string(d.Reason)
	case d.Text == "Ask first.":
		return "false"
	default:
		return "error"
	}
}

func TestRules(t *testing.T) {
	wide := "{" + strings.Repeat(`"#":0,`, 20)
	for i := range 20 {
		wide = strings.Replace(wide, "#", fmt.Sprint("k", i), 1)
	}
	for _, c := range [][3]string{
		{`args.to.endsWith("@acme.example")`, `{"to":"a@acme.example"}`, "true"},
		{`args.to.endsWith("@acme.example")`, `{"to":"a@evil.example"}`, "false"},
		{`args.to.endsWith("@acme.example")`, `{}`, "error"},
		{`args.to.endsWith("@acme.example")`, `{"to":["a@acme.example"]}`, "error"},
		{`args.ok`, `{"ok":"yes"}`, "error"},
		{`args.?n.orValue(0) < 5 && !has(args.x) && !("x" in args) && size(args) == 0`, `{}`, "true"},
		{`args.a.all(x, x.n > 0) && args.a[1].n == 2 && args.z == null`, `{"a":[{"n":1},{"n":2}],"z":null}`, "true"},
		{`args.o == {"a": [1]} && {"a": [1]} == args.o && args.o != {"a": [2]} && type(args.o) == map && type(args.o.a) == list`, `{"o":{"a":[1.0]}}`, "true"},
		{`(args.a + ["c"]).join("") == "abc" && args.a.map(x, x.upperAscii()) == ["A", "B"]`, `{"a":["a","b"]}`, "true"},
		{`args.s.matches("^a+$") && args.s < "b"`, `{"s":"aa"}`, "true"},
		{`type(args.o) == map && !has(args.o.admin)`, `{"o":"{\"admin\":true}"}`, "false"},
		{`!args.?o.?admin.orValue(false)`, `{"o":[{"admin":true}]}`, "error"},
		{`!args.?o.?admin.orValue(false) && !has(args.o.admin)`, `{"o":null}`, "true"},
		{`args.s < 5`, `{"s":"1"}`, "error"},
		{`tool.name == "t" && tool.digest != "" && tool.definition.annotations.readOnlyHint`, `{}`, "true"},
		{`server.name == "crm" && server.owner == "support" && server.risk == "low" && "customers" in server.dataDomains && server.environment == ""`, `{}`, "true"},
		{`now.getHours() == 9 && now.getHours("Europe/Berlin") == 10 && now > timestamp("2030-01-01T00:00:00Z")`, `{}`, "true"},
		{`caller.user == "ann" && "ops" in caller.claims.groups && caller.claims.level >= 3 && "planner" in caller.actors && !has(caller.peer)`, `{}`, "true"},
		{`caller.tenant != "globex"`, `{}`, "unauthenticated"},
		{`caller.tenant == "acme" || caller.user == "ann"`, `{}`, "true"},
		{`!has(caller.tenant) && has(caller.user) && caller.?tenant.orValue("none") == "none"`, `{}`, "true"},

		{`args.n == 100 && args.n <= 100 && args.n + 1 == 101 && args.n in [100]`, `{"n":1e2}`, "true"},
		{`args.n == 100 && args.n < 100.5 && args.n == 100.0`, `{"n":100.0}`, "true"},
		{`args.n <= 0.1 && args.n == 0.1`, `{"n":0.10}`, "true"},
		{`args.n <= 9007199254740992`, `{"n":9007199254740993}`, "false"},
		{`args.n <= 9007199254740992.0`, `{"n":9007199254740993}`, "false"},
		{`args.n == 9007199254740993.0 && args.n != 9007199254740992.0`, `{"n":9007199254740993.0}`, "true"},
		{`args.n > 9223372036854775807`, `{"n":9223372036854775808}`, "true"},
		{`18446744073709551615u < args.n`, `{"n":18446744073709551616}`, "true"},
		{`"é" != "" && args.n > 1e30 && -1e30 > args.m && args.e == 1e30 && 1e30 in [args.e]`, `{"n":1000000000000000000000000000001,"m":-2e30,"e":10e29}`, "true"},
		{`args.a == args.b`, `{"a":1000000000000000000000000000001,"b":1000000000000000000000000000002}`, "false"},
		{`args.n == caller.claims.id`, `{"n":9007199254740993}`, "error"},
		{`args.n <= 100`, `{"n":1e999}`, "false"},
		{`args.n - 1 < 100`, `{"n":1e30}`, "error"},
		{`args.n <= 100`, `{"n":100.00000000000000000001}`, "error"},
		{`!(1 in args.a)`, `{"a":[1.00000000000000000001]}`, "error"},

		{`args.n < 5`, `{"n":1,"N":9}`, "error"},
		{`args.n < 5`, wide + `"N":9,"n":1}`, "error"},
		{`args.n < 5`, wide + `"n":1}`, "true"},
		{`args.n < 5`, `{"n":1,"x":1,"X":2}`, "true"},
		{`!has(args.force) || true`, `{"Force":true}`, "error"},
		{`!("mask" in args.o)`, `{"o":{"maſK":true}}`, "error"},
		{`args.?force.orValue(false) == false`, `{"FORCE":true}`, "error"},
		{`args.all(k, k != "force")`, `{"Force":true}`, "error"},
		{`args.all(k, k != "force")`, `{"Other":true}`, "true"},
		{`args != {"force": true}`, `{"Force":true}`, "error"},
	} {
		if d := denial(requiring(c[0]).CheckRules(callWith(c[1]))); outcome(d) != c[2] {
			t.Errorf("%s on %s: got %+v, want %s", c[0], c[1], d, c[2])
		}
	}
}

func TestIntegersCompareExactlyInAnySpelling(t *testing.T) {
	tool := requiring(`(args.a < args.b) == args.less && (args.a == args.b) == args.same && (args.a >= args.b) != args.less`)
	rapid.Check(t, func(t *rapid.T) {
		base := new(big.Int).Lsh(big.NewInt(rapid.Int64Range(-1, 1).Draw(t, "sign")), rapid.SampledFrom([]uint{0, 53, 63, 64, 100}).Draw(t, "bits"))
		near := func() (*big.Int, string) {
			n := new(big.Int).Add(base, big.NewInt(rapid.Int64Range(-2, 2).Draw(t, "offset")))
			return n, n.String() + rapid.SampledFrom([]string{"", ".0", "e0", ".00E+0"}).Draw(t, "spelling")
		}
		a, first := near()
		b, second := near()
		args := fmt.Sprintf(`{"a":%s,"b":%s,"less":%v,"same":%v}`, first, second, a.Cmp(b) < 0, a.Cmp(b) == 0)
		expect(t, denial(tool.CheckRules(callWith(args))), pass, args)
	})
}

func TestCostLimitStopsQuadraticRules(t *testing.T) {
	large := callWith(`{"a":[` + strings.Repeat("0,", 20_000) + `0],"s":"` + strings.Repeat("x", 100_000) + `"}`)
	for _, expression := range []string{
		`args.a.all(x, args.a.all(y, x == y))`, `args.a.all(x, x in args.a)`, `args.a.all(x, size(args.s) > x)`, `args.a.all(x, args.a == args.a)`,
	} {
		if d := denial(requiring(expression).CheckRules(large)); outcome(d) != "error" || !strings.Contains(d.Detail, "cost limit") {
			t.Errorf("%s: got %+v", expression, d)
		}
	}
	expect(t, denial(requiring(`args.a.all(x, x < 1 && "a" in args)`).CheckRules(large)), pass)
}

func TestDenialsQuoteNoValue(t *testing.T) {
	for _, expression := range []string{`args[args.s] == 1`, `timestamp(args.s) < now`, `int(args.s) > 0`, `{"a": true}[args.s]`, `now.getHours(args.s) > 0`, `args.s`} {
		d := denial(requiring(expression).CheckRules(callWith(`{"s":"hunter2"}`)))
		if outcome(d) != "error" || strings.Contains(fmt.Sprint(d), "hunter2") {
			t.Errorf("%s: got %+v", expression, d)
		}
	}
}

func TestClaimsNeedAToken(t *testing.T) {
	anonymous := &Facts{Caller: &Caller{}}
	expect(t, denial(requiring(`!("suspended" in caller.claims)`).CheckRules(anonymous)), decision.Unauthenticated)
	expect(t, denial(requiring(`!has(caller.claims) && size(args) == 0`).CheckRules(anonymous)), pass)
}

func TestToolsHaveTheServersRulesAndOnlyTheirOwn(t *testing.T) {
	s := crm(`rules: [{require: args.n > 0}], tools: {a: {rules: [{require: args.n < 5}]}, b: {rules: [{require: args.n > 5}]}}`)
	for call, want := range map[[2]string]decision.Reason{
		{"a", "0"}: decision.RuleDenied, {"a", "1"}: pass, {"a", "9"}: decision.RuleDenied, {"b", "9"}: pass, {"other", "0"}: decision.RuleDenied, {"other", "5"}: pass,
	} {
		expect(t, denial(s.Tool(call[0]).CheckRules(callWith(`{"n":`+call[1]+`}`))), want, call)
	}
}

func TestRuleThatMentionsResultWaitsForIt(t *testing.T) {
	tool, f := requiring(`size(result.structuredContent.rows) <= args.limit`), callWith(`{"limit":1}`)
	if !tool.HasResultRules() || requiring(`args.result == "result"`).HasResultRules() {
		t.Error("rules are sorted wrongly")
	}
	expect(t, denial(tool.CheckRules(f)), pass)
	expect(t, tool.CheckResult(f, parse(`{"structuredContent":{"rows":[1]}}`)), pass)
	expect(t, tool.CheckResult(f, parse(`{"structuredContent":{"rows":[1,2]}}`)), decision.RuleDenied)
	expect(t, tool.CheckResult(f, parse(`{"content":[]}`)), decision.RuleDenied)
}

func TestConditionAnswersOrDenies(t *testing.T) {
	const contract = "permissionClass: irreversible-write, policy: {approvalWhen: '%s'}"
	tool := toolWith(fmt.Sprintf(contract, `args.amount > 100`))
	for args, want := range map[string]string{`{"amount":101}`: "true true", `{"amount":100}`: "false true", `{}`: "false error"} {
		if needed, d := tool.Consent(callWith(args)); fmt.Sprint(needed.Roles != nil, " ", outcome(d)) != want {
			t.Errorf("%s: got %v and %+v", args, needed, d)
		}
	}
	_, err := compile("servers: {crm: {tools: {t: {" + fmt.Sprintf(contract, `result.isError`) + "}}}}")
	if err == nil || !strings.Contains(err.Error(), "cannot read result") {
		t.Errorf("a condition that reads the result: %v", err)
	}
}
