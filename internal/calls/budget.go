package calls

import (
	"strconv"
	"time"

	"toolpin/internal/store"
)

const (
	// budgetBytes is what one caller of one server may have in the store: of results, and again of arguments that await approval.
	budgetBytes = 16 << 20
	// freeBytes is the size up to which a text takes no more room than its call's other records, and is not counted.
	freeBytes = 1 << 10
	// crowd is how many callers' worth all those get together whom only their credentials tell apart. Anyone can make up another.
	crowd = 4
	// budgetTerms is how many counters span a text's life.
	budgetTerms = 3
)

// A Payer is whose budget a call's stored texts count against.
type Payer struct {
	Caller string `json:"caller"`
	// Crowd is set if the caller has no verified user, and so shares a larger budget with its like.
	Crowd string `json:"crowd,omitempty"`
}

func (in *Input) payer() Payer {
	verified := store.Hash(in.Server, in.Caller.User, in.Caller.Agent, in.Caller.Tenant)
	if in.Principal == "" {
		return Payer{Caller: verified}
	}
	return Payer{Caller: in.Cipher.hash("payer", verified, in.Principal), Crowd: verified + "*"}
}

// A Charge is a text's part of a budget.
type Charge struct {
	Payer
	Purpose string        `json:"purpose"`
	Bytes   int64         `json:"bytes"`
	From    time.Time     `json:"from"`
	Lasts   time.Duration `json:"lastsNanos"`
}

// charge returns the zero Charge for a text that is free.
func (p Payer) charge(purpose string, size int, lasts time.Duration) Charge {
	if size <= freeBytes {
		return Charge{}
	}
	return Charge{Payer: p, Purpose: purpose, Bytes: int64(size), From: time.Now().UTC(), Lasts: lasts}
}

// take returns adds that are refused if the budget has no room.
func (c Charge) take() []store.Add { return c.adds(c.Bytes) }

func (c Charge) giveBack() []store.Add { return c.adds(-c.Bytes) }

// adds counts the text in each term that its life touches, so that it leaves the budget by itself soon after it expires.
func (c Charge) adds(delta int64) (adds []store.Add) {
	if delta == 0 {
		return nil
	}
	term := max(c.Lasts/budgetTerms, time.Second)
	for end := c.From.Truncate(term).Add(term); end.Add(-term).Before(c.From.Add(c.Lasts)); end = end.Add(term) {
		suffix := "/" + strconv.FormatInt(int64(term/time.Second), 36) + "/" + strconv.FormatInt(end.Unix(), 36)
		add := func(payer string, ceiling int64) {
			adds = append(adds, store.Add{Key: c.Purpose + "/" + payer + suffix, Delta: delta, Ceiling: ceiling, TTL: max(time.Until(end), time.Second), Durable: true})
		}
		add(c.Caller, budgetBytes)
		if c.Crowd != "" {
			add(c.Crowd, crowd*budgetBytes)
		}
	}
	return adds
}
