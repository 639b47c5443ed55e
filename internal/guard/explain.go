package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"toolpin/config"
	"toolpin/internal/audit"
	"toolpin/internal/mcp"
	"toolpin/internal/policy"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
)

// Question is a tool call that is only thought about.
type Question struct {
	Server string        `json:"server"`
	Tool   string        `json:"tool"`
	Caller policy.Caller `json:"caller"`
	// Arguments is JSON text, or empty for none.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// At is the time that rules see. Zero is now.
	At time.Time `json:"at,omitzero"`
}

// Explanation is what would become of a call.
type Explanation struct {
	Decision string     `json:"decision"`
	Reason   mcp.Reason `json:"reason,omitempty"`
	// Message is what the model would be told.
	Message string `json:"message,omitempty"`
	Steps   []Step `json:"steps"`
}

// Step is the verdict of one check.
type Step struct {
	Name   string     `json:"step"`
	Reason mcp.Reason `json:"reason,omitempty"`
	// Where is the config line behind the verdict, if there is one.
	Where  string `json:"where,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// Explain runs the checks on a call, and changes and records nothing.
func (g *Guard) Explain(ctx context.Context, q *Question) (Explanation, error) {
	arguments := cmp.Or(string(q.Arguments), "{}")
	if _, err := strictjson.ParseString(arguments, g.Snapshot().Limits.JSON()); err != nil {
		return Explanation{}, fmt.Errorf("the arguments are not strict JSON: %w", err)
	}
	value, err := strictjson.ParseString(`{"id":1,"method":"tools/call","params":{"name":`+strictjson.Quote(q.Tool)+`,"arguments":`+arguments+`}}`, g.Snapshot().Limits.JSON())
	if err != nil {
		return Explanation{}, err
	}
	m, _ := mcp.Read(value)
	v := g.visit(ctx, &Origin{Server: q.Server})
	v.caller, v.unidentified = v.policy.Suppose(q.Caller)
	v.distrustIfHeld()
	c := v.newCall(&m, cmp.Or(q.At, time.Now()))

	e := Explanation{Decision: audit.Allow}
	note := func(s step, pos config.Pos, d *mcp.Denial) {
		verdict := Step{Name: s.name, Where: pos.Where()}
		if d != nil {
			verdict.Reason, verdict.Detail = d.Reason, d.Detail
		}
		e.Steps = append(e.Steps, verdict)
	}
	if c.Denial = v.plan(c, note); c.Denial == nil {
		v.rehearse(c, note)
	}
	if c.Denial != nil && c.Denial.Replay != "" {
		e.Decision = audit.Replay
	} else if c.Denial != nil {
		if e.Decision = audit.WouldDeny; v.enforces(c) {
			e.Decision = audit.Deny
		}
		// A real proposal holds a code that would work.
		if e.Reason, e.Message = c.Denial.Reason, c.Denial.Text; e.Reason == mcp.ConfirmationRequired {
			e.Message = "The caller would be asked to confirm this call."
		}
	}
	return e, nil
}

// rehearse tries a call's claims in a transaction whose last add cannot succeed, so that none is taken.
func (v *Visit) rehearse(c *Call, note func(step, config.Pos, *mcp.Denial)) {
	now := time.Now()
	tx, owners := transaction([]*Call{c}, now, false)
	if len(owners) == 0 {
		return
	}
	tx.Adds = append(tx.Adds, store.Add{Key: "never", Delta: 1, TTL: time.Second})
	var pos config.Pos
	err := v.guard.Store.Commit(v.ctx, tx)
	if refusal, refused := errors.AsType[*store.Refusal](err); !refused {
		c.Denial = mcp.Unavailable(err)
	} else if refusal.Index < len(owners) {
		claim := owners[refusal.Index].claim
		pos, c.Denial = claim.Pos, claim.Denial(refusal.Excess, now)
	}
	note(step{name: "budget"}, pos, c.Denial)
}
