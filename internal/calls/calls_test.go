package calls

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"toolpin/config"
	"toolpin/internal/decision"
	"toolpin/internal/keyring"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
)

const terms = `{version: 1, servers: {crm: {tools: {refund: {
  toolId: billing.refund, permissionClass: irreversible-write, inputSchema: {required: [n]}, bind: {by: caller.user},
  execution: {idempotency: required, checkpoint: before-side-effect}, policy: {approvalTTL: 876000h}, evidence: [result]}}}}}`

type bench struct {
	*Ledger
	t     *testing.T
	keys  *Cipher
	terms *config.Contract
	ids   int
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newBench(t *testing.T, shared bool) *bench {
	db := must(store.OpenEmbedded(filepath.Join(t.TempDir(), "db"), 100))
	t.Cleanup(func() { _ = db.Close() })
	contract := &must(config.Parse("terms", []byte(terms))).Servers["crm"].Tools["refund"].Contract
	return &bench{Ledger: NewLedger(db, shared), t: t, keys: NewCipher(must(keyring.Load("testdata/keyring"))), terms: contract}
}

func (b *bench) proposal(n int) *Input {
	b.ids++
	args := must(strictjson.ParseString(fmt.Sprintf(`{"n":%d}`, n), strictjson.Ceiling))
	return &Input{
		Record: Record{
			ID: fmt.Sprint("call", b.ids), State: Running, Started: time.Now(), Retention: time.Hour,
			Subject: Subject{Server: "crm", Tool: "refund", Digest: "tp1:0", Caller: Identity{User: "ann"}, ContractDigest: b.terms.Digest(), Class: b.terms.PermissionClass},
		},
		Cipher: b.keys, Terms: b.terms, Sent: args, Args: args, Roles: b.terms.Approvers(), MaxOpen: 9,
	}
}

func (b *bench) grant(n int) {
	request, _ := b.Ask(b.t.Context(), b.proposal(n))
	vote := Vote{By: "bea", Person: "bea", Approves: true, At: time.Now()}
	must(b.Decide(b.t.Context(), request.ID, "", vote, func(string) bool { return true }, func(*Approval, *Vote) error { return nil }))
}

// start commits an approved call.
func (b *bench) start(n int) *Record {
	claims, d := b.Plan(b.t.Context(), b.proposal(n))
	if d != nil {
		b.t.Fatal(d.Text)
	}
	b.Watch(claims.Record)
	must(0, b.store.Commit(b.t.Context(), claims.Tx))
	return claims.Record
}

func (b *bench) expect(n int, reason decision.Reason) {
	b.t.Helper()
	if _, d := b.Plan(b.t.Context(), b.proposal(n)); d == nil || d.Reason != reason {
		b.t.Errorf("call %d gets %+v, want %s", n, d, reason)
	}
}

var freeze = flag.String("freeze", "", "write the stored form to this new file")

// Each file in testdata holds what a release stored, and never changes.
func TestStoredCallsOfEveryReleaseOpen(t *testing.T) {
	const reply = `{"jsonrpc":"2.0","id":1,"result":{"content":[]}}`
	if *freeze != "" {
		b, entries := newBench(t, false), map[string]string{}
		for n := range 3 {
			b.grant(n)
		}
		must(b.Finish(t.Context(), b.keys, b.start(0), Outcome{State: Completed, Served: reply, Delivered: reply}))
		must(b.Finish(t.Context(), b.keys, b.start(1), Outcome{State: Unknown}))
		for _, e := range must(b.store.Scan(t.Context(), "")) {
			entries[e.Key] = string(e.Value)
		}
		must(0, os.WriteFile(*freeze, must(json.MarshalIndent(entries, "", " ")), 0o644))
	}
	files := must(filepath.Glob("testdata/format*.json"))
	if len(files) == 0 {
		t.Fatal("no stored forms")
	}
	for _, file := range files {
		b, entries := newBench(t, false), map[string]string{}
		must(0, json.Unmarshal(must(os.ReadFile(file)), &entries))
		for key, value := range entries {
			must(0, b.store.Commit(t.Context(), store.Tx{Writes: []store.Write{{Key: key, Value: []byte(value)}}}))
		}
		b.ids = 100
		claims, _ := b.Plan(t.Context(), b.proposal(0))
		if string(claims.Replay) != reply || string(must(b.Evidence(t.Context(), b.keys, claims.FirstID)).Result) != `{"content":[]}` {
			t.Errorf("%s: the completed call replays %q, or lacks its evidence", file, claims.Replay)
		}
		b.expect(1, decision.OutcomeUnknown)
		if input := must(b.Evidence(t.Context(), b.keys, must(b.Records(t.Context()))[0].ID)).Input; string(input) != `{"n":1}` {
			t.Errorf("%s: the checkpoint holds %s", file, input)
		}
		run := b.start(2)
		if _, arguments, err := b.Show(t.Context(), b.keys, run.Approval, ""); string(arguments) != `{"n":2}` || run.Approvers[0] != "bea" {
			t.Errorf("%s: the grant is from %v for %s (%v)", file, run.Approvers, arguments, err)
		}
	}
}

func TestRunIsLostOnlyOnceItsReplicaIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, true)
		other := NewLedger(b.store, true)
		b.grant(0)
		b.start(0)
		for range 20 {
			if lost := slices.Concat(must(b.Sweep(t.Context(), b.keys, "")), must(other.Sweep(t.Context(), b.keys, ""))); len(lost) > 0 {
				t.Fatalf("a live replica's call is lost: %+v", lost)
			}
			time.Sleep(SweepInterval)
		}
		b.expect(0, decision.CallInProgress)
		time.Sleep(leaseTTL)
		if lost := must(other.Sweep(t.Context(), b.keys, "")); len(lost) != 1 {
			t.Errorf("a dead replica has lost %+v", lost)
		}
		time.Sleep(48 * time.Hour)
		b.expect(0, decision.OutcomeUnknown)
	})
}

func TestGrantThatIsGivenBackLacksARemovedApprover(t *testing.T) {
	b := newBench(t, false)
	b.grant(0)
	run := b.start(0)
	must(0, b.Withdraw(t.Context(), "bea", ""))
	must(b.Finish(t.Context(), b.keys, run, Outcome{State: NotRun}))
	b.expect(0, decision.ApprovalRequired)
}

func TestReopenedRequestTakesNoApprovalThatItsCallCannotFind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, false)
		b.terms = &must(config.Parse("terms", []byte(strings.Replace(terms, "876000h", "1h", 1)))).Servers["crm"].Tools["refund"].Contract
		request, _ := b.Ask(t.Context(), b.proposal(0))
		approveLate := func(by string) error {
			time.Sleep(50 * time.Minute)
			vote := Vote{By: by, Person: by, Approves: true, At: time.Now()}
			_, err := b.Decide(t.Context(), request.ID, "", vote, func(string) bool { return true }, func(*Approval, *Vote) error { return nil })
			return err
		}
		must(0, approveLate("bea"))
		must(0, b.Withdraw(t.Context(), "bea", ""))
		if approveLate("cy") == nil {
			time.Sleep(50 * time.Minute)
			b.start(0)
		}
	})
}

// The oracle tries every way to give each role its own person.
func canFill(roles []string, people [][]string) bool {
	if len(roles) == 0 {
		return true
	}
	for i, held := range people {
		if slices.Contains(held, roles[0]) && canFill(roles[1:], slices.Delete(slices.Clone(people), i, i+1)) {
			return true
		}
	}
	return false
}

func TestRequestIsApprovedExactlyWhenEachRoleCanHaveItsOwnPerson(t *testing.T) {
	must(0, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		roles := rapid.SliceOfN(rapid.SampledFrom(strings.Fields("a b c")), 1, 4)
		r, people := Approval{State: Pending, Roles: roles.Draw(t, "required")}, rapid.SliceOfN(roles, 1, 5).Draw(t, "people")
		for i, held := range people {
			name, after := fmt.Sprint(i), r
			if after.count(Vote{By: name, Person: name, Roles: held, Approves: true}) == nil {
				r = after
			}
			if approved := r.State == Approved; approved != canFill(r.Roles, people[:i+1]) {
				t.Fatalf("after %d people, approved is %v", i+1, approved)
			}
		}
	})
}

func TestDiffsInAResultAreFound(t *testing.T) {
	result := `{"content":[{"text":"done @@ -"},{"text":"--- a\n@@ -1 +1 @@"},{"resource":{"mimeType":"text/x-diff","text":"typed"}}],"structuredContent":{"patch":[1],"diff":null}}`
	if got := fmt.Sprintf("%q", diffsIn(must(strictjson.ParseString(result, strictjson.Ceiling)), false, nil)); got != `["--- a\n@@ -1 +1 @@" "typed" "[1]"]` {
		t.Error(got)
	}
}

// A scanCounter counts the runs that are read by scans.
type scanCounter struct {
	store.Store
	runs int
}

func (s *scanCounter) Scan(ctx context.Context, prefix string) ([]store.Entry, error) {
	entries, err := s.Store.Scan(ctx, prefix)
	if prefix == recordKey("") {
		s.runs += len(entries)
	}
	return entries, err
}

func TestIdleSweepsReadNoRunWithAnUnknownOutcome(t *testing.T) {
	for _, shared := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, shared)
			counter := &scanCounter{Store: b.store}
			b.store = counter
			b.grant(0)
			b.grant(1)
			must(b.Finish(t.Context(), b.keys, b.start(0), Outcome{State: Unknown}))
			for range 100 {
				must(b.Sweep(t.Context(), b.keys, ""))
				time.Sleep(SweepInterval)
			}
			b.Doubt(b.start(1))
			if lost := must(b.Sweep(t.Context(), b.keys, "")); len(lost) != 1 || counter.runs != 1 {
				t.Errorf("the sweeps read %d runs, and found %d lost", counter.runs, len(lost))
			}
		})
	}
}

func TestBudgetHoldsAtEveryMomentAndComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, lasts = 1 << 20, 24 * time.Hour
		b := newBench(t, false)
		var kept []time.Time
		for range 4 * 24 {
			if b.store.Commit(t.Context(), store.Tx{Adds: Payer{Caller: "ann"}.charge("results", size, lasts).take()}) == nil {
				kept = append(kept, time.Now())
			}
			live := slices.DeleteFunc(slices.Clone(kept), func(at time.Time) bool { return time.Since(at) >= lasts })
			if len(live)*size > budgetBytes {
				t.Fatalf("%d results are stored at once", len(live))
			}
			time.Sleep(time.Hour)
		}
		if len(kept) < 4*12 {
			t.Errorf("only %d results were kept in four days", len(kept))
		}
	})
}

func TestUndecidedArgumentsHaveABudget(t *testing.T) {
	b := newBench(t, false)
	ask := func(n int) (*Approval, *decision.Denial) {
		p := b.proposal(n)
		p.Args = must(strictjson.ParseString(fmt.Sprintf(`{"n":%d,"text":%q}`, n, strings.Repeat("x", 6<<20)), strictjson.Ceiling))
		return b.Ask(t.Context(), p)
	}
	first, _ := ask(0)
	ask(1)
	if opened, d := ask(2); opened != nil || d.Reason != decision.RateLimited {
		t.Fatalf("past the budget, the call gets %+v", d)
	}
	must(b.Decide(t.Context(), first.ID, "", Vote{By: "bea", Person: "bea", At: time.Now()}, func(string) bool { return true }, func(*Approval, *Vote) error { return nil }))
	if opened, d := ask(2); opened == nil {
		t.Errorf("after a decision, the call gets %+v", d)
	}
}
