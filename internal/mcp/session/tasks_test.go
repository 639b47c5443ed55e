package session_test

import (
	"testing"

	"toolpin/e2e/memrig"
	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/internal/policy"
)

const working = `{"task":{"taskId":"t","status":"working"}}`

func startTask(c memrig.Client, tool string) *memrig.Exchange {
	return c.Post(memrig.Request(1, "tools/call", `{"name":"`+tool+`","arguments":{},"task":{}}`))
}

func askAboutTask(c memrig.Client, method string) *memrig.Exchange {
	return c.Post(memrig.Request(1, method, `{"taskId":"t"}`))
}

func TestTaskRunsUnderTheContractOfItsCall(t *testing.T) {
	inSession(t, contracts, func(s *memrig.Scene, here, there memrig.Client) {
		startTask(here, "write").Returns(working).Has(working)
		startTask(there, "write").Denied("call_in_progress")
		askAboutTask(s.As("bob"), "tasks/result").Denied("not_allowed")

		block := policy.Block{Server: rig.Name, Tool: "write"}
		memrig.Do(s.Replica, admin.Block, block)
		askAboutTask(there, "tasks/result").Denied("blocked")
		memrig.Do(s.Replica, admin.Unblock, block)

		askAboutTask(there, "tasks/result").Returns(done).Has("done")
		startTask(here, "write").Denied("").Has(`"taskId":"t"`, "toolpin/replay")
		s.Outcomes("task", "completed")
	})
}

func TestResultOfATaskGetsTheChecksOfItsCall(t *testing.T) {
	inSession(t, "", func(_ *memrig.Scene, here, there memrig.Client) {
		askAboutTask(there, "tasks/result").Returns(good).Withheld("malformed_response")
		startTask(here, "count").Returns(working)
		askAboutTask(there, "tasks/result").Returns(bad).Withheld("invalid_result").Lacks(bad)
	})
}

func TestCancelledTaskIsUnknown(t *testing.T) {
	inSession(t, contracts, func(_ *memrig.Scene, here, there memrig.Client) {
		startTask(here, "write").Returns(working)
		askAboutTask(there, "tasks/cancel").Returns(`{"taskId":"t","status":"cancelled"}`)
		startTask(here, "write").Denied("outcome_unknown")
	})
}
