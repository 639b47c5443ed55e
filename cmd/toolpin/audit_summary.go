package main

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"toolpin/internal/admin"
	"toolpin/internal/audit"
	"toolpin/internal/calls"
)

// maxShownNames is how many hidden entries one row names. The JSON has them all.
const maxShownNames = 8

func auditSummaryCommand() *cobra.Command {
	var period admin.Period
	cmd := operatorCommand("summary", "Count what was denied, hidden and sealed, or in observe mode would be", func(cmd *cobra.Command, _ []string) error {
		s, err := call(cmd, admin.Summarize, period)
		if isStopped(cmd, err) {
			s, err = auditFolder(cmd).Summarize(period)
		}
		if err != nil {
			return err
		}
		return show(cmd, s, func(p *page) { showSummary(p, &s) })
	})
	cmd.Flags().StringVar(&period.Server, "server", "", "count only this server")
	cmd.Flags().Var(past(&period.Since), "since", "count from this time on, such as 24h or 2030-01-31")
	return cmd
}

func showSummary(p *page, s *audit.Summary) {
	p.line("Requests: %d allowed, %d denied, %d would be denied", s.Allowed, s.Denied, s.WouldDeny)
	p.line("List entries and other messages from servers: %d withheld, %d would be withheld", s.Withheld, s.WouldWithhold)
	switch {
	case s.Empty():
		p.line("No decision is on record. Check --server and --since, and that traffic goes through toolpin.")
	case len(s.Rows)+len(s.Hidden) == 0:
		p.line("No denials.")
	}
	for _, warning := range s.Warnings {
		p.line("warning: %s", warning)
	}
	section(p, "Denials", s.Rows, "COUNT DECISION REASON SERVER METHOD TOOL CALLER LAST CONFIG SETTING", func(r audit.Row) []string {
		return []string{strconv.Itoa(r.Count), r.Verdict, r.Reason, r.Server, cmp.Or(r.Method, r.Path), r.Tool, callerIn(r.Cause), when(r.Last), r.Config, r.Setting}
	})
	section(p, "Hidden from lists", s.Hidden, "DECISION REASON SERVER METHOD CALLER CONFIG SETTING NAMES", func(r audit.HiddenRow) []string {
		return []string{r.Verdict, r.Reason, r.Server, r.Method, callerIn(r.Cause), r.Config, r.Setting, hiddenNames(r)}
	})
	section(p, "Personal data", s.Data, "SERVER METHOD TOOL CLASS SEALED WOULD_SEAL SENT", func(r audit.DataRow) []string {
		return []string{r.Server, r.Method, r.Tool, r.Class, strconv.Itoa(r.Sealed), strconv.Itoa(r.WouldSeal), strconv.Itoa(r.Sent)}
	})
	if s.Unreadable > 0 {
		p.line("%s could not be read; run `toolpin audit verify`", count(s.Unreadable, "line"))
	}
}

// section writes a table under a title, unless it has no rows.
func section[T any](p *page, title string, rows []T, headings string, cells func(T) []string) {
	if len(rows) > 0 {
		p.block("\n" + title + ":")
		table("", headings, cells)(p, rows)
	}
}

func callerIn(c audit.Cause) string {
	return callerOf(calls.Identity{User: c.User, Agent: c.Agent, Tenant: c.Tenant})
}

func hiddenNames(r audit.HiddenRow) string {
	names := commas(r.Names[:min(len(r.Names), maxShownNames)])
	if more := len(r.Names) - maxShownNames; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	if r.All {
		names += " (no tool is left)"
	}
	return names
}
