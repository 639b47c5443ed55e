package notify

import (
	"crypto/rand"
	"slices"
	"time"

	"toolpin/internal/store"
)

// A lane is what waits on one route. The notifier's mu guards it.
type lane struct {
	queue queue
	// overflow counts the events for which the queue had no room.
	overflow *item
	// messages are made of the queue only when there are none, which bounds them.
	messages []*item
}

// lane returns a route's lane, which has a worker for as long as it exists. The caller holds mu.
func (n *Notifier) lane(r route) *lane {
	if n.lanes[r] == nil {
		n.lanes[r] = new(lane)
		n.workers.Go(func() { n.work(r) })
	}
	return n.lanes[r]
}

// admit queues and keeps an event, or counts it. The caller holds mu.
func (n *Notifier) admit(r route, e *item) {
	evicted := n.lane(r).queue.add(e)
	var put []*item
	queued := !slices.Contains(evicted, e)
	if queued {
		put = append(put, e)
	}
	if len(evicted) > 0 {
		put = append(put, n.overflow(r, len(evicted)))
	}
	// A count alone is not worth a write for each event of a flood.
	n.outbox.edit(put, evicted, queued)
}

// overflow adds to a route's count of events without room, and returns it. The caller holds mu.
func (n *Notifier) overflow(r route, events int) *item {
	l := n.lane(r)
	if l.overflow == nil {
		l.overflow = &item{key: itemPrefix + rand.Text(), Route: n.nameOf(r), Time: time.Now().UTC()}
	}
	l.overflow.Count += events
	n.own(l.overflow)
	return l.overflow
}

// work empties a route's lane. The longer events keep coming, the more of them share a message.
func (n *Notifier) work(r route) {
	for pause := n.pace; ; pause = min(2*pause, 30*n.pace) {
		select {
		case <-time.After(pause):
		case <-n.closing.Done():
		}
		messages := n.take(r)
		if len(messages) == 0 {
			return
		}
		// Every try has the same id and events, also after a crash.
		n.outbox.save()
		for _, m := range messages {
			if n.deliver(r, m) {
				n.outbox.edit(nil, []*item{m}, true)
			}
		}
	}
}

// take returns the messages to deliver next. With none, it ends the lane.
func (n *Notifier) take(r route) (messages []*item) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.lanes[r]
	if len(l.messages) > 0 {
		messages, l.messages = l.messages, nil
		return messages
	}
	events := l.queue.inTurns()
	used, total := events, len(events)
	if l.overflow != nil {
		used, total = append(slices.Clip(events), l.overflow), total+l.overflow.Count
	}
	if total == 0 {
		delete(n.lanes, r)
		return nil
	}
	messages, *l = n.compose(r, events, total), lane{}
	n.outbox.edit(messages, used, true)
	return messages
}

// compose divides events among messages. The last message counts those of the total that none lists.
func (n *Notifier) compose(r route, events []*item, total int) (messages []*item) {
	size := jsonEvents
	if r.format == slack {
		size, events = slackEvents, events[:slackShown(events)]
	}
	parts := slices.Collect(slices.Chunk(events, size))
	if len(parts) == 0 {
		parts = [][]*item{nil}
	}
	now := time.Now().UTC()
	for i, part := range parts {
		b, keys := batch{Count: len(part), Events: []Event{}}, []string{}
		for _, e := range part {
			b.Events, keys = append(b.Events, *e.Event), append(keys, e.key)
		}
		if i == len(parts)-1 {
			b.Count += total - len(events)
		}
		if len(keys) == 0 {
			keys = append(keys, rand.Text())
		}
		// The id follows from the events, so two replicas that each think these theirs send one message.
		id := "msg_" + store.Hash(keys...)
		m := &item{key: itemPrefix + id, Route: n.nameOf(r), Time: now.Add(time.Duration(i)), Count: b.Count, ID: id, Body: r.body(b, now)}
		n.own(m)
		messages = append(messages, m)
	}
	return messages
}
