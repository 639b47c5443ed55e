package main

import (
	"github.com/spf13/cobra"

	"toolpin/config"
	"toolpin/internal/admin"
	"toolpin/internal/policy"
)

func blockCommand() *cobra.Command {
	var reason string
	return reasonFlag(operatorCommand("block [SERVER] [TOOL]", "Switch tools off, by globs; with no arguments, list the blocks", func(cmd *cobra.Command, args []string) error {
		switch len(args) {
		case 0:
			return perform(cmd, admin.ListBlocks, admin.None{}, showBlocks)
		case 1:
			return usage("TOOL is missing; '*' blocks every tool of the server")
		}
		return perform(cmd, admin.Block, blockOf(args, reason), func(p *page, b policy.Block) { p.line("blocked %s on %s", b.Tool, b.Server) })
	}), &reason)
}

func unblockCommand() *cobra.Command {
	var reason string
	return reasonFlag(operatorCommand("unblock SERVER TOOL", "Lift the block with exactly these globs", func(cmd *cobra.Command, args []string) error {
		return perform(cmd, admin.Unblock, blockOf(args, reason), func(p *page, b policy.Block) { p.line("lifted the block of %s on %s", b.Tool, b.Server) })
	}), &reason)
}

func blockOf(args []string, reason string) policy.Block {
	return policy.Block{Server: config.Glob(args[0]), Tool: config.Glob(args[1]), Reason: reason}
}

var showBlocks = table("No blocks.", "SERVER TOOL BY SINCE REASON", func(b policy.Block) []string {
	return []string{string(b.Server), string(b.Tool), b.By, when(b.At), b.Reason}
})
