package exchange

import (
	"sync"
	"time"

	"toolpin/internal/decision"
	"toolpin/internal/fair"
	"toolpin/internal/guard"
)

// memory shares limits.heldBytes among the exchanges.
type memory struct {
	mu   sync.Mutex
	pool fair.Pool[*alarm]
}

func (m *memory) total() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.pool.Total()
}

// resize makes room at the cost of whoever holds more. It fails if that is the share's own caller.
func (m *memory) resize(share *fair.Share[*alarm], size, limit int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	before, server := share.Size(), share.Owner.Server
	m.pool.Set(share, size)
	for size > before {
		var next *fair.Share[*alarm]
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
		next.Holder.evicted.Store(true)
		next.Holder.ring()
	}
	return true
}

// A holding is the bytes that one exchange holds.
type holding struct {
	memory *memory
	visit  *guard.Visit
	alarm  *alarm

	request, response int
	// released is the size of a large message that Envoy may still hold, until releasedUntil.
	released      int
	releasedUntil time.Time
	// counted is how many bytes the pool was last told of. The pool's lock guards share.
	counted int
	share   fair.Share[*alarm]
}

// uncounted is the part of the limit below which an exchange's bytes do not count: 16 KiB of 512 MiB.
// An open stream takes that much anyway, and small calls then pass whatever others hold.
const uncounted = 1 << 15

// set gives one part of the holding a size, unless there is no room.
func (h *holding) set(part *int, size int) *decision.Denial {
	total, limit := h.request+h.response+h.released+size-*part, int(h.visit.Limits.HeldBytes)
	if total <= limit/uncounted {
		total = 0
	}
	if total != h.counted {
		if h.share.Holder == nil {
			h.alarm.arm()
			h.share.Owner, h.share.Holder = h.visit.Owner(), h.alarm
		}
		// Shrinking fails only for an exchange that was evicted, and is about to end.
		if !h.memory.resize(&h.share, total, limit) && size > *part {
			return crowded(h.visit)
		}
	}
	*part, h.counted = size, total
	return nil
}

// noteRelease counts a large message while Envoy may hold it for a client that has stopped reading. Envoy
// then takes no more from the server, so the next chunk ends that, as does the time in which Envoy drops such a client.
func (h *holding) noteRelease(size int) {
	const large, stall = 4 << 20, time.Minute
	// The message has just left the holding, so only another's growth in between leaves no room.
	if size >= large && h.set(&h.released, size) == nil {
		h.releasedUntil = time.Now().Add(stall)
		wake := h.alarm.wake
		time.AfterFunc(stall, func() { signal(wake) })
	}
}

func (h *holding) dropStaleRelease() {
	if h.released > 0 && time.Until(h.releasedUntil) <= 0 {
		h.set(&h.released, 0)
	}
}

func (h *holding) clear() {
	h.request, h.released = 0, 0
	h.set(&h.response, 0)
}

func crowded(v *guard.Visit) *decision.Denial {
	return decision.Deny(decision.TooLarge, "toolpin is holding too much data at once (limits.heldBytes is %v, and half that for one server). Retry shortly, or use less data.", v.Limits.HeldBytes).
		Because("limits.heldBytes").With("limit", "limits.heldBytes")
}
