package journal

import (
	"testing"

	"toolpin/pinning"
)

func TestOnlyARepeatedMoveOfAPinCanBeCounted(t *testing.T) {
	const approved, drifted, rejected = pinning.Approved, pinning.Drifted, pinning.Rejected
	var recorded recordedStates
	for i, step := range []struct {
		from, to pinning.State
		by       string
		// paid says that the budget has room for a repeat.
		paid, repeats bool
	}{
		{from: approved, to: rejected},
		{from: rejected, to: approved},
		{from: approved, to: rejected}, // The log shows it as approved.
		{from: rejected, to: approved, repeats: true},
		{from: approved, to: rejected, repeats: true},
		{from: rejected, to: approved, repeats: true, paid: true},
		{from: approved, to: rejected},
		{from: rejected, to: drifted},
		{from: drifted, to: drifted},
		{from: drifted, to: drifted, repeats: true},
		{from: drifted, to: approved, by: "ann"},
		{from: approved, to: drifted},
		{from: approved, to: drifted}, // Another replica's operator has approved it.
		{from: drifted, to: drifted},
	} {
		c := pinning.Change{Key: pinning.Key{Server: "crm", Name: "send"}, Action: "observe", From: step.from, To: step.to, Decision: pinning.Decision{By: step.by}}
		if got := recorded.repeats(&c); got != step.repeats {
			t.Fatalf("step %d, from %s to %s: repeats is %v", i, step.from, step.to, got)
		}
		recorded.add([]pinning.Change{c}, []bool{!step.repeats || step.paid})
	}
}
