package calls

import (
	"testing"

	"toolpin/internal/store"
)

func TestRequestAndItsAnnouncementAreOneTransaction(t *testing.T) {
	b := newBench(t, false)
	p := b.proposal(1)
	p.Announce = func(*Approval) []store.Write { return []store.Write{{Key: "", Value: []byte("refused")}} }
	if opened, _ := b.Ask(t.Context(), p); opened != nil || len(must(b.Approvals(t.Context(), ""))) != 0 {
		t.Fatal("a request was opened without its announcement")
	}
	p.Announce = func(r *Approval) []store.Write { return []store.Write{{Key: "news", Value: []byte(r.ID)}} }
	opened, _ := b.Ask(t.Context(), p)
	if news := must(b.store.Get(t.Context(), "news")); string(news.Value) != opened.ID {
		t.Fatalf("request %s is announced as %q", opened.ID, news.Value)
	}
}
