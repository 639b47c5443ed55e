package guard

import (
	"cmp"

	"toolpin/config"
	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/mcp"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
)

const (
	keyHeader   = "idempotency-key"
	keyMeta     = "toolpin/idempotencyKey"
	maxKeyBytes = 1024
)

func (v *Visit) checkCredentials(c *Call) (config.Pos, *mcp.Denial) {
	return v.server.policy.Tool(c.Name).Entitle(&v.caller)
}

// takeConfirmation removes from a call what is meant for toolpin alone.
func (v *Visit) takeConfirmation(c *Call) {
	if !c.plan.tool.Confirms() {
		return
	}
	c.plan.confirmation = calls.TakeAnswer(c.plan.Params, mcp.IsStateless(c.Revision), &c.plan.patch)
	if code := c.args.Get(calls.ConfirmArgument); code.Exists() {
		if !c.plan.confirmation.Elicits {
			c.plan.confirmation.Code = code.Text()
		}
		var patch strictjson.Patch
		patch.Remove(code)
		c.setArguments(&patch)
		c.sent = c.args
	}
}

// checkContractSchema is the first step that is about the call as the caller meant it, and not as the server gets it.
func (v *Visit) checkContractSchema(c *Call) (config.Pos, *mcp.Denial) {
	c.args = c.plan.withoutContext(c.args)
	t := c.plan.tool
	if t.input == nil {
		return config.Pos{}, nil
	}
	return t.At("inputSchema"), (&definition{input: t.input, usable: true}).accept(c.args)
}

// planContract runs again whenever a commit finds that what it read has changed.
func (v *Visit) planContract(c *Call) (config.Pos, *mcp.Denial) {
	t := c.plan.tool
	if t.digest == "" {
		return config.Pos{}, nil
	}
	p, d := v.proposal(c)
	if d == nil {
		c.plan.proposal = p
		c.plan.contract, d = v.guard.Calls.Plan(v.ctx, p)
	}
	if c.plan.contract.Replay != nil {
		d = v.replay(c)
	}
	if d != nil && t.Policy.Line != 0 {
		return t.Policy.Pos, d
	}
	return t.At("permissionClass"), d
}

func (v *Visit) proposal(c *Call) (p *calls.Proposal, d *mcp.Denial) {
	t := c.plan.tool
	p = &calls.Proposal{
		Subject: calls.Subject{
			Server: v.name, Tool: c.Name, Digest: c.Digest, Caller: c.Caller,
			Contract: t.Name(), ContractDigest: t.digest, Class: t.PermissionClass, SideEffects: t.SideEffects, Rollback: t.Execution.Rollback,
		},
		Keys: v.CallKeys, Terms: &t.Contract, DecisionID: c.DecisionID, Sent: c.sent, Args: c.args, Confirmation: c.plan.confirmation,
		Credential: v.credential(), Epoch: v.guard.Store.Epoch(), Retention: v.Audit.Retention.Std(), MaxOpen: v.Limits.OpenApprovals,
	}
	if t.HonoursKeys() {
		if p.Key, d = v.idempotencyKey(c); d != nil {
			return nil, d
		}
	}
	// A continuation goes on with a call that people have already agreed to.
	if c.Ticket == nil {
		consent, d := v.server.policy.Tool(c.Name).Consent(v.facts(c, c.args, c.plan.definition))
		p.Confirm, p.Roles = consent.Confirm, consent.Roles
		return p, d
	}
	p.Continues = c.plan.continues
	return p, nil
}

func (v *Visit) idempotencyKey(c *Call) (string, *mcp.Denial) {
	header, inMeta := v.headers.Get(keyHeader), c.plan.Params.Get("_meta").Get(keyMeta)
	switch key := cmp.Or(inMeta.Text(), header); {
	case inMeta.IsSet() && inMeta.Text() == "", len(key) > maxKeyBytes:
		return "", mcp.Deny(mcp.MalformedRequest, "An idempotency key must be a string of 1 to %d bytes.", maxKeyBytes).Because("the idempotency key is not valid")
	case header != "" && header != key:
		return "", mcp.Deny(mcp.IdempotencyConflict, "The Idempotency-Key header and _meta name different keys, so nothing was run. Send one.").Because("the call has two keys")
	default:
		return key, nil
	}
}

// replay answers a repeat with the first call's reply.
func (v *Visit) replay(c *Call) *mcp.Denial {
	var reply draft
	value, err := strictjson.Parse(c.plan.contract.Replay, strictjson.Ceiling)
	if err != nil {
		return mcp.Unavailable(err)
	}
	reply.Message, _ = mcp.Read(value)
	if d := v.seal(&reply, c); d != nil {
		return d
	}
	reply.apply()
	mark, holder, key := `{"decisionId":`+strictjson.Quote(c.plan.contract.FirstID)+`}`, reply.Result, "_meta"
	if reply.Error.IsSet() {
		holder, key = reply.Error, "data"
	}
	if extras := holder.Get(key); extras.Kind() == strictjson.Object {
		reply.patch.Set(extras, "toolpin/replay", mark)
	} else if !extras.IsSet() && holder.Kind() == strictjson.Object {
		reply.patch.Set(holder, key, `{"toolpin/replay":`+mark+`}`)
	}
	reply.patch.Set(reply.Value, "id", c.ID)
	return (&mcp.Denial{Replay: reply.rewritten()}).Because("repeats %s", c.plan.contract.FirstID)
}

// ask opens the approval request that a denied call needs.
func (v *Visit) ask(c *Call) {
	if err := v.guard.Audit.Err(); err != nil {
		c.Denial = mcp.Unavailable(err)
		return
	}
	c.plan.proposal.Announce = func(r *calls.Request) []store.Write { return v.guard.Notifier.Writes(v.requestEvent(c, r)) }
	var opened *calls.Request
	if opened, c.Denial = v.guard.Calls.Ask(v.ctx, c.plan.proposal); opened == nil {
		return
	}
	record := SubjectRecord(&opened.Subject)
	record.Event, record.Action, record.Approval, record.DecisionID = audit.Approval, "request", opened.ID, c.DecisionID
	v.logFailure("write the audit log", v.guard.Audit.Commit(record))
	v.guard.Notifier.Send(v.requestEvent(c, opened))
}
