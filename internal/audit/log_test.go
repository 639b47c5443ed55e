package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"toolpin/internal/keyring"
	"toolpin/internal/printable"
)

var keys = &keyring.Keyring{Version: 1, Keys: []keyring.Key{{ID: 1, Secret: bytes.Repeat([]byte{1}, 32)}}}

var rotated = &keyring.Keyring{Version: 1, Keys: []keyring.Key{keys.Keys[0], {ID: 2, Secret: bytes.Repeat([]byte{2}, 32)}}}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, o Options) *Log {
	t.Helper()
	if o.Keyring == nil {
		o.Keyring = keys
	}
	l, err := Open(dir, o)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func allowed(id any) Record {
	return Record{Event: Decision, DecisionID: fmt.Sprint("d", id), Server: "crm", Tool: "lookup", User: "u1", Verdict: Allow}
}

// run opens the log, appends n records and closes it.
func run(t testing.TB, dir string, o Options, n int) {
	t.Helper()
	l := open(t, dir, o)
	for i := range n {
		l.Append(new(allowed(i)))
	}
	must(t, l.Close())
}

func tail(t testing.TB, dir string, f Filter) (records []Record) {
	t.Helper()
	must(t, Tail(dir, f, func(r *Record) error { records = append(records, *r); return nil }))
	return records
}

func expect(t testing.TB, report *Report, err error, want ...Damage) *Report {
	t.Helper()
	must(t, err)
	var got []Damage
	for _, f := range report.Findings {
		got = append(got, f.Damage)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("found %v, want %v", report.Findings, want)
	}
	return report
}

func verify(t testing.TB, dir string, want ...Damage) *Report {
	t.Helper()
	report, err := Verify(dir, rotated)
	return expect(t, report, err, want...)
}

func TestEncoderWritesEveryFieldAsTextThatReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.StringN(1, 20, -1), rapid.SampledFrom([]string{`","v":1`, opening, "a\\\n\u202e\U000e0041\x7f"}))
		want := Record{Time: time.Unix(1800000000, 5).UTC(), DurationMs: 1.25, Count: 3, Derived: true, Last: time.Unix(1700000000, 7).UTC()}
		want.Entries, want.Observed, want.Sent, want.Sealed = 2, true, map[string]int{"email": 1}, map[string]int{"ssn": 2}
		for field, value := range reflect.ValueOf(&want).Elem().Fields() {
			switch {
			case field.Name == "Chain" || field.Name == "Seq":
			case value.Kind() == reflect.String:
				value.SetString(text.Draw(t, field.Name))
			case value.Kind() == reflect.Slice:
				value.Set(reflect.ValueOf(rapid.SliceOfN(text, 1, 3).Draw(t, field.Name)))
			case value.IsZero():
				t.Fatalf("the test sets no %s", field.Name)
			}
		}
		s := newSigner(keys, recordPurpose)
		line := trimLine(s.extend(appendBody(nil, &want), 0, &link{"C", 6, origin}))
		want.Chain, want.Seq = "C", 7
		var got Record
		_, err := s.check(line)
		if err != nil || json.Unmarshal(line, &got) != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(decode(line), &want) ||
			bytes.ContainsFunc(line, printable.Hidden) || bytes.LastIndex(line, []byte(opening)) != 0 {
			t.Fatalf("%v: %s", err, line)
		}
	})
}

func TestHugeAndInvalidTextIsBounded(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, Options{})
	must(t, l.Commit(allowed(1), Record{Event: Pin, Tool: strings.Repeat("\x00", 8<<20), Note: "\xff", Changes: slices.Repeat([]string{strings.Repeat("x", 999)}, 1000)}))
	got := tail(t, dir, Filter{Limit: 2})
	if r := got[1]; len(r.Tool) > maxText+3 || r.Note != "\uFFFD" || r.Changes[maxItems] != "… and 744 more" || got[0].DecisionID != "d1" {
		t.Fatal(len(r.Tool), r.Note, r.Changes[maxItems])
	}
	verify(t, dir)
}

func TestAppendedRecordIsWrittenAndThenCoveredByTheHead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		l := open(t, dir, Options{})
		l.Append(new(allowed(1)))
		time.Sleep(100 * time.Millisecond)
		if report := verify(t, dir); report.Records != 1 {
			t.Fatalf("%+v", report)
		}
		time.Sleep(time.Second)
		synctest.Wait()
		if c := verify(t, dir).Chains[0]; c.Head != 1 || l.flushDue || l.syncDue {
			t.Fatalf("%+v; timers: %v %v", c, l.flushDue, l.syncDue)
		}
	})
}

func TestCommitsThatWaitShareOneSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		// Every write begins a file, so files count writes.
		l := open(t, dir, Options{FileSize: 1})
		l.turn <- struct{}{}
		var commits sync.WaitGroup
		for i := range 50 {
			commits.Go(func() {
				if err := l.Commit(allowed(i)); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		<-l.turn
		commits.Wait()
		if files, _ := segments(dir); len(files) != 1 || verify(t, dir).Chains[0].Head != 50 {
			t.Fatal(files)
		}
	})
}

func TestFailureIsReportedAndHeals(t *testing.T) {
	for name, obstacle := range map[string]string{"head": headName, "next file": "00000002-2000-01-01.jsonl"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				l := open(t, dir, Options{FileSize: 1})
				must(t, l.Commit(allowed(1)))
				path := filepath.Join(dir, obstacle)
				must(t, errors.Join(os.RemoveAll(path), os.Mkdir(path, 0o700)))
				l.Append(new(allowed(2)))
				if l.Commit(allowed("void")) == nil {
					t.Fatal("Commit succeeded")
				}
				l.Append(new(allowed(3)))
				time.Sleep(5*time.Second + time.Millisecond)
				if l.Err() == nil {
					t.Fatal("Err hides the failure")
				}
				must(t, os.Remove(path))
				time.Sleep(time.Second)
				must(t, l.Err())
				if got := ids(tail(t, dir, Filter{})); got != "d1 d2 d3 resumed" {
					t.Fatal(got)
				}
				verify(t, dir)
			})
		})
	}
}

func TestWriteThatStopsHalfwayLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, Options{})
	must(t, l.Commit(allowed(1)))
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	err := l.Commit(slices.Repeat([]Record{{Event: Pin, Note: strings.Repeat("x", maxText)}}, 200)...)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	if !errors.Is(err, syscall.EFBIG) {
		t.Fatal(err)
	}
	must(t, l.Commit(allowed(2)))
	if got := ids(tail(t, dir, Filter{Server: "crm"})); got != "d1 d2" || verify(t, dir).Records != 3 {
		t.Fatal(got)
	}
}

func ids(records []Record) string {
	var names []string
	for _, r := range records {
		names = append(names, r.DecisionID+r.Action)
	}
	return strings.Join(names, " ")
}

func TestFloodOfDenialsDeniesNobodyAndAddsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		l := open(t, dir, Options{})
		for range 50_000 {
			l.Append(&Record{Event: Decision, Server: "crm", Tool: "x", User: "flood", Verdict: Deny, Reason: "blocked", Detail: strings.Repeat("x", 900)})
		}
		l.Append(&Record{Event: Decision, Server: "crm", Tool: "x", User: "other", Verdict: Deny, Reason: "blocked"})
		must(t, errors.Join(l.Err(), l.Flush()))
		s, err := Summarize(dir, "crm", time.Time{})
		must(t, err)
		if n := verify(t, dir).Records; n > 12_000 || s.Denied != 50_001 || s.Rows[0].Count != 50_000 || l.Activity(time.Minute, 1)[0].Denied != 50_001 {
			t.Fatalf("%d records, %+v", n, s)
		}
	})
}

func TestOnlyCallsThatRunCanFillTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, t.TempDir(), Options{measure: disk(1 << 40)})
		long := strings.Repeat("x", maxText)
		for i := range 7000 {
			l.Append(&Record{Event: Decision, Server: fmt.Sprint(i % 10), Verdict: Deny, Detail: long})
		}
		must(t, l.Err())
		for range 2100 {
			l.Append(&Record{Event: Decision, Verdict: Allow, Detail: long})
		}
		if !errors.Is(l.Err(), ErrQueueFull) {
			t.Fatal(l.Err())
		}
		for l.queue.dropped < 3 {
			l.Append(&Record{Event: Decision, Verdict: Allow, Detail: long})
		}
		must(t, errors.Join(l.Flush(), l.Err()))
		if last := tail(t, l.dir, Filter{Limit: 1})[0]; last.Action != actionDropped || last.Count != 3 || summarize(t, l.dir).Denied != 7000 {
			t.Fatalf("%+v", last)
		}
	})
}

func TestOneProcessAtATimeAndNothingAfterClose(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, Options{})
	if _, err := Open(dir, Options{Keyring: keys}); err == nil || !strings.Contains(err.Error(), "another toolpin") {
		t.Fatal(err)
	}
	must(t, l.Close())
	if !errors.Is(l.Commit(allowed(1)), ErrClosed) || !errors.Is(l.Err(), ErrClosed) || verify(t, dir).Records != 0 {
		t.Fatal("a closed log took a record")
	}
}

func typical() Record {
	return Record{
		Time: time.Now().UTC(), Event: Decision, DecisionID: "ZJ3Q7K5M2X4N6P7R2T3V4W5Y6A", Server: "crm", Method: "tools/call", Tool: "customer_lookup",
		Digest: "tp1:" + strings.Repeat("5f", 32), User: "user-1042", Agent: "helpdesk-bot", Tenant: "acme", Verdict: Allow,
	}
}

func BenchmarkRecord(b *testing.B) {
	r := typical()
	b.Run("encode and chain", func(b *testing.B) {
		s, last := newSigner(keys, recordPurpose), link{"ZJ3Q7K5M2X4N", 1e6, origin}
		var text []byte
		for b.Loop() {
			text = s.extend(appendBody(text[:0], &r), 0, &last)
		}
	})
	b.Run("append to file", func(b *testing.B) {
		l := open(b, b.TempDir(), Options{})
		for i := 1; b.Loop(); i++ {
			l.Append(&r)
			if i%1000 == 0 {
				must(b, l.Flush())
			}
		}
	})
}
