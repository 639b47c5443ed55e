package audit

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestFilters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, start := t.TempDir(), time.Now()
		l := open(t, dir, Options{})
		for _, r := range []Record{
			{Event: Decision, DecisionID: "a", Server: "crm", Tool: `é"`, User: "u1", Reason: "approval_required", Approval: "A1"},
			{Event: Approval, DecisionID: "b", Server: "crm", Operator: "op-1", Approval: "A1"},
			{Event: Decision, DecisionID: "c", Server: "crm", Agent: "u1", Approvers: []string{"op-2", "op-1"}},
			{Event: Outcome, DecisionID: "d", Server: "hr", Tool: "crm", User: "op-1"},
		} {
			must(t, l.Commit(r))
			time.Sleep(18 * time.Hour)
		}
		for f, want := range map[Filter]string{
			{}: "a b c d", {Limit: 2}: "c d", {Limit: 9}: "a b c d", {Server: "crm"}: "a b c", {Server: "crm", Limit: 1}: "c",
			{Tool: `é"`}: "a", {Caller: "u1"}: "a c", {Approver: "op-1"}: "b c", {Reason: "approval_required"}: "a",
			{Event: Decision}: "a c", {DecisionID: "d"}: "d", {Approval: "A1"}: "a b", {Server: "cr"}: "",
			{Since: start.Add(18 * time.Hour), Until: start.Add(54 * time.Hour)}: "b c",
		} {
			if got := ids(tail(t, dir, f)); got != want {
				t.Errorf("%+v: got %q, want %q", f, got, want)
			}
		}
	})
}

func TestLimitReadsFromTheEndAndNoFurther(t *testing.T) {
	dir := t.TempDir()
	run(t, dir, Options{}, 1)
	run(t, dir, Options{}, 2000)
	all := tail(t, dir, Filter{})
	// A link to itself fails whoever opens it.
	first := nth(t, dir, 0)
	must(t, errors.Join(os.Remove(first), os.Symlink(first, first)))
	if ids(tail(t, dir, Filter{Limit: 2000})) != ids(all[1:]) || Tail(dir, Filter{Limit: 2001}, func(*Record) error { return nil }) == nil {
		t.Fatal("the limit read too little or too much")
	}
}

func TestFollowCrossesFilesAndRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		l := open(t, dir, Options{FileSize: 500})
		must(t, l.Commit(allowed(1), allowed(2)))
		ctx, cancel := context.WithCancel(t.Context())
		var seen []Record
		done := make(chan error)
		go func() {
			done <- Follow(ctx, dir, Filter{Server: "crm", Limit: 1}, func(r *Record) error { seen = append(seen, *r); return nil })
		}()
		for i := 3; i < 7; i++ {
			time.Sleep(150 * time.Millisecond)
			must(t, l.Commit(allowed(i), Record{Event: Reload}))
		}
		must(t, l.Close())
		run(t, dir, Options{}, 1)
		time.Sleep(time.Second)
		cancel()
		must(t, <-done)
		if ids(seen) != "d2 d3 d4 d5 d6 d0" {
			t.Fatal(ids(seen))
		}
	})
}

func TestActivityIncludesEarlierRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		run(t, dir, Options{}, 7)
		time.Sleep(24 * time.Hour)
		start := time.Now().UTC()
		run(t, dir, Options{}, 3)
		time.Sleep(11 * time.Minute)
		l := open(t, dir, Options{})
		must(t, l.Commit(allowed(1), Record{Event: Decision, Verdict: Deny}, Record{Event: Decision, Verdict: WouldDeny}, Record{Event: Outcome}))
		want := []Bucket{{start, 3, 0, 0}, {start.Add(5 * time.Minute), 0, 0, 0}, {start.Add(10 * time.Minute), 1, 1, 1}}
		for range 2 {
			if got := l.Activity(5*time.Minute, 3); !slices.Equal(got, want) {
				t.Fatal(got)
			}
		}
	})
}

func TestFilterFindsANameHoweverItIsEscaped(t *testing.T) {
	for name, spellings := range map[string][]string{"a<b": {`a<b`, `a\u003cb`}, "a\nb": {`a\nb`, `a\u000ab`}, "a\u202e": {`a\u202e`}} {
		for _, spelling := range spellings {
			line := append([]byte(opening), `2027-01-01T00:00:00Z","event":"pin","tool":"`+spelling+`"`...)
			line = newSigner(keys, recordPurpose).extend(line, 0, &link{"C", 6, origin})
			if newSearch("", Filter{Tool: name}).match(line) == nil {
				t.Errorf("%q does not find %s", name, spelling)
			}
		}
	}
}
