package admin

import (
	"time"

	"toolpin/internal/audit"
	"toolpin/internal/operator"
	"toolpin/internal/policy"
)

// The use cases of the kill switch.
var (
	ListBlocks = define("blocks/list", anyone, (*request).listBlocks)
	Block      = define("blocks/add", operator.Reviewer, (*request).block)
	Unblock    = define("blocks/remove", operator.Reviewer, (*request).unblock)
)

// listBlocks gives the config's blocks too, by their place in it.
func (r *request) listBlocks(None) ([]policy.Block, error) {
	blocks := r.Blocks.List()
	for _, b := range r.Snapshot().Blocks {
		blocks = append(blocks, policy.Block{Server: b.Server, Tool: b.Tool, Reason: b.Reason, By: b.Where()})
	}
	return blocks, nil
}

func (r *request) block(b policy.Block) (policy.Block, error) {
	b.By, b.At = r.operator.Name, time.Now().UTC()
	if err := b.Check(); err != nil {
		return b, invalid(err)
	}
	if err := r.record("block", b.Reason, audit.Record{Server: string(b.Server), Tool: string(b.Tool)}); err != nil {
		return b, err
	}
	return b, r.Blocks.Add(r.ctx, b)
}

func (r *request) unblock(b policy.Block) (policy.Block, error) {
	lifted, err := r.Blocks.Find(r.ctx, b.Server, b.Tool)
	if err != nil {
		return b, err
	}
	if err := r.record("unblock", b.Reason, audit.Record{Server: string(b.Server), Tool: string(b.Tool)}); err != nil {
		return b, err
	}
	return lifted, r.Blocks.Remove(r.ctx, b.Server, b.Tool)
}
