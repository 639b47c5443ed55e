package guard_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"toolpin/config"
	"toolpin/e2e/memrig"
	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/internal/policy"
)

func TestGlobsGuardTheToolsThatTheyMatch(t *testing.T) {
	const settings = `tools:
  "pay_*": {permissionClass: irreversible-write}
  pay_quote: {permissionClass: read-only}
  "find_*": {rateLimits: [{limit: 2, window: 1h}]}
  "*_b": {rules: [{require: "!has(args.all)"}]}
  find_c: {toolId: c}
  find_d: {rateLimits: [{limit: 9, window: 1h}]}`
	memrig.Play(t, 1, settings, rig.Tools("pay_out", "pay_quote", "find_a", "find_b", "find_c", "find_d"), func(s *memrig.Scene) {
		s.Call("pay_out", "{}").Denied("approval_required")
		s.Call("pay_quote", "{}").Allowed()
		s.Call("find_b", `{"all":true}`).Denied("rule_denied")
		s.Call("find_a", `{"all":true}`).Allowed()
		s.Call("find_b", "{}").Allowed()
		s.Call("find_c", "{}").Denied("rate_limited")
		s.Call("find_d", "{}").Allowed()
	})
}

func TestEverySettingThatMatchesNoToolIsListed(t *testing.T) {
	const settings = `deny: [{tools: [printEnv, "ec*"], prompts: [neverListed]}]
allow: [{tools: ["*", ecko]}]
rules: [{require: "tool.name != 'shell' && !(tool.name in ['echo', 'run']) || tool.name.startsWith('print') || args.name == 'x'"}]
tools: {printEnv: {permissionClass: draft}, "print*": {concurrency: [{limit: 1}]}}`
	memrig.Play(t, 1, settings, rig.Tools("echo", "printEnv", "shell"), func(s *memrig.Scene) {
		expect := func(want ...string) {
			s.T.Helper()
			var got []string
			for _, pin := range memrig.Do(s.Replica, admin.ListPins, admin.PinFilter{}) {
				for _, u := range pin.Unmatched {
					got = append(got, fmt.Sprintf("%s %s %s", u.What, pin.Name, u.Near))
				}
			}
			slices.Sort(got)
			if !slices.Equal(got, want) {
				s.T.Errorf("unmatched: %q, want %q", got, want)
			}
		}
		expect("allow rule ecko echo", "condition run ")

		memrig.Do(s.Replica, admin.Block, policy.Block{Server: "*", Tool: "printEnv"})
		memrig.Do(s.Replica, admin.Block, policy.Block{Server: "cmr", Tool: "*"})
		memrig.Do(s.Replica, admin.CreateKey, admin.KeyOrder{KeySpec: policy.KeySpec{User: "bo", Tools: config.Globs{"printEnv"}}})
		s.Wait(time.Second)
		s.List(rig.Tools("echo", "get-env", "shell", "ecko", "run")...)
		expect("block * ", "block printEnv get-env", "condition print* ", "contract printEnv get-env", "deny rule printEnv get-env", "limit print* ", "virtual key printEnv get-env")
	})
}
