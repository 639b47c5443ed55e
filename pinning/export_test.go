package pinning

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"toolpin/config"
)

func TestLockTakesThePlaceOfTheBaseline(t *testing.T) {
	r := newRig(t)
	r.list(a1, b1, c1)
	r.approve(c1)
	r.Use(Settings{Lock: lockOf(t, "", a1)})
	r.want("a=approved b=pending c=approved")
	if r.locked().pins[crm("b")] != nil {
		t.Fatal("the withdrawn definition is written again")
	}
	_, err := r.ApproveFrom(t.Context(), lockOf(t, "", b1), ann)
	must(t, err)
	r.Use(Settings{Lock: lockOf(t, "", a2)})
	r.list(a1, b1, c1)
	r.want("a=drifted b=approved c=approved")
}

func TestBaselineVouchesForNoImageUnderALock(t *testing.T) {
	r, s := newRig(t), running(image1)
	r.Use(s)
	r.list(a1)
	s.Lock = lockOf(t, image2, a1)
	r.Use(s)
	r.want("a=drifted")
}

func TestLockWithAMisspeltServerIsRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "toolpin.lock"), lockOf(t, "", a1).Bytes(), 0o600))
	for servers, want := range map[string]string{
		"{billing: {}, crn: {}}": `did you mean "crn"?`, "{billing: {}, crm: {}}": "", "{crn: {trust: review}}": "",
	} {
		c, err := config.Parse(filepath.Join(dir, "toolpin.yaml"), []byte("version: 1\npins: {lockFile: toolpin.lock}\nservers: "+servers))
		must(t, err)
		if _, err = SettingsOf(c); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", servers, err)
		}
	}
}

func TestLockWarnsOfWhatItLeavesOut(t *testing.T) {
	r := newRig(t)
	wantLock := func(image config.Image, pins int, want ...string) {
		t.Helper()
		if lock, warnings := r.Lock(); lock.release("crm").Image != image || len(lock.pins) != pins || !slices.Equal(warnings, want) {
			t.Fatalf("%q\n%s", warnings, lock.Bytes())
		}
	}
	r.Use(running(image1))
	r.list(a1, b1)
	wantLock(image1, 2)
	s := running(image2)
	r.Use(s)
	wantLock(image2, 0, "crm: left out, awaiting review for a new image: a, b")
	s.Lock = lockOf(t, "", a1, b1)
	r.Use(s)
	wantLock("", 2, "crm: the image is left out, so the file holds for any; not reviewed for it: a, b")
	s.Lock = lockOf(t, image2, a1, b1)
	r.Use(s)
	r.list(c1)
	r.revoke("b")
	wantLock(image2, 1, "crm: left out, awaiting review: c", "crm: left out, revoked: b")
}

func TestApprovalIsForTheImageShown(t *testing.T) {
	r := newRig(t)
	r.list(a1)
	r.list(a2)
	for _, next := range []config.Image{image1, image2} {
		shown, err := r.Diff(crm("a"), "")
		must(t, err)
		r.Use(running(next))
		if _, err = r.ApproveFor(t.Context(), crm("a"), shown.To, shown.Setup, false, ann); !errors.Is(err, ErrSetChanged) {
			t.Fatal(err)
		}
	}
	r.want("a=drifted")
	_, err := r.ApproveFor(t.Context(), crm("a"), digest(a2), Setup{Image: string(image2)}, false, ann)
	must(t, err)
	r.want("a=approved")
}
