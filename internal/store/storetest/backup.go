package storetest

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"toolpin/internal/store"
)

// Backup is a file of format 1 that every release must import. Never change it.
//
//go:embed testdata/format1.backup
var Backup string

// HoldsFixture checks the content of [Backup], which is also that of each backend's frozen fixture.
func HoldsFixture(t testing.TB, db *store.DB) {
	t.Helper()
	Holds(t, db, "pin/crm/tool/a", `{"name":"a"}`)
	Holds(t, db, "odd \"\n\xff", "\x00\xff")
	Holds(t, db, "call/until-2200", "open")
	Holds(t, db, "call/expired", "")
	if got := Count(t, db, "quota", true); got != 1_800_000_000_123_456_789 {
		t.Errorf("the quota is %d", got)
	}
	if got := Export(t, db); withoutExpired(got) != withoutExpired(Backup) {
		t.Errorf("the export is\n%s\nwant\n%s", got, Backup)
	}
}

func withoutExpired(backup string) (kept string) {
	for line := range strings.Lines(backup) {
		if !strings.Contains(line, "call/expired") && !strings.HasPrefix(line, "sha256") {
			kept += line
		}
	}
	return kept
}

// Export returns a backup without the time of its last change, so that equal content gives equal text.
func Export(t testing.TB, db *store.DB) string {
	t.Helper()
	var file bytes.Buffer
	Must(t, db.Export(t.Context(), &file))
	lines := regexp.MustCompile(`(?m)^(sha256 .*|entry .* "store/since")\n`).ReplaceAll(file.Bytes(), nil)
	return fmt.Sprintf("%ssha256 %x\n", lines, sha256.Sum256(lines))
}

// Replace imports a backup over whatever db holds.
func Replace(t testing.TB, db *store.DB, backup string) error {
	return db.Import(t.Context(), strings.NewReader(backup), store.ImportOptions{Replace: true})
}

func frozenBackupImports(t *testing.T, db *store.DB) {
	Must(t, db.Import(t.Context(), strings.NewReader(Backup), store.ImportOptions{}))
	HoldsFixture(t, db)
	Must(t, Replace(t, db, "\ufeff"+strings.ReplaceAll(Backup, "\n", "\r\n")+"\r\n"))
	HoldsFixture(t, db)
}

func importStartsNewEpoch(t *testing.T, db *store.DB) {
	pins, epoch := NewMirror(db, "pin/"), db.Epoch()
	Must(t, db.Commit(t.Context(), Put("pin/a", "old")))
	backup := Export(t, db)
	Must(t, db.Commit(t.Context(), store.Tx{
		Writes: []store.Write{{Key: "pin/a", Value: []byte("new")}, {Key: "pin/b", Value: []byte("new"), TTL: time.Hour}},
		Adds:   []store.Add{{Key: "quota", Delta: 1, Ceiling: 1, Durable: true}},
	}))
	before, err := db.Get(t.Context(), "pin/a")
	Must(t, err)

	Fails(t, db.Import(t.Context(), strings.NewReader(backup), store.ImportOptions{}), store.ErrNotEmpty)
	Fails(t, db.Init(t.Context()), store.ErrInitialised)
	Holds(t, db, "pin/a", "new")
	if db.Imported() || db.Epoch() != epoch {
		t.Fatal("a refused import began an epoch")
	}
	Must(t, Replace(t, db, backup))
	Must(t, pins.Differs(map[string]string{"pin/a": "old"}))
	after, err := db.Get(t.Context(), "pin/a")
	if !db.Imported() || db.Epoch() == epoch || after.Version <= before.Version || Count(t, db, "quota", true) != 0 {
		t.Errorf("imported %v, epoch %s after %s, version %d after %d (%v)", db.Imported(), db.Epoch(), epoch, after.Version, before.Version, err)
	}
	Must(t, db.Commit(t.Context(), Put("pin/c", "later")))
	pins.Reaches(t, map[string]string{"pin/a": "old", "pin/c": "later"})
}

func damagedBackupChangesNothing(t *testing.T, db *store.DB) {
	Must(t, db.Commit(t.Context(), Put("pin/mine", "x")))
	before, epoch := Export(t, db), db.Epoch()
	for i := range len(Backup) - 1 {
		flipped := []byte(Backup)
		flipped[i] ^= 1
		if Replace(t, db, Backup[:i]) == nil || Replace(t, db, string(flipped)) == nil {
			t.Fatalf("a backup cut or changed at byte %d was imported", i)
		}
	}
	Says(t, Replace(t, db, "toolpin-store 1\n"+strings.Repeat("entry 0 eA== \"k\"\n", 5000)), "cut short")
	Says(t, Replace(t, db, Backup+Backup), "more after its checksum")
	Says(t, Replace(t, db, "toolpin-store 2\n"), "newer toolpin")
	Says(t, Replace(t, db, strings.Repeat("\x00", 1<<20)), "not a backup")
	if Export(t, db) != before || db.Epoch() != epoch {
		t.Error("the store changed")
	}
}

func importChecksKeyring(t *testing.T, db *store.DB) {
	foreign := "toolpin-store 1\nentry 0 eA== \"k\"\nentry 0 WyJvdGhlciJd \"store/keyring\"\n" // ["other"]
	foreign += fmt.Sprintf("sha256 %x\n", sha256.Sum256([]byte(foreign)))
	Fails(t, Replace(t, db, foreign), store.ErrForeignKeyring)
	Holds(t, db, "k", "")
	Must(t, db.Import(t.Context(), strings.NewReader(foreign), store.ImportOptions{NewKeyring: true}))
	Holds(t, db, "k", "x")
}

func importIsHeldUntilConfirmed(t *testing.T, db *store.DB) {
	NewMirror(db, "pin/")
	before := time.Now()
	Must(t, db.Commit(t.Context(), Put("pin/a", "x")))
	after := time.Now()
	// The second round backs up a store that is still held, and may lack as much as the first backup did.
	for range 2 {
		Must(t, db.Recover(t.Context()))
		if r := db.Restore(); db.Held() == nil || r.Confirmed || r.Since.Before(before) || r.Since.After(after) {
			t.Fatalf("after an import of changes from %v, the store has %+v", before, r)
		}
		Must(t, db.Commit(t.Context(), Put("pin/b", "x")))
	}
	Must(t, db.Recalled(db.Epoch()))
	Fails(t, db.Confirm(t.Context(), func(store.Restore) error { return io.ErrShortWrite }), io.ErrShortWrite)
	Fails(t, db.Held(), store.ErrUnconfirmedRestore)
	Must(t, db.Confirm(t.Context(), func(store.Restore) error { return nil }))
	Must(t, db.Held())
	Holds(t, db, "pin/a", "x")
}
