package pinning

import (
	"fmt"
	"strings"
	"testing"

	"toolpin/config"
)

const dateVaries = `tools: {a: {varies: [{path: description, pattern: '\d{4}-\d\d-\d\d'}]}}`

func settingsOf(t testing.TB, top, server string) Settings {
	t.Helper()
	c, err := config.Parse("toolpin.yaml", fmt.Appendf(nil, "version: 1\n%s\nservers: {crm: {%s}}", top, server))
	must(t, err)
	s, err := SettingsOf(c)
	must(t, err)
	s.Contract = func(key Key) string {
		if settings := c.Servers[key.Server].Tool(key.Name); settings != nil && key.Kind == Tool {
			return settings.Digest()
		}
		return ""
	}
	return s
}

func on(day int) string { return tool("a", fmt.Sprintf("Today is 2027-01-%02d.", day)) }

func (r *rig) wantVersions(n int) {
	r.Helper()
	pin := r.replica().Pin(crm("a"))
	for _, v := range pin.Versions {
		if digest(v.Definition) != v.Digest {
			r.Fatalf("%s is stored under another's digest", v.Definition)
		}
	}
	if len(pin.Versions) != n {
		r.Fatalf("the store has %d versions, want %d", len(pin.Versions), n)
	}
}

func TestVariantsAreNeitherDriftNorStored(t *testing.T) {
	r := newRig(t)
	r.Use(settingsOf(t, "", dateVaries))
	r.list(on(1))
	uses := r.disk.uses.Load()
	for _, day := range []int{2, 2, 3, 1} {
		if s := r.list(on(day))[0]; s.Digest != digest(on(1)) || s.IsVariant() != (day != 1) {
			t.Fatalf("day %d: %+v", day, s)
		}
	}
	if r.disk.uses.Load() != uses {
		t.Fatal("a variant used the store")
	}
	r.wantActions("baseline a")
	r.list(on(3))
	r.Use(Settings{})
	r.list(on(3))
	r.want("a=drifted")
}

func TestVariantsOfWhatIsNotApprovedShareItsFate(t *testing.T) {
	r := newRig(t)
	r.Use(settingsOf(t, "", dateVaries))
	r.list(on(1))
	changed := func(day int) string { return strings.Replace(on(day), "Today", "Send it. Today", 1) }
	r.list(changed(2))
	r.list(changed(3))
	r.want("a=drifted")
	r.reject(changed(2))
	r.list(changed(4))
	r.want("a=rejected")
	r.list(on(5))
	r.want("a=approved")
	r.revoke("a")
	r.list(on(6))
	r.want("a=rejected")
	r.wantVersions(2)
}

func TestTheSuggestedEntryEndsTheDrift(t *testing.T) {
	r := newRig(t)
	r.limits.UnreviewedDigests = 2
	suggested := func() string {
		diff, err := r.Diff(crm("a"), "")
		must(t, err)
		return fmt.Sprint(diff.Varies)
	}
	r.list(on(1))
	r.list(on(2))
	if got := suggested(); got != "[]" {
		t.Fatalf("one change suggests %s", got)
	}
	r.list(on(3))
	r.Use(settingsOf(t, "", "tools: {a: {varies: "+suggested()+"}}"))
	r.want("a=approved")
	r.list(on(4))
	r.want("a=approved")

	r.list(a2)
	if got := r.Review("crm").Items; len(got) != 1 || got[0].Digest != digest(a2) || suggested() != "[]" {
		t.Fatalf("real drift is reviewed as %+v", got)
	}
	_, err := r.Approve(t.Context(), crm("a"), digest(a2), true, ann)
	must(t, err)
	r.want("a=approved")
	r.wantVersions(1)
	if got := r.Pin(crm("a")).IdleVariations(); len(got) != 1 {
		t.Fatalf("the idle entries are %q", got)
	}
}

func TestLockedDefinitionsHaveVariants(t *testing.T) {
	r, settings := newRig(t), settingsOf(t, "", dateVaries)
	settings.Lock = lockOf(t, "", on(1))
	r.Use(settings)
	r.list(on(2))
	r.want("a=approved")
	r.wantVersions(1)
	if string(r.locked().Bytes()) != string(settings.Lock.Bytes()) {
		t.Fatalf("the lock file has become %s", r.locked().Bytes())
	}
	result, err := Verify(settings.Lock, "crm", Definitions{Tool: values(on(3), a2)}, &settings)
	must(t, err)
	if result.Matched != 1 || len(result.Diffs) != 1 || result.Diffs[0].To != digest(a2) {
		t.Fatalf("%+v", result)
	}
}

func TestReplicasThatSeeDifferentVariantsFirstAgree(t *testing.T) {
	r := newRig(t)
	other := r.replica()
	r.Use(settingsOf(t, "", dateVaries))
	other.Use(settingsOf(t, "", dateVaries))
	r.list(on(1))
	if s := other.list(on(2))[0]; !s.Pin.Approves(s.Digest) {
		t.Fatalf("%+v", s)
	}
	other.want("a=approved")
	r.wantVersions(1)
}

func BenchmarkVariants(b *testing.B) {
	r := newRig(b)
	r.Use(settingsOf(b, "", dateVaries))
	dated := func(day int) *Listing {
		return r.listing(strings.NewReplacer(`"send_0"`, `"a"`, `"description":"Sends`, fmt.Sprintf(`"description":"2027-01-%02d Sends`, day)).Replace(tools(1)[0]))
	}
	r.observe(dated(1))
	for name, lists := range map[string][]*Listing{"repeated": {dated(2)}, "alternating": {dated(2), dated(3)}} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if sightings, err := r.Observe(b.Context(), lists[i%len(lists)]); err != nil || !sightings[0].IsVariant() {
					b.Fatal(err, sightings)
				}
			}
		})
	}
}
