// Package fair decides who gives way when something that all servers and
// callers share runs out: the server that holds the most, and there the caller that holds the most.
package fair

import (
	"container/heap"
	"container/list"
)

// Owner is whose use is counted.
type Owner struct{ Server, Caller string }

// Share is what one holder has of a [Pool]. The zero Share holds nothing.
type Share[T any] struct {
	Owner  Owner
	Holder T
	size   int
	place  *list.Element
}

// Size returns how much the share holds.
func (s *Share[T]) Size() int { return s.size }

// Pool counts shares by owner. The zero Pool is empty. It is not safe for concurrent use.
type Pool[T any] struct{ all account }

// An account is the whole pool's, a server's or a caller's.
type account struct {
	size int
	// byName and ranked both hold the accounts below this one, and rank is its place in the ranking above.
	byName map[string]*account
	ranked ranking
	rank   int
	// shares holds a caller's shares, the oldest first.
	shares list.List
}

// Set changes the size of a share. Its owner must not change while it holds anything.
func (p *Pool[T]) Set(s *Share[T], size int) {
	growth := size - s.size
	if growth == 0 {
		return
	}
	s.size = size
	p.all.size += growth
	caller := p.all.grow(s.Owner.Server, growth).grow(s.Owner.Caller, growth)
	switch {
	case size == 0:
		caller.shares.Remove(s.place)
		s.place = nil
	case s.place == nil:
		s.place = caller.shares.PushBack(s)
	}
}

func (a *account) grow(name string, growth int) *account {
	below := a.byName[name]
	if below == nil {
		if a.byName == nil {
			a.byName = map[string]*account{}
		}
		below = new(account)
		a.byName[name] = below
		heap.Push(&a.ranked, below)
	}
	below.size += growth
	if below.size > 0 {
		heap.Fix(&a.ranked, below.rank)
	} else {
		heap.Remove(&a.ranked, below.rank)
		delete(a.byName, name)
	}
	return below
}

// Total returns the size of all shares.
func (p *Pool[T]) Total() int { return p.all.size }

// TotalOf returns the size of one server's shares.
func (p *Pool[T]) TotalOf(server string) int {
	if a := p.all.byName[server]; a != nil {
		return a.size
	}
	return 0
}

// Next returns the share that should give way: the oldest of the heaviest
// caller of the heaviest server. The pool must not be empty.
func (p *Pool[T]) Next() *Share[T] { return oldestOfHeaviest[T](p.all.ranked[0]) }

// NextOf is [Pool.Next] within a server that holds something.
func (p *Pool[T]) NextOf(server string) *Share[T] { return oldestOfHeaviest[T](p.all.byName[server]) }

func oldestOfHeaviest[T any](server *account) *Share[T] {
	return server.ranked[0].shares.Front().Value.(*Share[T])
}

// Holders yields the holder of each share.
func (p *Pool[T]) Holders(yield func(T) bool) {
	for _, server := range p.all.ranked {
		for _, caller := range server.ranked {
			for place := caller.shares.Front(); place != nil; place = place.Next() {
				if !yield(place.Value.(*Share[T]).Holder) {
					return
				}
			}
		}
	}
}

// A ranking is a heap with the heaviest account first.
type ranking []*account

func (r ranking) Len() int           { return len(r) }
func (r ranking) Less(i, j int) bool { return r[i].size > r[j].size }

func (r ranking) Swap(i, j int) {
	r[i], r[j] = r[j], r[i]
	r[i].rank, r[j].rank = i, j
}

func (r *ranking) Push(a any) {
	a.(*account).rank = len(*r)
	*r = append(*r, a.(*account))
}

func (r *ranking) Pop() any {
	last := len(*r) - 1
	a := (*r)[last]
	(*r)[last], *r = nil, (*r)[:last]
	return a
}
