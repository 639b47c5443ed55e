package main

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"toolpin/internal/admin"
	"toolpin/internal/audit"
)

func auditCommand() *cobra.Command {
	return group("audit", "Read and verify the audit log", auditTailCommand(), auditSummaryCommand(), auditVerifyCommand())
}

// isStopped reports whether a command should read the state folder itself, because no toolpin runs on it.
func isStopped(cmd *cobra.Command, err error) bool {
	return errors.Is(err, admin.ErrNotRunning) && !cmd.Flag("admin").Changed
}

func auditSummaryCommand() *cobra.Command {
	var period admin.Period
	cmd := operatorCommand("summary", "Count what was denied, or in observe mode would be", func(cmd *cobra.Command, _ []string) error {
		s, err := call(cmd, admin.Summarize, period)
		if isStopped(cmd, err) {
			s, err = audit.Summarize(stateOf(cmd).Audit(), period.Server, period.Since)
		}
		if err != nil {
			return err
		}
		return show(cmd, s, func(p *page) {
			p.line("Requests: %d allowed, %d denied, %d would be denied", s.Allowed, s.Denied, s.WouldDeny)
			p.line("List entries and other messages from servers: %d withheld, %d would be withheld", s.Withheld, s.WouldWithhold)
			none := "No denials."
			if s.Empty() {
				none = "No decision is on record. Check --server and --since, and that traffic goes through toolpin."
			}
			showRows := table(none, "COUNT DECISION REASON SERVER METHOD TOOL LAST", func(r audit.Row) []string {
				return []string{strconv.Itoa(r.Count), r.Verdict, r.Reason, r.Server, r.Method, r.Tool, when(r.Last)}
			})
			showRows(p, s.Rows)
			if s.Unreadable > 0 {
				p.line("%s could not be read; run `toolpin audit verify`", count(s.Unreadable, "line"))
			}
		})
	})
	cmd.Flags().StringVar(&period.Server, "server", "", "count only this server")
	cmd.Flags().Var(past(&period.Since), "since", "count from this time on, such as 24h or 2030-01-31")
	return cmd
}
