package policy

import (
	"errors"
	"strings"
	"testing"

	"toolpin/internal/decision"
)

func TestBlockHoldsAcrossRestartsUntilItIsRemoved(t *testing.T) {
	p, s := must(compile("servers: {}")), openStore(t)
	must(0, must(OpenBlocks(t.Context(), s)).Add(t.Context(), Block{Server: "c*", Tool: "send_*", Reason: "incident 7"}))
	blocks := must(OpenBlocks(t.Context(), s))
	if d := denial(p.Blocked(blocks, "crm", "send_email")); d == nil || d.Reason != decision.Blocked || strings.Contains(d.Text, "incident") || !strings.Contains(d.Detail, "incident 7") {
		t.Errorf("got %+v", d)
	}
	expect(t, denial(p.Blocked(blocks, "crm", "read")), pass)
	expect(t, denial(p.Blocked(blocks, "hr", "send_email")), pass)
	if !p.HasBlocks(blocks, "crm") || p.HasBlocks(blocks, "hr") || len(blocks.List()) != 1 {
		t.Errorf("the blocks are %+v", blocks.List())
	}
	if err := blocks.Remove(t.Context(), "crm", "send_email"); !errors.Is(err, ErrNoBlock) {
		t.Errorf("removing other globs: %v", err)
	}
	must(0, blocks.Remove(t.Context(), "c*", "send_*"))
	expect(t, denial(p.Blocked(blocks, "crm", "send_email")), pass)
	if left := must(OpenBlocks(t.Context(), s)).List(); len(left) != 0 {
		t.Errorf("the store still has %+v", left)
	}
}

func TestConfigBlocksTools(t *testing.T) {
	p := must(compile("blocks: [{server: crm, tool: '*'}]\nservers: {}"))
	if pos, d := p.Blocked(nil, "crm", "any"); pos.Line != 2 || d == nil || d.Reason != decision.Blocked || !p.HasBlocks(nil, "crm") {
		t.Errorf("got %+v at %v", d, pos)
	}
	expect(t, denial(p.Blocked(nil, "hr", "any")), pass)
}

func TestBlockNeedsBothGlobs(t *testing.T) {
	if must(OpenBlocks(t.Context(), openStore(t))).Add(t.Context(), Block{Server: "crm"}) == nil {
		t.Error("a block that matches no tool is accepted")
	}
}
