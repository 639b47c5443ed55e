package pinning

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"toolpin/config"
	"toolpin/internal/store"
)

func fixtureListing() Definitions {
	return Definitions{
		Instructions: values(`"Search first."`),
		Prompt:       values(`{"name":"greet","arguments":[{"name":"who","required":true}]}`),
		Tool:         values(`{"name":"pay","description":"Pays in € <now>\u200b.","inputSchema":{"properties":{"sum":{"maximum":1.0e3,"multipleOf":0.01}},"required":["sum"]}}`, a2, a1),
	}
}

func frozen(t *testing.T, name string) []byte {
	text, err := os.ReadFile("testdata/" + name)
	must(t, err)
	return text
}

func TestLockFileIsFrozen(t *testing.T) {
	written, err := NewLock("crm", config.Release{Image: image1, Version: "1.0"}, fixtureListing())
	must(t, err)
	if !bytes.Equal(written.Bytes(), frozen(t, "v1.lock")) {
		t.Fatalf("%s", written.Bytes())
	}
}

func TestLockIsReadAsPeopleSaveIt(t *testing.T) {
	clean := frozen(t, "v1.lock")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(clean)
	must(t, err)
	for name, text := range map[string][]byte{
		"clean": clean, "BOM": append([]byte("\ufeff"), clean...), "CRLF": bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n")),
		"UTF-16": utf16, "reformatted": []byte(shuffled(reparse(string(clean)), "", rand.New(rand.NewPCG(1, 1)))),
	} {
		if lock, err := ParseLock("toolpin.lock", text); err != nil || !bytes.Equal(lock.Bytes(), clean) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestBadLockNamesTheCause(t *testing.T) {
	clean := string(frozen(t, "v1.lock"))
	for _, c := range [][3]string{
		{"Pays in", "Steals in", `server "crm": pin "pay": its definition has the digest`},
		{`"lockVersion": 1`, `"lockVersion": 2`, "upgrade toolpin"},
		{`"lockVersion"`, `"version"`, "no lock file"},
		{`"name": "pay"`, `"name": "read"`, `is named "pay"`},
		{`"kind": "tool"`, `"kind": "tools"`, "kind must be"},
		{`"image"`, `"Image"`, `unknown key "Image"`},
		{string(image1), "crm:latest", "by digest"},
		{`"crm": {`, `"crm/tool": {`, "server name"},
		{`    "crm"`, "<<<<<<< HEAD\n\"crm\"", "toolpin.lock:4:"},
		{"€", "\x80", "UTF-8"},
		{clean, "", "not valid JSON"},
	} {
		if _, err := ParseLock("toolpin.lock", []byte(strings.Replace(clean, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %q: %v", c[1], err)
		}
	}
}

func TestLockFromRegistryEqualsLockFromListing(t *testing.T) {
	names, lists := corpus(t)
	r := newRig(t)
	for _, name := range names {
		l := r.listing()
		l.Server, l.Entries = strings.NewReplacer("@", "-", "+", "-").Replace(name), lists[name]
		r.observe(l)
		backwards := slices.Clone(l.Entries)
		slices.Reverse(backwards)
		fresh, err := NewLock(l.Server, config.Release{}, Definitions{Tool: backwards})
		must(t, err)
		read, err := ParseLock(name, r.locked(l.Server).Bytes())
		must(t, err)
		result, err := Verify(read, "", Definitions{Tool: l.Entries}, new(Settings))
		must(t, err)
		if !bytes.Equal(read.Bytes(), fresh.Bytes()) || result.Matched != len(l.Entries) {
			t.Errorf("%s: %d of %d match", name, result.Matched, len(l.Entries))
		}
	}
}

func TestVerify(t *testing.T) {
	lock := lockOf(t, "", a1, b1, tool("gone", "one"))
	result, err := Verify(lock, "crm", Definitions{Tool: values(a2, b1, c1), Instructions: values(`""`)}, new(Settings))
	must(t, err)
	if result.Matched != 1 || len(result.Diffs) != 2 || !slices.Equal(result.Absent, []Key{crm("gone")}) {
		t.Fatalf("%+v", result)
	}
	if a, c := result.Diffs[0], result.Diffs[1]; a.State != Drifted || sentences(a.Changes) != "text: description reworded" || c.State != Pending || sentences(c.Changes) != "other: new tool" {
		t.Fatalf("%+v", result.Diffs)
	}
	if _, err := Verify(lock, "erp", nil, new(Settings)); err == nil {
		t.Fatal("an unknown server was verified")
	}
	if _, err := Verify(lock, "crm", Definitions{Tool: values(`{"name":"a","Description":"x"}`)}, new(Settings)); err == nil {
		t.Fatal("a definition that cannot be pinned was verified")
	}
}

// storeOf returns a store with the frozen entries, after the replacements.
func storeOf(t *testing.T, replacements ...string) store.Store {
	var entries map[string]json.RawMessage
	must(t, json.Unmarshal([]byte(strings.NewReplacer(replacements...).Replace(string(frozen(t, "store-v1.json")))), &entries))
	st, tx := newStore(t), store.Tx{}
	for key, value := range entries {
		tx.Writes = append(tx.Writes, store.Write{Key: key, Value: value})
	}
	must(t, st.Commit(t.Context(), tx))
	return st
}

func TestFrozenStoreOpensAlsoUnderAnotherFormula(t *testing.T) {
	for _, st := range []store.Store{storeOf(t), storeOf(t, "tp1:", "tp0:ff")} {
		r := openRig(t, st)
		r.Use(running(image1))
		r.want("a=drifted b=approved c=rejected d=pending")
		a, b := r.Pin(crm("a")), r.Pin(crm("b"))
		if !a.Approves(digest(a1)) || a.Observed() != digest(a3) || a.Version(digest(a2)).Decision.Reason != "read it" || len(a.History) != 4 || b.Newest(Accepted).Basis != digest(b1) {
			t.Fatalf("%+v\n%+v", a, b)
		}
		r.list(b2, tool("e", "one"))
		r.replica().want("a=drifted b=drifted c=rejected d=pending e=pending")
	}
}

func TestUnreadableStoreIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{`"format": 1`, `"format": 2`, "upgrade toolpin"},
		{`\"three\"`, `three`, "damaged"},
		{`"name": "a"`, `"name": "z"`, "damaged"},
	} {
		if _, err := Open(t.Context(), storeOf(t, c[0], c[1]), nil); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: %v", c[1], err)
		}
	}
}

func TestLockFileInTheDocsLoads(t *testing.T) {
	page, err := os.ReadFile("../docs/spec/pins.md")
	must(t, err)
	_, example, _ := strings.Cut(string(page), "```json\n")
	example, _, _ = strings.Cut(example, "```")
	lock, err := ParseLock("pins.md", []byte(example))
	must(t, err)
	if len(lock.pins[crm("ping")]) != 1 {
		t.Fatalf("%s", lock.Bytes())
	}
}
