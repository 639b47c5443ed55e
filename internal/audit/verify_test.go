package audit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"toolpin/internal/keyring"
)

func nth(t *testing.T, dir string, i int) string {
	files, err := segments(dir)
	must(t, err)
	return files[i].path
}

func content(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func put(t *testing.T, path, text string) { must(t, os.WriteFile(path, []byte(text), 0o600)) }

func editLines(file int, change func([]string) []string) func(*testing.T, string) {
	return func(t *testing.T, dir string) {
		path := nth(t, dir, file)
		put(t, path, strings.Join(change(slices.Collect(strings.Lines(content(t, path)))), ""))
	}
}

func removeFile(file int) func(*testing.T, string) {
	return func(t *testing.T, dir string) { must(t, os.Remove(nth(t, dir, file))) }
}

var cutTail = editLines(2, func(l []string) []string { return l[:3] })

func TestDamageIsFoundAndOutlivesRestarts(t *testing.T) {
	type found = []Damage
	for name, c := range map[string]struct {
		harm          func(*testing.T, string)
		before, after found
	}{
		"nothing": {func(*testing.T, string) {}, nil, nil},
		"edited":  {editLines(1, func(l []string) []string { l[2] = strings.Replace(l[2], "u1", "u2", 1); return l }), found{Edited}, found{Edited}},
		"forged":  {editLines(1, func(l []string) []string { return slices.Insert(l, 1, `{"event":"approval"}`+"\n") }), found{Edited}, found{Edited}},
		"removed": {editLines(1, func(l []string) []string { return slices.Delete(l, 1, 3) }), found{Removed}, found{Removed}},
		"swapped": {editLines(1, func(l []string) []string { l[1], l[2] = l[2], l[1]; return l }), found{Reordered}, found{Reordered}},
		"doubled": {editLines(1, func(l []string) []string { return append(l, l[0]) }), found{Reordered}, found{Reordered}},

		"first file":  {removeFile(0), found{Removed}, found{Removed}},
		"middle file": {removeFile(1), found{Removed}, found{Removed}},
		"last file":   {removeFile(2), found{Cut}, found{Broken, Removed}},
		"all files":   {func(t *testing.T, dir string) { removeFile(0)(t, dir); removeFile(0)(t, dir); removeFile(0)(t, dir) }, found{Cut}, found{Broken, Removed}},
		"stray file":  {func(t *testing.T, dir string) { put(t, filepath.Join(dir, "x.jsonl"), "{}") }, found{Edited}, found{Edited}},

		"cut":         {cutTail, found{Cut}, found{Broken, Removed}},
		"cut as torn": {editLines(2, func(l []string) []string { l[4] = l[4][:40]; return l }), found{Cut}, found{Edited, Broken, Removed}},
		"cut, no head": {func(t *testing.T, dir string) {
			cutTail(t, dir)
			must(t, os.Remove(filepath.Join(dir, headName)))
		}, found{Headless}, found{Broken}},
		"cut, head edited": {func(t *testing.T, dir string) {
			cutTail(t, dir)
			path := filepath.Join(dir, headName)
			put(t, path, strings.Replace(content(t, path), `"seq":15`, `"seq":13`, 1))
		}, found{Headless}, found{Broken}},
		"cut, a record as head": {func(t *testing.T, dir string) {
			cutTail(t, dir)
			put(t, filepath.Join(dir, headName), strings.Split(content(t, nth(t, dir, 2)), "\n")[2])
		}, found{Headless}, found{Broken}},

		"torn":          {editLines(2, func(l []string) []string { return append(l, l[0][:70]) }), nil, nil},
		"no final feed": {editLines(2, func(l []string) []string { l[4] = strings.TrimSpace(l[4]); return l }), nil, nil},
		"BOM and CRLF": {editLines(2, func(l []string) []string {
			return []string{"\uFEFF", strings.ReplaceAll(strings.Join(l, ""), "\n", "\r\n")}
		}), nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			for range 3 {
				run(t, dir, Options{}, 5)
			}
			c.harm(t, dir)
			if report := verify(t, dir, c.before...); name == "torn" && len(report.Notes) != 1 {
				t.Error(report.Notes)
			}
			for range 2 {
				run(t, dir, Options{}, 5)
				verify(t, dir, c.after...)
			}
		})
	}
}

func TestEveryChangedByteIsFound(t *testing.T) {
	dir := t.TempDir()
	run(t, dir, Options{}, 2)
	path := nth(t, dir, 0)
	intact := content(t, path)
	for i := range len(intact) {
		text := []byte(intact)
		text[i] ^= 0x20
		put(t, path, string(text))
		if report, err := Verify(dir, keys); err != nil || report.OK() {
			t.Fatalf("byte %d: %v", i, err)
		}
	}
}

func TestKeyRotation(t *testing.T) {
	dir := t.TempDir()
	run(t, dir, Options{}, 3)
	run(t, dir, Options{Keyring: rotated}, 3)
	if report := verify(t, dir); len(report.Chains) != 1 || report.Records != 6 {
		t.Fatalf("%+v", report)
	}
	report, err := Verify(dir, keys)
	if f := expect(t, report, err, Headless, Unverifiable).Findings[1]; !strings.Contains(f.String(), ":1-3: unverifiable: the line cannot be checked: it needs key 2") {
		t.Fatal(f)
	}
}

func TestLostKeyringStartsANewChainAndSaysSo(t *testing.T) {
	dir, fresh := t.TempDir(), keyring.Generate()
	run(t, dir, Options{}, 3)
	run(t, dir, Options{Keyring: fresh}, 3)
	report, err := Verify(dir, fresh)
	if expect(t, report, err, Edited, Broken).Records != 4 || len(tail(t, dir, Filter{Event: Decision})) != 6 {
		t.Fatalf("%+v", report)
	}
}

func TestRetentionIsNoDamageAndHidesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, day := t.TempDir(), 24*time.Hour
		l := open(t, dir, Options{Retention: 3 * day})
		time.Sleep(time.Hour)
		for i := range 6 {
			must(t, l.Commit(allowed(i)))
			time.Sleep(day)
		}
		must(t, l.Close())
		if got := ids(tail(t, dir, Filter{Event: Decision})); got != "d3 d4 d5" || len(verify(t, dir).Notes) != 1 {
			t.Fatal(got)
		}
		must(t, os.Rename(nth(t, dir, 1), filepath.Join(dir, "00000001-1990-01-01.jsonl")))
		run(t, dir, Options{Retention: 3 * day}, 0)
		if len(tail(t, dir, Filter{DecisionID: "d4"})) != 1 {
			t.Fatal("an old name made a file expire")
		}
		removeFile(0)(t, dir)
		verify(t, dir, Removed)
	})
}

func TestIdleLogExpiresItsOpenFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		l := open(t, dir, Options{Retention: 48 * time.Hour})
		must(t, l.Commit(allowed(1)))
		time.Sleep(80 * time.Hour)
		must(t, l.Commit(allowed(2)))
		if got := ids(tail(t, dir, Filter{})); got != "expired d2" || !verify(t, dir).OK() {
			t.Fatal(got)
		}
	})
}

// anchors stands where the store does.
type anchors struct {
	sync.Mutex
	heads map[string][]byte
	down  error
}

func (a *anchors) options() Options {
	return Options{
		Anchor: func(_ context.Context, chain string, head []byte) error {
			a.Lock()
			defer a.Unlock()
			if a.down == nil {
				a.heads[chain] = head
			}
			return a.down
		},
		Anchored: func(_ context.Context, chain string) ([]byte, error) {
			a.Lock()
			defer a.Unlock()
			return a.heads[chain], a.down
		},
	}
}

func (a *anchors) all() (heads [][]byte) {
	a.Lock()
	defer a.Unlock()
	for _, head := range a.heads {
		heads = append(heads, head)
	}
	return heads
}

func TestAnchorShowsAFolderThatWasTurnedBack(t *testing.T) {
	dir, old, store := t.TempDir(), t.TempDir(), &anchors{heads: map[string][]byte{}}
	run(t, t.TempDir(), store.options(), 1)
	run(t, dir, store.options(), 3)
	must(t, os.CopyFS(old, os.DirFS(dir)))
	run(t, dir, store.options(), 3)
	report, err := Verify(dir, keys, store.all()...)
	if len(expect(t, report, err).Absent) != 1 {
		t.Fatalf("%+v", report)
	}
	report, err = Verify(old, keys, store.all()...)
	expect(t, report, err, Cut)

	store.down = errors.New("down")
	run(t, old, store.options(), 9)
	report, err = Verify(old, keys, store.all()...)
	expect(t, report, err, Forked)

	store.down = nil
	run(t, old, store.options(), 1)
	report, err = Verify(old, keys, store.all()...)
	expect(t, report, err, Broken)
}

func TestCollectedLinesOfSeveralReplicas(t *testing.T) {
	store := &anchors{heads: map[string][]byte{}}
	var outputs [2][]string
	for i := range outputs {
		var stdout bytes.Buffer
		o, dir := store.options(), t.TempDir()
		o.Mirror = &stdout
		run(t, dir, o, 2)
		run(t, dir, o, 2)
		outputs[i] = slices.Collect(strings.Lines(stdout.String()))
	}
	var lines []string
	for i := range 4 {
		lines = append(lines, "[pod/a] "+outputs[0][i], outputs[1][i])
	}
	check := func(partial bool, lines []string, want ...Damage) *Report {
		t.Helper()
		report, err := VerifyCollected(strings.NewReader(strings.Join(lines, "")), keys, Collected{Anchors: store.all(), Partial: partial})
		return expect(t, report, err, want...)
	}
	noisy := slices.Concat(lines[:4], []string{`{"time":"2027-01-01T00:00:00Z","msg":"ready"}` + "\n", lines[4][:60]}, lines[2:])
	if report := check(false, noisy); report.Records != 8 || len(report.Chains) != 2 {
		t.Fatalf("%+v", report)
	}
	check(false, lines[:7], Cut)
	check(false, outputs[0], Cut)
	check(false, lines[1:], Removed)
	check(true, lines[1:])
	check(true, slices.Concat(lines[:2], lines[3:]), Removed)
	check(true, append(lines, `{"time":"2027-01-01T00:00:00Z","event":"approval"}`), Edited)
	if _, err := VerifyCollected(strings.NewReader("hello\n"), keys, Collected{}); err == nil {
		t.Error("text without records verified")
	}
}

// TestMain lets the test binary be the process that gets killed.
func TestMain(m *testing.M) {
	dir := os.Getenv("AUDIT_TEST_CHILD")
	if dir == "" {
		os.Exit(m.Run())
	}
	fmt.Fprintln(os.Stderr, "starting")
	l, err := Open(dir, Options{Keyring: keys, FileSize: 32 << 10, Mirror: os.Stdout})
	if err != nil {
		panic(err)
	}
	for worker := range 3 {
		go func() {
			for i := 0; ; i++ {
				for range 10 {
					l.Append(new(typical()))
				}
				if r := allowed(fmt.Sprint(os.Getpid(), "-", worker, "-", i)); l.Commit(r) == nil {
					fmt.Fprintln(os.Stderr, r.DecisionID)
				}
			}
		}()
	}
	time.Sleep(time.Minute)
}

func TestKillAtAnyMomentLosesNoCommitAndVerifies(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	var stdout bytes.Buffer
	var acknowledged []string
	for round := range 20 {
		child := exec.Command(os.Args[0])
		child.Env, child.Stdout = append(os.Environ(), "AUDIT_TEST_CHILD="+dir), &stdout
		stderr, err := child.StderrPipe()
		must(t, errors.Join(err, child.Start()))
		// Even rounds strike while the log opens, and odd ones under load.
		killAt := round % 2 * (1 + random.IntN(20))
		for lines, n := bufio.NewScanner(stderr), 0; lines.Scan(); n++ {
			if n > 0 {
				acknowledged = append(acknowledged, lines.Text())
			}
			if n == killAt {
				time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
				must(t, child.Process.Kill())
			}
		}
		_ = child.Wait()
		if round > 0 {
			verify(t, dir)
		}
	}
	run(t, dir, Options{Mirror: &stdout}, 1)
	kept := map[string]bool{}
	for _, r := range tail(t, dir, Filter{}) {
		kept[r.DecisionID] = true
	}
	if lost := slices.DeleteFunc(slices.Clone(acknowledged), func(id string) bool { return kept[id] }); len(lost) > 0 || len(acknowledged) < 10 {
		t.Fatalf("lost %q of %d", lost, len(acknowledged))
	}
	collected, err := VerifyCollected(&stdout, keys, Collected{})
	if report := verify(t, dir); len(report.Chains) != 1 || expect(t, collected, err).Records != report.Records {
		t.Fatalf("files: %+v\nmirror: %+v", report, collected)
	}
}

// The fixture is frozen: a release that cannot verify and continue it cannot do so for its users' logs.
func TestFormat1Fixture(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	report, err := Verify(dir, rotated, []byte(content(t, "testdata/v1.anchor")))
	if c := expect(t, report, err).Chains[0]; c.Expired != 1 || c.Last != 5 || c.Head != 5 {
		t.Fatalf("%+v", c)
	}
	if got := tail(t, dir, Filter{Approver: "op-1"}); len(got) != 2 || got[0].Note != "ok \"é\"\u202e" || got[1].Contract != "billing.issueRefund@2.1" {
		t.Fatalf("%+v", got)
	}
	run(t, dir, Options{Keyring: rotated}, 1)
	if c := verify(t, dir).Chains[0]; c.Last != 6 {
		t.Fatalf("%+v", c)
	}
}
