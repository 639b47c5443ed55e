package exchange

import (
	"sync"
	"time"

	"toolpin/config"
	"toolpin/internal/fair"
	"toolpin/internal/mcp"
)

// memory shares limits.heldBytes among the exchanges.
type memory struct {
	mu   sync.Mutex
	pool fair.Pool[*Exchange]
}

// A holding is the bytes that one exchange holds.
type holding struct {
	request, response int
	// released is the size of a large message that Envoy may still hold, until releasedUntil.
	released      int
	releasedUntil time.Time
	// counted is how many of them the pool was last told of. The pool's lock guards share.
	counted int
	share   fair.Share[*Exchange]
}

// uncounted is the part of the limit below which an exchange's bytes do not count: 16 KiB of 512 MiB.
// An open stream takes that much anyway, and small calls then pass whatever others hold.
const uncounted = 1 << 15

func (m *memory) total() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.pool.Total()
}

// resize makes room at the cost of whoever holds more. It fails if that is the share's own caller.
func (m *memory) resize(share *fair.Share[*Exchange], size, limit int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	before, server := share.Size(), share.Owner.Server
	m.pool.Set(share, size)
	for size > before {
		var next *fair.Share[*Exchange]
		switch {
		case m.pool.TotalOf(server) > limit/2:
			next = m.pool.NextOf(server)
		case m.pool.Total() > limit:
			next = m.pool.Next()
		default:
			return true
		}
		if next.Owner == share.Owner {
			m.pool.Set(share, before)
			return false
		}
		m.pool.Set(next, 0)
		next.Holder.evict()
	}
	return true
}

// hold sets one part of the exchange's holding to size, unless there is no room.
func (x *Exchange) hold(part *int, size int) *mcp.Denial {
	h, limit := &x.holding, x.visit.Limits.HeldBytes
	total := h.request + h.response + h.released + size - *part
	if total <= int(limit)/uncounted {
		total = 0
	}
	if total != h.counted {
		if h.share.Holder == nil {
			x.allowInterrupts()
			h.share.Owner, h.share.Holder = x.visit.Owner(), x
		}
		if !x.tracker.memory.resize(&h.share, total, int(limit)) {
			return crowded(limit)
		}
	}
	*part, h.counted = size, total
	return nil
}

// noteRelease counts a large message while Envoy may hold it for a client that has stopped reading. Envoy
// then takes no more from the server, so the next chunk ends that, as does the time in which Envoy drops such a client.
func (x *Exchange) noteRelease(size int) {
	const large, stall = 4 << 20, time.Minute
	if size < large {
		return
	}
	// The message has just left the holding, so only another's growth in between leaves no room.
	if x.hold(&x.holding.released, size) == nil {
		x.holding.releasedUntil = time.Now().Add(stall)
		wake := x.wake
		time.AfterFunc(stall, func() { signal(wake) })
	}
}

func (x *Exchange) holdNothing() {
	x.holding.request, x.holding.released = 0, 0
	x.hold(&x.holding.response, 0)
}

func crowded(limit config.Size) *mcp.Denial {
	return mcp.Deny(mcp.TooLarge, "toolpin is holding too much data at once (limits.heldBytes is %v, and half that for one server). Retry shortly, or use less data.", limit).
		Because("limits.heldBytes").With("limit", "limits.heldBytes")
}
