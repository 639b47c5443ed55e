package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"toolpin/internal/admin"
	"toolpin/internal/calls"
)

func callsCommand() *cobra.Command {
	return group("calls", "Look into calls under a contract",
		opCommand("list", "List calls that are running, or whose outcome is partial or unknown", admin.ListCalls, &admin.None{}, showCalls),
		targetCommand("show ID", "Show a call's evidence, or its open checkpoint", admin.ShowCall, showEvidence),
		targetCommand("clear ID", "Forget a partial or unknown outcome, so that the call can be repeated", admin.ClearCall, func(p *page, r calls.Record) {
			p.line("cleared call %s of %s on %s; it can now be repeated", r.ID, r.Tool, r.Server)
		}))
}

var showCalls = table("No open calls.", "ID STATE SERVER TOOL CALLER STARTED ROLLBACK CAUSE", func(r calls.Record) []string {
	return []string{r.ID, string(r.State), r.Server, r.Tool, callerOf(r.Caller), when(r.Started), r.Rollback, r.Cause}
})

func showEvidence(p *page, e calls.Evidence) {
	showSubject(p, &e.Subject)
	if e.Outcome != "" {
		p.line("outcome:   %s %s", e.Outcome, e.Cause)
	}
	for _, c := range e.Changes {
		p.line("changed:   %s from %s to %s", c.Argument, orAbsent(c.Sent), orAbsent(c.Forwarded))
	}
	for i, text := range []json.RawMessage{e.Input, e.Result, e.Error} {
		if text != nil {
			p.block([]string{"input:     ", "result:    ", "error:     "}[i] + admin.Indent(text))
		}
	}
	for _, diff := range e.Diffs {
		p.block("diff:\n" + diff)
	}
}

func orAbsent(value json.RawMessage) string {
	if value == nil {
		return "(absent)"
	}
	return string(value)
}
