package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"toolpin/internal/manual"
)

// A flag that this many commands describe alike is described once.
const sharedBy = 3

func TestGeneratedCommandsAreCurrent(t *testing.T) {
	root := rootCommand()
	shared := sharedFlags(root)
	part := "\n### Shared flags\n\n```text\n" + columns(append(shared, flagsOf(root)...), "") + "```\n"
	for _, top := range root.Commands() {
		var entries []string
		for _, cmd := range leaves(top) {
			entries = append(entries, entry(cmd, shared))
		}
		part += fmt.Sprintf("\n### %s\n\n```text\n%s```\n", top.Name(), strings.Join(entries, "\n"))
	}
	manual.KeepPart(t, "../../docs/reference/commands.md", part)
}

// sharedFlags leaves out a flag that has two common meanings, since its name would not say which.
func sharedFlags(root *cobra.Command) (shared []flagHelp) {
	uses, common := map[flagHelp]int{}, map[string][]flagHelp{}
	for _, cmd := range leaves(root) {
		for _, f := range flagsOf(cmd) {
			uses[f]++
			if uses[f] == sharedBy {
				common[f.name()] = append(common[f.name()], f)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(common)) {
		if len(common[name]) == 1 {
			shared = append(shared, common[name][0])
		}
	}
	return shared
}

// leaves returns the commands that do something, at or under cmd.
func leaves(cmd *cobra.Command) (all []*cobra.Command) {
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	for _, child := range cmd.Commands() {
		all = append(all, leaves(child)...)
	}
	return all
}

// A flagHelp is a flag as --help shows it.
type flagHelp struct{ syntax, meaning string }

func (f flagHelp) name() string { return strings.Fields(f.syntax)[0] }

func flagsOf(cmd *cobra.Command) (flags []flagHelp) {
	for line := range strings.Lines(cmd.LocalFlags().FlagUsages()) {
		syntax, meaning, _ := strings.Cut(strings.TrimSpace(line), "  ")
		flags = append(flags, flagHelp{syntax, strings.TrimSpace(meaning)})
	}
	return flags
}

// entry names a command's shared flags beside it, and describes its own below.
func entry(cmd *cobra.Command, shared []flagHelp) string {
	synopsis := cmd.Parent().CommandPath() + " " + cmd.Use
	var names []string
	var own []flagHelp
	for _, f := range flagsOf(cmd) {
		if slices.Contains(shared, f) {
			names = append(names, f.name())
		} else {
			own = append(own, f)
		}
	}
	if len(names) > 0 {
		synopsis += "  (" + strings.Join(names, ", ") + ")"
	}
	return synopsis + "\n  " + cmd.Short + "\n" + columns(own, "  ")
}

func columns(flags []flagHelp, indent string) (text string) {
	for _, f := range flags {
		text += fmt.Sprintf("%s%-24s  %s\n", indent, f.syntax, f.meaning)
	}
	return text
}
