package guard

import (
	"crypto/rand"
	"time"

	"toolpin/config"
	"toolpin/internal/calls"
	"toolpin/internal/codec"
	"toolpin/internal/decision"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
)

const continuationTTL = time.Hour

// A continuation stands in for a server's state while the client gathers input.
// It proves that the next request goes on with a call that was already paid for.
type continuation struct {
	// State is the server's own, as JSON text, or empty if it had none.
	State   string    `json:"state,omitempty"`
	Ticket  string    `json:"ticket"`
	Expires time.Time `json:"expires"`
	// Opened holds the sealed values that the rounds so far gave the server, since it may echo them in any later one.
	Opened string `json:"opened,omitempty"`
	calls.UsedGrant
}

func (v *Visit) continuationBinding(c *Call, sent strictjson.Value) string {
	arguments := strictjson.View(strictjson.AppendCanonical(nil, sent))
	return store.Hash("continuation", v.guard.parts.Store.Epoch(), v.server.tool(c.Tool).digest, c.Server, c.Caller.User, c.Caller.Agent, c.Caller.Tenant, v.credential(), c.Tool, arguments)
}

// Suspend returns the continuation for a call whose server asks for input, or "" if its next round must be a new call.
func (v *Visit) Suspend(c *Call, serverState string) string {
	c.Lock()
	sent := c.Sent
	c.Unlock()
	if !sent.Exists() {
		return ""
	}
	next := continuation{State: serverState, Ticket: rand.Text(), Expires: time.Now().Add(continuationTTL), Opened: c.Opened, UsedGrant: c.UsedGrant}
	return v.Envelopes.Seal(codec.MustMarshal(next), v.continuationBinding(c, sent))
}

// resume gives the server its own state back. With anything but a continuation
// for this caller, tool and arguments, the request is a new call.
func (p *plan) resume() (config.Pos, *decision.Denial) {
	c, sealed := p.call, p.envelope.Continuation()
	if sealed == "" {
		return config.Pos{}, nil
	}
	var earlier continuation
	plain, ok := p.visit.Envelopes.Open(sealed, p.visit.continuationBinding(c, c.Sent))
	if !ok || codec.Unmarshal(plain, &earlier) != nil {
		return config.Pos{}, nil // The server judges a state that is not toolpin's.
	}
	c.Opened = earlier.Opened
	p.envelope.Resume(earlier.State)
	if left := earlier.Expires.Sub(c.Started); left > 0 {
		p.usedGrant = &earlier.UsedGrant
		c.Round = &store.Add{Key: "ticket/" + earlier.Ticket, Delta: 1, Ceiling: 1, TTL: left + time.Minute, Durable: true}
	}
	return config.Pos{}, nil
}
