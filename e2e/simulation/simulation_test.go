// Package simulation drives the core in memory through random histories, and holds it to four promises after each step:
//
//   - No definition reaches a client unless that exact definition is approved.
//   - No call is released unless its server is registered, its tool is approved and every check passed. One approval runs it once.
//   - Every failure denies. No fault, restart or restore makes anything trusted again.
//   - Each decision has one reason and a cause that an operator can find. Observe mode foretells enforcement.
package simulation

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolpin/e2e/memrig"
)

var (
	seeds    = flag.Uint64("seeds", 24, "how many histories to run")
	onlySeed = flag.Uint64("seed", 0, "the one history to run")
)

const stepsPerHistory = 300

// milestones are the states without which a pass would prove little.
var milestones = []string{
	"definition shown", "definition hidden", "unreadable list", "drift approved",
	"read ran", "note ran", "pay ran", "ran after a restore", "replay", "grant from another replica", "grant given back and used",
	"result under an error status", "crash with a call in flight", "import", "lost store refused", "old store refused",
	"revoked key denied after a restore", "block kept after a restore", "drift denied after a restore", "denial foretold",
	"server_unregistered", "unauthenticated", "blocked", "not_allowed", "tool_pending", "tool_drifted", "tool_rejected",
	"invalid_arguments", "rule_denied", "approval_required", "call_in_progress", "outcome_unknown", "store_unavailable",
}

func TestPromisesHoldThroughRandomHistories(t *testing.T) {
	if testing.Short() {
		t.Skip("the simulation takes some seconds")
	}
	first, last := uint64(1), *seeds
	if *onlySeed != 0 {
		first, last = *onlySeed, *onlySeed
	}
	reached := map[string]int{}
	for seed := first; seed <= last; seed++ {
		synctest.Test(t, func(t *testing.T) { simulate(t, seed, reached) })
	}
	for _, state := range slices.Sorted(maps.Keys(reached)) {
		t.Logf("%5d %s", reached[state], state)
	}
	for _, state := range milestones {
		if *onlySeed == 0 && reached[state] == 0 {
			t.Errorf("no history reached %q", state)
		}
	}
}

// A world is one history: the fleet, the model, and what the server, the callers and the operators hold.
type world struct {
	*memrig.Fleet
	model   *model
	random  *rand.Rand
	steps   []string
	reached map[string]int

	serves          map[string]int
	keys, operators []*credential
	history         []call
	flights         []*flight
	requests        []request
	backups         [][]byte
	storeCopies     [][]byte
}

var actions = []struct {
	weight int
	take   func(*world)
}{
	{12, (*world).list}, {4, (*world).drift},
	{30, (*world).newCall}, {16, (*world).repeatCall}, {5, (*world).observeCall}, {50, (*world).reply},
	{20, (*world).reviewPin}, {4, (*world).distrustPin}, {24, (*world).decideCall},
	{2, (*world).block}, {5, (*world).unblock}, {2, (*world).replaceKey}, {1, (*world).replaceOperator},
	{3, (*world).wait}, {4, (*world).crash}, {1, (*world).breakStore},
	{5, (*world).backUp}, {2, (*world).restore}, {1, (*world).loseStore},
}

func simulate(t *testing.T, seed uint64, reached map[string]int) {
	replicas := []int{2, 1, 3, 1}[seed%4]
	w := &world{
		Fleet: memrig.Start(t, replicas, configIn("enforce")), model: newModel(),
		random: rand.New(rand.NewPCG(seed, 0)), reached: reached, serves: map[string]int{"read": 0, "note": 0, "pay": 0},
	}
	defer func() {
		if t.Failed() {
			t.Logf("seed %d, with %d replicas:\n%s\nreplay it with: go test ./e2e/simulation -seed %[1]d", seed, replicas, strings.Join(w.steps, "\n"))
		}
	}()
	var urn []func(*world)
	for _, action := range actions {
		urn = append(urn, slices.Repeat([]func(*world){action.take}, action.weight)...)
	}
	w.issueCredentials()
	w.list()
	for len(w.steps) < stepsPerHistory {
		w.Wait(20 * time.Millisecond)
		pick(w, urn)(w)
		w.probe()
	}
}

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

// pickRecent favours the last few.
func pickRecent[T any](w *world, from []T) T { return pick(w, from[max(0, len(from)-4):]) }

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) replica() *memrig.Replica { return pick(w, w.Replicas) }

func (w *world) name(r *memrig.Replica) string {
	return fmt.Sprint("replica ", slices.Index(w.Replicas, r)+1)
}

func (w *world) step(format string, args ...any) {
	w.steps = append(w.steps, fmt.Sprintf("%4d  %s", len(w.steps)+1, fmt.Sprintf(format, args...)))
}

// reach counts a state, if it holds.
func (w *world) reach(state string, holds bool) {
	if holds {
		w.reached[state]++
	}
}

func (w *world) broken(format string, args ...any) {
	w.T.Helper()
	w.T.Fatalf("at step %d: %s", len(w.steps), fmt.Sprintf(format, args...))
}
