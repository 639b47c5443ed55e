package pinning

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolpin/config"
)

var image1, image2 = config.Image("crm@sha256:" + strings.Repeat("1", 64)), config.Image("crm@sha256:" + strings.Repeat("2", 64))

func running(image config.Image) Settings {
	return Settings{Releases: map[string]config.Release{"crm": {Image: image, Version: "1.0"}}, Contract: func(k Key) string { return "contract of " + k.Name }}
}

func lockOf(t testing.TB, image config.Image, tools ...string) *Lock {
	lock, err := NewLock("crm", config.Release{Image: image}, Definitions{Tool: values(tools...)})
	must(t, err)
	lock, err = ParseLock("toolpin.lock", lock.Bytes())
	must(t, err)
	return lock
}

func TestSettingsOfAConfig(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "toolpin.lock"), lockOf(t, "", a1).Bytes(), 0o600))
	parse := func(accept string, image config.Image) (*config.Config, error) {
		return config.Parse(filepath.Join(dir, "toolpin.yaml"), fmt.Appendf(nil,
			"version: 1\npins: {lockFile: toolpin.lock, accept: [%s]}\nservers:\n  crm: {image: %q, sync: {url: 'http://127.0.0.1:1/mcp'}}", accept, image))
	}
	c, err := parse("icons", image1)
	must(t, err)
	s, err := SettingsOf(c)
	must(t, err)
	if !s.Lock.names("crm") || s.Accept[0] != Icons || s.setup(crm("a")).Image != string(image1) || !s.Synced["crm"] {
		t.Fatalf("%+v", s)
	}
	for _, image := range []config.Image{"crm:1.0", "crm", "", "crm@sha256:abc", image1 + " "} {
		if _, err := parse("icons", image); err == nil || !strings.Contains(err.Error(), "toolpin.yaml:4") || !strings.Contains(err.Error(), "by digest") {
			t.Errorf("%q: %v", image, err)
		}
	}
	if _, err := parse("text", image1); err == nil {
		t.Error("the class text can keep an approval")
	}
}

func TestNewImagePutsPinsUpForReview(t *testing.T) {
	r := newRig(t)
	r.Use(running(image1))
	r.list(a1, b1)
	stale := r.Review("crm").Digest
	r.Use(running("mirror.example/" + image1))
	r.want("a=approved b=approved")
	r.Use(running(image2))
	r.list(a1, b1)
	r.want("a=drifted b=drifted")
	diff, err := r.Diff(crm("a"), "")
	must(t, err)
	if len(diff.Changes) != 1 || diff.Changes[0].Before != string(image1) || diff.Changes[0].After != string(image2) || len(r.locked().pins) != 0 {
		t.Fatalf("%+v", diff)
	}
	if _, err := r.ApproveAll(t.Context(), "crm", stale, ann); err == nil {
		t.Fatal("an old set was approved")
	}
	_, err = r.ApproveAll(t.Context(), "crm", r.Review("crm").Digest, ann)
	must(t, err)
	r = r.replica()
	for _, image := range []config.Image{image2, image1} {
		r.Use(running(image))
		r.want("a=approved b=approved")
	}
	if d := r.Pin(crm("b")).Newest(Accepted).Decision; d.By != "ann" || d.Image != string(image2) || d.Version != "1.0" || d.Contract != "contract of b" || d.At.IsZero() {
		t.Fatalf("%+v", d)
	}
}

func TestPlannedReleaseCausesNoDenial(t *testing.T) {
	r := newRig(t)
	r.Use(running(image1))
	r.list(a1, b1)
	result, err := r.ApproveFrom(t.Context(), lockOf(t, image2, a2, b1, c1), ann)
	must(t, err)
	if len(result.Approved) != 3 {
		t.Fatalf("%+v", result)
	}
	for _, image := range []config.Image{image1, image2, image1} {
		r.Use(running(image))
		for _, list := range [][]string{{}, {a1, b1}, {a2, b1, c1}, {a1, b1}} {
			r.list(list...)
			r.want("a=approved b=approved c=approved")
		}
	}
}

func TestApproveFromLeavesAnImageThatItDoesNotName(t *testing.T) {
	r := newRig(t)
	r.Use(running(image1))
	r.list(a1, b1)
	r.Use(running(image2))
	_, err := r.ApproveFrom(t.Context(), lockOf(t, "", a1, b2), ann)
	must(t, err)
	r.list(a1, b2)
	r.want("a=drifted b=drifted")
	r.Use(running(image1))
	r.want("a=approved b=approved")
}

func TestApproveFromLeavesRefusalsStanding(t *testing.T) {
	r := newRig(t)
	r.list(a1, b1, c1)
	r.reject(a1)
	r.revoke("b")
	result, err := r.ApproveFrom(t.Context(), lockOf(t, "", a1, b2, c1), ann)
	must(t, err)
	if len(result.Refused) != 2 || result.Unchanged != 1 {
		t.Fatalf("%+v", result)
	}
	r.want("a=rejected b=rejected c=approved")
	r.Use(Settings{Releases: map[string]config.Release{"erp": {}}})
	if _, err := r.ApproveFrom(t.Context(), lockOf(t, "", a2), ann); err == nil || !strings.Contains(err.Error(), "not registered") {
		t.Fatal(err)
	}
}

func TestLockIsLaidOverStoredState(t *testing.T) {
	r := newRig(t)
	use := func(tools ...string) { r.Use(Settings{Lock: lockOf(t, "", tools...)}) }
	use(a1)
	r.want("a=approved")
	r.list(a1, b1)
	r.want("a=approved b=pending")
	r.approve(b1)
	if !r.Pin(crm("a")).Locked() || r.Pin(crm("b")).Locked() {
		t.Fatal("wrong source of approval")
	}
	r.list(a2)
	r.want("a=drifted b=approved")
	for _, next := range []string{a2, a3} {
		use(next)
		r.list(next)
		r.want("a=approved b=approved")
	}
	r.list(a1)
	r.list(a3)
	r.want("a=drifted b=approved")
	r.reject(a1)
	r.Use(Settings{})
	r.list(a3, c1)
	r.want("a=pending b=approved c=pending")
}

func TestOperatorOutranksTheLock(t *testing.T) {
	r, s := newRig(t), Settings{Lock: lockOf(t, "", a1, b1, c1, tool("c", "two"))}
	r.Use(s)
	r.reject(a1)
	r.revoke("b")
	_, err := r.Approve(t.Context(), crm("c"), digest(c1), true, ann)
	must(t, err)
	r = r.replica()
	r.want("a=rejected b=rejected c=approved")
	r.Use(Settings{Lock: lockOf(t, "", a1, b1, b2, tool("c", "two"))})
	r.list(a1, b2, tool("c", "two"))
	r.want("a=rejected b=rejected c=rejected")
}

func TestLockWorksWithoutTheStoreAndOnlyForItsImage(t *testing.T) {
	r, s := newRig(t), running(image1)
	s.Lock = lockOf(t, image1, a1, b1)
	r.Use(s)
	r.disk.down.Store(true)
	r.listWhileDown(a1, b2)
	r.want("a=approved b=drifted")
	moved := running(image2)
	moved.Lock = s.Lock
	r.Use(moved)
	r.want("a=drifted b=drifted")
}

func TestAcceptKeepsAnApprovalAndRecordsWhy(t *testing.T) {
	r, spaced := newRig(t), tool("a", " one\n")
	r.Use(Settings{Accept: []Class{Whitespace, Text}})
	r.list(a1, b1)
	r.list(spaced, b2)
	r.replica().want("a=approved b=drifted")
	diff, err := r.Diff(crm("a"), "")
	must(t, err)
	logged, event := r.log[len(r.log)-1], r.Pin(crm("a")).History[1]
	if logged.Action != "accept" || logged.Decision.By != "" || logged.Differences[0].After != " one\n" || len(event.Changes) != 1 || diff.From != digest(a1) {
		t.Fatalf("%+v\n%+v\n%+v", logged, event, diff)
	}
	if len(r.locked().pins[crm("a")]) != 1 {
		t.Fatal("the lock file passes an accepted version off as reviewed")
	}
	r.reject(a1)
	r.want("a=pending b=drifted")
}

func TestAcceptComparesWithWhatWasReviewed(t *testing.T) {
	limit := func(n int) string {
		return fmt.Sprintf(`{"name":"a","inputSchema":{"properties":{"n":{"maximum":%d}}}}`, n)
	}
	r := newRig(t)
	r.Use(Settings{Accept: []Class{Narrowed}})
	r.list(limit(100))
	r.list(limit(10))
	if pin := r.list(limit(5))[0].Pin; pin.State() != Approved || pin.Newest(Accepted).Basis != digest(limit(100)) {
		t.Fatalf("%+v", pin)
	}
	r.list(limit(101))
	diff, err := r.Diff(crm("a"), "")
	must(t, err)
	if diff.State != Drifted || diff.From != digest(limit(100)) {
		t.Fatalf("%+v", diff)
	}
}

func TestAcceptHasLimits(t *testing.T) {
	spaced := func(n int) string { return tool("a", "one"+strings.Repeat(" ", n)) }
	accept := Settings{Accept: []Class{Whitespace}}
	for name, c := range map[string]struct {
		do   func(*rig)
		want string
	}{
		"off by default": {func(r *rig) { r.Use(Settings{}); r.list(spaced(1)) }, "a=drifted"},
		"turned on later": {func(r *rig) {
			r.Use(Settings{})
			r.list(spaced(1))
			r.list(spaced(1))
			r.Use(accept)
			r.list(spaced(1))
		}, "a=approved"},
		"a name twice":      {func(r *rig) { r.list(a1, spaced(1)) }, "a=drifted"},
		"after a rejection": {func(r *rig) { r.list(spaced(1)); r.reject(spaced(1)); r.list(spaced(2)) }, "a=drifted"},
		"too many":          {func(r *rig) { r.limits.UnreviewedDigests = 1; r.list(spaced(1)); r.list(spaced(2)) }, "a=drifted"},
		"store down":        {func(r *rig) { r.disk.down.Store(true); r.listWhileDown(spaced(1)) }, "a=drifted"},
		"store back": {func(r *rig) {
			r.disk.down.Store(true)
			r.listWhileDown(spaced(1))
			r.disk.down.Store(false)
			r.list(spaced(1))
		}, "a=approved"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Use(accept)
			r.list(a1)
			c.do(r)
			r.want(c.want)
		})
	}
}

func TestNoApprovalFallsOnAnImageThatWasNotReviewed(t *testing.T) {
	r := newRig(t)
	r.Use(running(image1))
	r.list(a1)
	r.list(a2, b1)
	set := r.Review("crm")
	r.Use(running(image2))
	for _, text := range []string{a2, b1} {
		if _, err := r.Approve(t.Context(), keyOfTool(text), digest(text), false, ann); !errors.Is(err, ErrSetupUnnamed) {
			t.Errorf("with no image: %v", err)
		}
		if _, err := r.ApproveFor(t.Context(), keyOfTool(text), digest(text), set.Setup, false, ann); !errors.Is(err, ErrSetChanged) {
			t.Errorf("with the last image: %v", err)
		}
	}
	if _, err := r.ApproveAll(t.Context(), "crm", set.Digest, ann); !errors.Is(err, ErrSetChanged) {
		t.Errorf("in bulk: %v", err)
	}
	r.want("a=drifted b=pending")
	for _, lock := range []*Lock{lockOf(t, "", b1), lockOf(t, image1, c1)} {
		_, err := r.ApproveFrom(t.Context(), lock, ann)
		must(t, err)
	}
	r.want("a=drifted b=drifted c=drifted")
}
