package config

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestGlobsGiveAToolWhatItWouldSayItself(t *testing.T) {
	for _, c := range [][2]string{
		{`tools: {"x*": {permissionClass: draft}}`, "permissionClass: draft"},
		{`tools: {"x*": {permissionClass: draft, toolId: a}, x: {permissionClass: read-only}}`, "permissionClass: read-only, toolId: a"},
		{`tools: {"x*": {toolId: a}, "*x": {version: b}, "*": {toolId: a}, "y*": {sideEffects: [c]}}`, "toolId: a, version: b"},
		{`tools: {"*": {untrustedResults: true}, x: {untrustedResults: false}}`, ""},
		{`tools: {"*": {policy: {requiredApprovals: [a]}}, x: {policy: {approvalWhen: "true"}}}`, `policy: {requiredApprovals: [a], approvalWhen: "true"}`},
		{`tools: {"*": {permissionClass: irreversible-write}, "x*": {policy: {approvalWhen: "true"}}}`, `permissionClass: irreversible-write, policy: {approvalWhen: "true"}`},
		{`tools: {"*": {credentials: {scope: [a]}}, x: {credentials: {audience: b}}, y: {credentials: {acr: [c]}}}`, "credentials: {scope: [a], audience: b}"},
		{`tools: {"*": {rules: [{require: a}]}, x: {rules: [{require: b}]}}`, "rules: [{require: b}, {require: a}]"},
		{`tools: {"*": {rules: [{require: a}]}, x: {rules: []}}`, "rules: []"},
		{`tools: {"*": {bind: {a: caller.user, b: caller.user}}, x: {bind: {b: caller.agent}}}`, "bind: {a: caller.user, b: caller.agent}"},
		{`tools: {"*": {egress: {domains: [a], urls: [u]}}, x: {egress: {domains: [b]}}}`, "egress: {domains: [b]}"},
		{`defaultContract: {permissionClass: draft, toolId: d}, tools: {"x*": {version: b}}`, "permissionClass: draft, toolId: d, version: b"},
		{`defaultContract: {permissionClass: draft, toolId: d}, tools: {"x*": {permissionClass: read-only}, x: {version: b}}`, "permissionClass: read-only, version: b"},
		{`tools: {"x*": {file: c.yaml}}`, "permissionClass: draft"},
	} {
		got, err := toolFrom(t, c[0], "permissionClass: draft")
		must(t, err)
		want, err := toolFrom(t, "tools: {x: {"+c[1]+"}}", "")
		must(t, err)
		if got == nil || got.Digest() != want.Digest() {
			t.Errorf("%s gives %+v, want %s", c[0], got, c[1])
		}
	}
}

func TestGlobsThatDisagreeAreRefused(t *testing.T) {
	var many []string
	for i := range 11 {
		many = append(many, fmt.Sprintf(`"*w%d*": {rules: [{require: r%[1]d}]}`, i))
	}
	for tools, want := range map[string]string{
		`"get_*": {permissionClass: read-only}, "*_all": {permissionClass: draft}`:                                    `such as "get__all", and disagree on permissionClass`,
		`"*": {execution: {timeoutSeconds: 1}}, "a*": {execution: {timeoutSeconds: 2}}`:                               "disagree on execution.timeoutSeconds",
		`"*a*": {bind: {u: caller.user}}, "*b*": {bind: {u: caller.agent}}`:                                           "disagree on bind.u",
		`"*": {quotas: [{limit: 1, period: day}]}, "a*": {quotas: [{limit: 1, period: day, timeZone: Asia/Tokyo}]}`:   "disagree on quotas",
		`"a*": {policy: {approvalWhen: "true"}}`:                                                                      "no approval is required",
		`"get_*": {permissionClass: read-only}, "set_*": {permissionClass: draft}`:                                    "<nil>",
		`"*": {permissionClass: irreversible-write, policy: {approvalWhen: "true"}}, x: {permissionClass: read-only}`: "<nil>",
		strings.Join(many, ","): "more than 1024 ways",
	} {
		if _, err := toolFrom(t, "tools: {"+tools+"}", ""); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", tools, err, want)
		}
	}
}

func TestAToolHasTheRulesOfJustTheGlobsThatMatchIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(letters string) string {
		text := make([]byte, random.IntN(4))
		for i := range text {
			text[i] = letters[random.IntN(len(letters))]
		}
		return string(text)
	}
	for range 100 {
		rules, entries := map[Glob]string{}, ""
		for range 6 {
			rules[Glob(word("ab*")+"*"+word("ab"))] = fmt.Sprint("r", random.IntN(5))
		}
		for glob, rule := range rules {
			entries += fmt.Sprintf("%q: {rules: [{require: %s}]},", glob, rule)
		}
		c, err := Parse("toolpin.yaml", []byte("{version: 1, servers: {crm: {tools: {"+entries+"}}}}"))
		must(t, err)
		for range 30 {
			name, got, want := word("ab")+word("ab*"), map[string]bool{}, map[string]bool{}
			for glob, rule := range rules {
				if glob.Match(name) {
					want[rule] = true
				}
			}
			if tool := c.Servers["crm"].Tool(name); tool != nil {
				for _, rule := range tool.Rules {
					got[rule.Require] = true
				}
			}
			if fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("under %s, %q has %v, want %v", entries, name, got, want)
			}
		}
	}
}

func TestNearestNamesWhatWasMeant(t *testing.T) {
	names := []string{"echo", "get-env", "customer_get", "delete_file", "list_directory", "browser_hover", "browser_run_code_unsafe"}
	for glob, want := range map[Glob]string{
		"printEnv": "get-env", "deleteFile": "delete_file", "file_delete": "delete_file", "custmer_*": "customer_get", "Delete*": "delete_file",
		"browser_run_code": "browser_run_code_unsafe", "shell": "", "drop_*": "", "*": "",
	} {
		if got := glob.Nearest(names); got != want {
			t.Errorf("the nearest to %q is %q, want %q", glob, got, want)
		}
	}
}
