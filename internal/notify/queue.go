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
// So a queue is made of its servers' queues, and those of their callers', which have the events.
type queue struct {
	size   int
	parts  map[string]*queue
	events []*item
}

// path names the parts that an event belongs to.
func (e *item) path() []string { return []string{e.Event.Server, e.Caller} }

func (e *item) room() int { return max(len(e.text), eventSize) }

// add queues an event, and returns those that lose their place for it, which can be the event itself.
func (q *queue) add(e *item) (evicted []*item) {
	q.push(e, e.path())
	for q.size > maxQueue*eventSize {
		evicted = append(evicted, q.evict(e.path()))
	}
	return evicted
}

func (q *queue) push(e *item, path []string) {
	q.size += e.room()
	if len(path) == 0 {
		q.events = append(q.events, e)
		return
	}
	if q.parts == nil {
		q.parts = map[string]*queue{}
	}
	if q.parts[path[0]] == nil {
		q.parts[path[0]] = new(queue)
	}
	q.parts[path[0]].push(e, path[1:])
}

// evict removes the newest event of the caller who has most, on the server that has most.
// A tie goes against the newcomer's path, so that a full queue stays as it is.
func (q *queue) evict(newcomer []string) (e *item) {
	if len(newcomer) == 0 {
		last := len(q.events) - 1
		e = q.events[last]
		q.events = slices.Delete(q.events, last, last+1)
	} else {
		name, largest := newcomer[0], q.parts[newcomer[0]]
		for other, part := range q.parts {
			if largest == nil || part.size > largest.size {
				name, largest = other, part
			}
		}
		e = largest.evict(newcomer[1:])
		if largest.size == 0 {
			delete(q.parts, name)
		}
	}
	q.size -= e.room()
	return e
}

// inTurns returns the events with servers taking turns, and each server's callers taking its turns.
func (q *queue) inTurns() []*item {
	if q.parts == nil {
		return q.events
	}
	var lists [][]*item
	for _, part := range q.parts {
		lists = append(lists, part.inTurns())
	}
	return interleave(lists)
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
