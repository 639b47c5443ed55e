package guard

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestSlowStoreIsWaitedForOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var e errands
		check := func(what string, takes, wantWait time.Duration, wantEnded bool) {
			t.Helper()
			began, done := time.Now(), e.start(0, func() { time.Sleep(takes) })
			if ended, waited := e.await(done), time.Since(began); ended != wantEnded || waited != wantWait {
				t.Errorf("%s: ended is %v after %s", what, ended, waited)
			}
			<-done
		}
		check("a quick store", time.Millisecond, time.Millisecond, true)
		check("the first slow errand", time.Second, patience, false)
		for range 100 {
			check("a store that stays slow", time.Second, 0, false)
		}
		time.Sleep(slowSpell)
		check("a store that has recovered", time.Millisecond, time.Millisecond, true)
	})
}

func TestErrandsHoldBoundedMemory(t *testing.T) {
	var e errands
	answer := make(chan struct{})
	stuck := e.start(errandRoom, func() { <-answer })
	if e.start(0, func() {}) != nil {
		t.Error("an errand was started with no room left")
	}
	close(answer)
	<-stuck
	if e.start(0, func() {}) == nil {
		t.Error("the room was not given back")
	}
}
