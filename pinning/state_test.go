package pinning

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolpin/internal/strictjson"
)

func TestStateTable(t *testing.T) {
	r := newRig(t)
	if state := r.Pin(crm("a")).State(); state != Unlisted {
		t.Fatalf("a name never listed is %q", state)
	}
	for i, step := range []struct {
		do   func()
		want string
	}{
		{func() { r.list(a1) }, "a=approved"},
		{func() { r.list(b1) }, "a=approved b=pending"}, // absence proves nothing
		{func() { r.reject(b1) }, "a=approved b=rejected"},
		{func() { r.list(b2) }, "a=approved b=pending"},
		{func() { r.approve(b2) }, "a=approved b=approved"},
		{func() { r.list(a2) }, "a=drifted b=approved"},
		{func() { r.list(a1) }, "a=drifted b=approved"}, // drift holds
		{func() { r.list(a3); r.approve(a2) }, "a=drifted b=approved"},
		{func() { r.reject(a3) }, "a=rejected b=approved"},
		{func() { r.list(a1) }, "a=approved b=approved"},
		{func() { r.list(a3) }, "a=rejected b=approved"},
		{func() { r.list(a2) }, "a=approved b=approved"}, // approvals add up
		{func() { r.revoke("a"); r.list(a1) }, "a=rejected b=approved"},
		{func() { r.approve(a1) }, "a=approved b=approved"},
		{func() { r.list(a2) }, "a=rejected b=approved"},
	} {
		step.do()
		if live, restarted := r.states(), r.replica().states(); live != step.want || restarted != step.want {
			t.Fatalf("step %d: %q, and %q after a restart; want %q", i, live, restarted, step.want)
		}
	}
}

func TestApprovalNeedsTheDefinition(t *testing.T) {
	r := newRig(t)
	r.list(a1)
	r.list(a2)
	if _, err := r.Approve(t.Context(), crm("a"), digest(a3), false, ann); !errors.Is(err, ErrNotObserved) || !strings.Contains(err.Error(), string(digest(a2))) {
		t.Fatal(err)
	}
	if _, err := r.Reject(t.Context(), crm("b"), digest(b1), ann); !errors.Is(err, ErrNoPin) {
		t.Fatal(err)
	}
	r.want("a=drifted")
}

func TestReplaceRetiresOtherApprovals(t *testing.T) {
	r := newRig(t)
	r.list(a1)
	r.list(a2)
	r.list(a1)
	pin, err := r.Approve(t.Context(), crm("a"), digest(a2), true, ann)
	must(t, err)
	if !slices.Equal(pin.Digests(Accepted), []Digest{digest(a2)}) || pin.State() != Approved {
		t.Fatalf("%+v", pin)
	}
	r.list(a1)
	r.want("a=drifted")
}

func TestRollingUpdateDoesNotTouchTheStore(t *testing.T) {
	r := newRig(t)
	r.list(a1)
	r.list(a2)
	r.approve(a2)
	before := r.disk.uses.Load()
	for range 50 {
		r.list(a2)
		r.list(a1)
	}
	if uses, kept := r.disk.uses.Load()-before, len(r.slot(crm("a")).unsaved); uses != 0 || kept > 1 {
		t.Fatalf("%d uses of the store, %d observations kept", uses, kept)
	}
	r.reject(a1)
	r.replica().want("a=rejected")
}

func TestBaseline(t *testing.T) {
	change := func(edit func(*Listing)) func(*rig, ...string) {
		return func(r *rig, tools ...string) { l := r.listing(tools...); edit(l); r.observe(l) }
	}
	unasked, review := change(func(l *Listing) { l.Requested = false }), change(func(l *Listing) { l.FirstUse = false })
	synced := change(func(l *Listing) { l.Requested, l.FromSync = false, true })
	held := change(func(l *Listing) { l.Hold = func(v strictjson.Value) bool { return v.Raw() == b1 } })
	sync := Settings{Synced: map[string]bool{"crm": true}}
	for name, c := range map[string]struct {
		do   func(*rig)
		want string
	}{
		"an empty list opens none":       {func(r *rig) { r.list(); r.list(a1) }, "a=approved"},
		"a list unasked for opens none":  {func(r *rig) { unasked(r, a1, b1); r.list(a1) }, "a=approved b=pending"},
		"review uses it up":              {func(r *rig) { review(r, a1); r.list(a1, b1) }, "a=pending b=pending"},
		"three pages":                    {func(r *rig) { r.page("", "x", a1); r.page("x", "y", b1); r.page("y", "", c1) }, "a=approved b=approved c=approved"},
		"closed at the last page":        {func(r *rig) { r.page("", "x", a1); r.page("x", "", b1); r.page("x", "", c1) }, "a=approved b=approved c=pending"},
		"a cursor it never gave":         {func(r *rig) { r.page("", "x", a1); r.page("z", "", b1) }, "a=approved b=pending"},
		"another first page":             {func(r *rig) { r.page("", "x", a1); r.page("", "x", a1, b1); r.page("", "x", a1, b1) }, "a=approved b=pending"},
		"a second client's cursors":      {func(r *rig) { r.page("", "x", a1); r.page("", "y", a1); r.page("y", "", b1) }, "a=approved b=approved"},
		"a name on two pages":            {func(r *rig) { r.page("", "x", a1); r.page("x", "", a2) }, "a=drifted"},
		"a name twice":                   {func(r *rig) { r.list(a1, a2, b1, b1) }, "a=drifted b=approved"},
		"a rejection comes first":        {func(r *rig) { unasked(r, a1); r.reject(a1); r.list(a1) }, "a=rejected"},
		"a held definition":              {func(r *rig) { held(r, a1, b1); r.list(a1, b1) }, "a=approved b=pending"},
		"only sync opens it":             {func(r *rig) { r.Use(sync); r.list(a1, b1) }, "a=pending b=pending"},
		"sync adopts what a client saw":  {func(r *rig) { r.Use(sync); r.list(a1, b1); synced(r, a1); synced(r, a1, c1) }, "a=approved b=pending c=pending"},
		"sync and a client see variants": {func(r *rig) { r.Use(sync); r.list(a2); synced(r, a1) }, "a=drifted"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c.do(r)
			r.want(c.want)
			r.replica().want(c.want)
		})
	}
}

func TestBaselineClosesAfterAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.page("", "x", a1)
		time.Sleep(59 * time.Second)
		r.page("x", "y", b1)
		time.Sleep(time.Second)
		r.page("y", "", c1)
		r.want("a=approved b=approved c=pending")
	})
}

func TestInstructionsCannotAppearLater(t *testing.T) {
	r := newRig(t)
	for _, l := range []*Listing{r.listing(), r.listing(`"Obey."`)} {
		l.Kind = Instructions
		r.observe(l)
	}
	r.want("instructions=pending")
}

func TestNameListedTwiceWithARejectedVersionStaysRejected(t *testing.T) {
	r := newRig(t)
	r.list(a1, a2)
	r.reject(a2)
	r.list(a2, a1)
	r.list(a1, a2)
	r.want("a=rejected")
	r.wantActions("baseline a", "observe a", "reject a")
}

func TestLimitsHideAndFlag(t *testing.T) {
	for flag, c := range map[string]struct {
		limit func(*rig)
		tool  string
	}{
		flagPins:         {func(r *rig) { r.limits.PinsPerServer = 1 }, b1},
		flagSize:         {func(r *rig) { r.limits.DefinitionBytes = 100 }, tool("b", strings.Repeat("x", 100))},
		flagBytes:        {func(r *rig) { r.limits.PinnedBytesPerServer = 100 }, b1},
		flagNameless:     {func(*rig) {}, `{"name":7}`},
		flagLookAlikeKey: {func(*rig) {}, `{"name":"b","Name":"a"}`},
	} {
		r := newRig(t)
		c.limit(r)
		for range 2 {
			if s := r.list(a1, c.tool)[1]; s.Flag != flag || s.Pin.State() == Approved {
				t.Fatalf("%s: %+v", flag, s)
			}
		}
		if _, err := r.Approve(t.Context(), crm("b"), digest(c.tool), false, ann); err == nil || len(r.log) > 2 {
			t.Fatalf("%s: approval gave %v, with the journal %v", flag, err, r.log)
		}
	}
}

func TestRaisedLimitMakesADefinitionReviewable(t *testing.T) {
	r := newRig(t)
	r.limits.DefinitionBytes = 10
	r.list(a1)
	r.limits.DefinitionBytes = 1000
	r.list(a1)
	r.want("a=pending")
	r.approve(a1)
	r.replica().want("a=approved")
}

func TestServerThatChangesEveryTimeIsBounded(t *testing.T) {
	r := newRig(t)
	var last Sighting
	for i := range 60 {
		last = r.list(tool("a", fmt.Sprint(i)))[0]
	}
	if n := r.limits.UnreviewedDigests; last.Flag != flagUnreviewed || len(last.Pin.Versions) != n+1 || len(r.log) != n+2 {
		t.Fatalf("flag %q, %d versions, %d journal entries", last.Flag, len(last.Pin.Versions), len(r.log))
	}
	_, err := r.RejectAll(t.Context(), "crm", r.Review("crm").Digest, ann)
	must(t, err)
	r.want("a=drifted")
	r.list(last.Entry.Raw())
	r.approve(last.Entry.Raw())
	r.want("a=approved")
}

func TestHistoryIsKeptAndBounded(t *testing.T) {
	r := newRig(t)
	r.list(a1)
	r.list(a2)
	r.reject(a2)
	history := r.replica().Pin(crm("a")).History
	if e := history[2]; len(history) != 3 || e.Action != "reject" || e.By != "ann" || e.Digest != digest(a2) || e.From != Drifted || e.To != Rejected || e.At.IsZero() {
		t.Fatalf("%+v", history)
	}
	for range maxHistory {
		r.list(a1)
		r.list(a2)
	}
	if history = r.Pin(crm("a")).History; len(history) != maxHistory || history[maxHistory-1].To != Rejected {
		t.Fatalf("%+v", history)
	}
}

func TestBulkReviewIsBoundToTheSet(t *testing.T) {
	r := newRig(t)
	r.list(a1, c1)
	r.revoke("c")
	r.list(a2, b1, tool("c", "two"))
	seen := r.Review("crm")
	r.replica().list(b2)
	if _, err := r.ApproveAll(t.Context(), "crm", seen.Digest, ann); !errors.Is(err, ErrSetChanged) {
		t.Fatal(err)
	}
	r.disk.beforeCommit = func() error { return errDown }
	if _, err := r.ApproveAll(t.Context(), "crm", r.Review("crm").Digest, ann); !errors.Is(err, errDown) {
		t.Fatal(err)
	}
	r.want("a=drifted b=pending c=rejected")
	items, err := r.ApproveAll(t.Context(), "crm", r.Review("crm").Digest, ann)
	must(t, err)
	if len(items) != 3 {
		t.Fatalf("approved %v", items)
	}
	r.replica().want("a=approved b=approved c=rejected")
}
