package keyring

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "keyring")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestVersion1IsFrozen(t *testing.T) {
	text := string(must(os.ReadFile("testdata/v1.json")))
	for _, spelling := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")} {
		k := must(Load(saved(t, spelling)))
		if plain, ok := k.Sealer("test").Open("AAETc2UF6YMqKidxjGoYZjaRuGwm1Wqzs7cfzdOvicHP8A", "binding"); !ok || string(plain) != "kept" {
			t.Errorf("opened %q, %v", plain, ok)
		}
		if got := k.Keys[0].Fingerprint(); got != "c31481af4bb97a58" {
			t.Errorf("fingerprint %s", got)
		}
		if string(k.File()) != text {
			t.Errorf("written as %s", k.File())
		}
	}
}

func TestRotationKeepsOldKeysAndSealsWithTheNew(t *testing.T) {
	old := Generate()
	rotated := must(old.Rotate())
	if len(old.Keys) != 1 || rotated.Keys[0].Fingerprint() != old.Keys[0].Fingerprint() || rotated.Keys[1].Fingerprint() == old.Keys[0].Fingerprint() {
		t.Fatal("rotation must add one new key to a copy")
	}
	if _, ok := rotated.Sealer("a").Open(old.Sealer("a").Seal([]byte("x"), ""), ""); !ok {
		t.Error("what the old key sealed does not open")
	}
	if _, ok := old.Sealer("a").Open(rotated.Sealer("a").Seal([]byte("x"), ""), ""); ok {
		t.Error("the old key still seals")
	}
	if _, err := (&Keyring{Version: 1, Keys: []Key{newKey(math.MaxUint16)}}).Rotate(); err == nil {
		t.Error("the id wrapped round")
	}
}

func TestSealedTextOpensOnlyForItsPurposeAndBinding(t *testing.T) {
	k := Generate()
	sealed := k.Sealer("a").Seal([]byte("x"), "b")
	for _, c := range [][3]string{{"other", sealed, "b"}, {"a", sealed, "other"}, {"a", sealed[:len(sealed)-4], "b"}, {"a", "", "b"}, {"a", "AAE", "b"}} {
		if _, ok := k.Sealer(c[0]).Open(c[1], c[2]); ok {
			t.Errorf("%q opened", c)
		}
	}
}

func TestSaveIsPrivateAndFollowsALink(t *testing.T) {
	dir, k := t.TempDir(), Generate()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	rotated := must(k.Rotate())
	for _, err := range []error{k.Save(file), os.Symlink(file, link), rotated.Save(link)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(must(Load(file)).File(), rotated.File()) || must(os.Stat(file)).Mode() != 0o600 || len(must(os.ReadDir(dir))) != 2 {
		t.Error("want the rotated keyring in the link's target, mode 0600, and no other file")
	}
	if k.Save(filepath.Join(dir, "missing", "file")) == nil {
		t.Error("saved into a missing folder")
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	k := Generate()
	twice := &Keyring{Version: 1, Keys: []Key{k.Keys[0], k.Keys[0]}}
	for _, text := range []string{"", "null", `{"version":1}`, `{"version":1,"keys":[{"id":1,"secret":"AAAA"}]}`, string(twice.File()),
		strings.Replace(string(k.File()), `"version": 1`, `"version": 2`, 1)} {
		path := saved(t, text)
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
