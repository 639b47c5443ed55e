package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"toolpin/config"
	"toolpin/internal/decision"
	"toolpin/internal/store"
)

// ErrNoBlock says that no stored block has the given globs.
var ErrNoBlock = errors.New("there is no such block")

// Block is an operator's order to switch tools off.
type Block struct {
	Server config.Glob `json:"server"`
	Tool   config.Glob `json:"tool"`
	Reason string      `json:"reason,omitempty"`
	By     string      `json:"by,omitempty"`
	At     time.Time   `json:"at"`
}

// Check returns the error with which [Blocks.Add] would refuse the block.
func (b Block) Check() error {
	if b.Server == "" || b.Tool == "" {
		return errors.New("a block needs a server and a tool; * stands for all")
	}
	return nil
}

// Blocks holds the blocks that operators added at run time. Checks read a nil *Blocks as empty.
type Blocks struct{ *store.Table[Block] }

// OpenBlocks loads the stored blocks.
func OpenBlocks(ctx context.Context, s store.Store) (*Blocks, error) {
	table, err := store.OpenTable[Block](ctx, s, "block/")
	return &Blocks{table}, err
}

// Add stores a block, in the place of any with the same globs.
func (b *Blocks) Add(ctx context.Context, block Block) error {
	if err := block.Check(); err != nil {
		return err
	}
	return b.Put(ctx, store.Hash(string(block.Server), string(block.Tool)), &block)
}

// Find returns the block with exactly these globs, or [ErrNoBlock].
func (b *Blocks) Find(ctx context.Context, server, tool config.Glob) (Block, error) {
	_, block, err := b.find(ctx, server, tool)
	return block, err
}

func (b *Blocks) find(ctx context.Context, server, tool config.Glob) (name string, block Block, err error) {
	same := func(block *Block) bool { return block.Server == server && block.Tool == tool }
	return b.Search(ctx, same, fmt.Errorf("%w: %.200q %.200q", ErrNoBlock, server, tool))
}

// Remove lifts the block with exactly these globs, or returns [ErrNoBlock].
func (b *Blocks) Remove(ctx context.Context, server, tool config.Glob) error {
	name, _, err := b.find(ctx, server, tool)
	if err != nil {
		return err
	}
	return b.Put(ctx, name, nil)
}

// List returns the stored blocks, the oldest first.
func (b *Blocks) List() []Block {
	return b.Sorted(func(a, b Block) int { return a.At.Compare(b.At) })
}

func (b *Blocks) all() []*Block {
	if b == nil {
		return nil
	}
	return b.All()
}

// Blocked denies a tool that the config or an operator has switched off. A stored block has no place.
func (p *Policy) Blocked(b *Blocks, server, tool string) (config.Pos, *decision.Denial) {
	for i := range p.blocks {
		if block := &p.blocks[i]; block.Server.Match(server) && block.Tool.Match(tool) {
			return block.Pos, blocked(block.Server, block.Tool, block.Reason).LiftedBy("blocks")
		}
	}
	for _, block := range b.all() {
		if block.Server.Match(server) && block.Tool.Match(tool) {
			return config.Pos{}, blocked(block.Server, block.Tool, block.Reason)
		}
	}
	return config.Pos{}, nil
}

// HasBlocks reports whether any block applies to tools of the server.
func (p *Policy) HasBlocks(b *Blocks, server string) bool {
	return slices.ContainsFunc(p.blocks, func(block config.Block) bool { return block.Server.Match(server) }) ||
		slices.ContainsFunc(b.all(), func(block *Block) bool { return block.Server.Match(server) })
}

// The operator's reason can describe an incident, so the model is not told it.
func blocked(server, tool config.Glob, reason string) *decision.Denial {
	return decision.Deny(decision.Blocked, "An operator has switched this tool off. Do not retry; tell the user that it is unavailable.").
		Because("block %.200q %.200q: %.500q", server, tool, reason)
}
