package audit

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestStartRemovesWhatExpiredOnTheSameDay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		run(t, dir, Options{}, 2)
		time.Sleep(2 * time.Hour)
		l := open(t, dir, Options{Retention: time.Hour})
		if got := ids(tail(t, dir, Filter{})); got != "expired" {
			t.Fatal(got)
		}
		must(t, l.Commit(allowed(7)))
		time.Sleep(2 * time.Hour)
		must(t, l.expire(t.Context()))
		must(t, l.Close())
		if got := ids(tail(t, dir, Filter{})); got != "expired d7" || !verify(t, dir).OK() {
			t.Fatalf("the open file holds %q", got)
		}
	})
}
