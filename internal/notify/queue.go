package notify

import (
	"cmp"
	"slices"
)

const (
	// maxQueue is how many events wait on one route. One that is larger than eventSize takes the room of several.
	maxQueue  = 1000
	eventSize = 1 << 10
)

// A queue holds the events of one route. Its room is shared evenly by servers, and each server's by its callers.
type queue struct {
	servers map[string]*serverShare
	size    int
}

type serverShare struct {
	callers map[string]*callerShare
	size    int
}

type callerShare struct {
	events []*item
	size   int
}

func (s *serverShare) used() int { return s.size }
func (c *callerShare) used() int { return c.size }

// add queues an event, and returns those that lose their place for it, which can be the event itself.
func (q *queue) add(e *item) (evicted []*item) {
	if q.servers == nil {
		q.servers = map[string]*serverShare{}
	}
	server := q.servers[e.Event.Server]
	if server == nil {
		server = &serverShare{callers: map[string]*callerShare{}}
		q.servers[e.Event.Server] = server
	}
	caller := server.callers[e.Caller]
	if caller == nil {
		caller = new(callerShare)
		server.callers[e.Caller] = caller
	}
	caller.events = append(caller.events, e)
	caller.size, server.size, q.size = caller.size+e.room(), server.size+e.room(), q.size+e.room()
	for q.size > maxQueue*eventSize {
		evicted = append(evicted, q.evict(e))
	}
	return evicted
}

func (e *item) room() int { return max(len(e.text), eventSize) }

// evict removes the newest event of the caller who has most, on the server that has most.
func (q *queue) evict(newcomer *item) *item {
	server := largest(q.servers, newcomer.Event.Server)
	caller := largest(server.callers, newcomer.Caller)
	last := len(caller.events) - 1
	e := caller.events[last]
	caller.events = slices.Delete(caller.events, last, last+1)
	caller.size, server.size, q.size = caller.size-e.room(), server.size-e.room(), q.size-e.room()
	if caller.size == 0 {
		delete(server.callers, e.Caller)
	}
	if server.size == 0 {
		delete(q.servers, e.Event.Server)
	}
	return e
}

// largest returns the largest share. A tie goes against the newcomer, so that a full queue stays as it is.
func largest[S interface{ used() int }](shares map[string]S, newcomer string) S {
	most, found := shares[newcomer]
	for _, share := range shares {
		if !found || share.used() > most.used() {
			most, found = share, true
		}
	}
	return most
}

// inTurns returns the events with servers taking turns, and each server's callers taking its turns.
func (q *queue) inTurns() []*item {
	var servers [][]*item
	for _, server := range q.servers {
		var callers [][]*item
		for _, caller := range server.callers {
			callers = append(callers, caller.events)
		}
		servers = append(servers, interleave(callers))
	}
	return interleave(servers)
}

// interleave takes one event from each list in turn, starting with the list that has waited longest.
func interleave(lists [][]*item) (all []*item) {
	slices.SortFunc(lists, func(a, b []*item) int { return cmp.Or(a[0].Time.Compare(b[0].Time), cmp.Compare(a[0].key, b[0].key)) })
	for turn := 0; len(lists) > 0; turn++ {
		for _, list := range lists {
			all = append(all, list[turn])
		}
		lists = slices.DeleteFunc(lists, func(list []*item) bool { return len(list) == turn+1 })
	}
	return all
}
