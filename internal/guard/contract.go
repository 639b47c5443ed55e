package guard

import (
	"cmp"

	"toolpin/config"
	"toolpin/internal/calls"
	"toolpin/internal/decision"
	"toolpin/internal/store"
)

// claimContract runs again whenever a commit finds that what it read has changed.
func (p *plan) claimContract() (config.Pos, *decision.Denial) {
	t := p.tool
	if t.digest == "" {
		return config.Pos{}, nil
	}
	d := p.planContract()
	if heldBack := d != nil || p.contract.Replay != nil; heldBack && t.Policy.Line != 0 {
		return t.Policy.Pos, d
	}
	return t.At("permissionClass"), d
}

func (p *plan) planContract() (d *decision.Denial) {
	p.contract = calls.Claims{}
	if d = p.gatherInput(); d != nil {
		return d
	}
	p.contract, d = p.visit.guard.parts.Calls.Plan(p.visit.ctx, p.input)
	if p.contract.Replay != nil {
		return p.envelope.Replay(p.contract.Replay, p.contract.FirstID)
	}
	return d
}

func (p *plan) gatherInput() (d *decision.Denial) {
	v, c, t := p.visit, p.call, p.tool
	c.Contract, c.ContractDigest, c.Class, c.SideEffects, c.Rollback = t.Name(), t.digest, t.PermissionClass, t.SideEffects, t.Execution.Rollback
	p.input = &calls.Input{
		Record: c.Record, Cipher: v.Cipher, Terms: &t.Contract, Sent: c.Sent, Args: c.Args, Confirmation: p.confirmation,
		Credential: v.credential(), Principal: v.principal(), Epoch: v.guard.parts.Store.Epoch(), MaxOpen: v.Limits.OpenApprovals,
	}
	p.input.Retention = v.Audit.Retention.Std()
	if t.HonoursKeys() {
		if p.input.Key, d = p.envelope.IdempotencyKey(); d != nil {
			return d
		}
	}
	// A later round goes on with a call that people have already agreed to.
	if c.Round != nil {
		p.input.UsedGrant = *p.usedGrant
		return nil
	}
	needed, d := p.toolPolicy().Consent(p.pinned().facts(c, c.Args, p.definition))
	p.input.Confirm, p.input.Roles = needed.Confirm, needed.Roles
	return d
}

// ask opens the approval request that a call needs.
func (p *plan) ask() {
	parts, principal := &p.visit.guard.parts, p.input.Principal
	if err := cmp.Or(parts.Audit.Err(), parts.Store.Room().Admit(p.visit.ctx, len(p.input.Args.Raw()))); err != nil {
		p.deny(decision.Unavailable(err))
		return
	}
	p.input.Announce = func(a *calls.Approval) []store.Write { return parts.Journal.ApprovalWrites(a, p.call.ID, principal) }
	opened, d := parts.Calls.Ask(p.visit.ctx, p.input)
	p.call.Denial = d.At(p.call.Denial.Where)
	if opened != nil {
		p.visit.LogFailure("write the audit log", parts.Journal.ApprovalOpened(opened, p.call.ID, principal))
	}
}
