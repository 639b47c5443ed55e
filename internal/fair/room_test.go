package fair

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

const size, write = 1 << 30, 1 << 16

func newRoom() *Room {
	r := new(Room)
	r.Measured(Space{Size: size, Free: size})
	return r
}

func as(server, caller string) context.Context {
	return PaidBy(context.Background(), Owner{server, caller})
}

// flood writes until it is refused, and returns the share that is then free.
func (r *Room) flood(payer func(i int) context.Context) float64 {
	for i := 0; r.Admit(payer(i), write) == nil; i++ {
		r.Charge(payer(i), write)
	}
	return float64(r.free.Load()) / size
}

func TestLoneWriterIsStoppedOnlyOnceSpaceIsShortAndStaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, hog := newRoom(), as("a", "hog")
		for range 24 * 30 {
			if free := r.flood(func(int) context.Context { return hog }); free > 0.101 || free < 0.099 {
				t.Fatalf("%.3f is free", free)
			}
			time.Sleep(time.Hour)
		}
		if err := errors.Join(r.Admit(as("a", "ann"), write), r.Admit(as("b", "hog"), write), r.Take(hog, write)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(memory)
		if err := r.Admit(hog, write); err != nil {
			t.Fatalf("after a quiet day: %v", err)
		}
	})
}

func TestMadeUpCallersShareTheirServersRoom(t *testing.T) {
	r := newRoom()
	if free := r.flood(func(i int) context.Context { return as("a", fmt.Sprint(i)) }); free < 0.08 {
		t.Fatalf("%.3f is free", free)
	}
	if err := r.Admit(as("b", "ann"), write); err != nil {
		t.Fatal(err)
	}
}

func TestOneHugeWriteIsRefusedUnlessNobodyPays(t *testing.T) {
	r := newRoom()
	if err := r.Take(as("a", "hog"), size-write); !errors.Is(err, ErrNoRoom) {
		t.Fatal(err)
	}
	if err := errors.Join(r.Admit(as("a", "hog"), write), r.Take(t.Context(), size-write), new(Room).Take(as("a", "hog"), size)); err != nil {
		t.Fatal(err)
	}
}

func BenchmarkPlentifulRoom(b *testing.B) {
	r := newRoom()
	for b.Loop() {
		ctx := as("crm", "ann")
		_ = r.Admit(ctx, 0)
		r.Charge(ctx, 1)
		r.Charge(ctx, -1)
	}
}

func TestOneCallerAloneShutsOutNoOtherOfItsServer(t *testing.T) {
	var room Room
	hog, honest := PaidBy(t.Context(), Owner{"a", "hog"}), PaidBy(t.Context(), Owner{"a", "honest"})
	room.Measured(Space{Size: 1000, Free: 240})
	room.Charge(hog, 150)
	room.Measured(Space{Size: 1000, Free: 50})
	if refused, admitted := room.Admit(hog, 1), room.Admit(honest, 1); refused == nil || admitted != nil {
		t.Errorf("the hog gets %v, and the other caller %v", refused, admitted)
	}
}
