package main

import (
	"strings"

	"github.com/spf13/cobra"

	"toolpin/internal/admin"
	"toolpin/internal/calls"
)

func approvalsCommand() *cobra.Command {
	var filter admin.ApprovalFilter
	list := opCommand("list", "List approval requests, the newest first", admin.ListApprovals, &filter, showApprovals)
	list.Flags().Var(choice(&filter.State, "pending", "approved", "denied", "used", "expired", "void"), "only", "list only requests in this state")
	return group("approvals", "Decide on calls that need a person", list,
		targetCommand("show ID", "Show a request with its exact arguments", admin.ShowApproval, showApprovalDetail),
		targetCommand("approve ID", "Approve one call, in one of your roles", admin.ApproveCall, showStanding),
		targetCommand("deny ID", "Deny a call, or withdraw its unused grant", admin.DenyCall, showStanding))
}

var showApprovals = table("No approval requests.", "ID STATE SERVER TOOL CALLER NEEDS CREATED", func(a admin.Approval) []string {
	return []string{a.ID, string(a.State), a.Server, a.Tool, callerOf(a.Caller), commas(a.Missing), when(a.Created)}
})

func callerOf(c calls.Identity) string {
	var parts []string
	for _, part := range [][2]string{{"user", c.User}, {"agent", c.Agent}, {"tenant", c.Tenant}} {
		if part[1] != "" {
			parts = append(parts, part[0]+"="+quoteIfNeeded(part[1]))
		}
	}
	if parts == nil {
		return "anonymous"
	}
	return strings.Join(parts, " ")
}

func showStanding(p *page, a admin.Approval) {
	switch a.State {
	case calls.Pending:
		p.line("request %s is pending, and needs %s by %s", a.ID, strings.Join(a.Missing, " and "), when(a.Expires))
	case calls.Approved:
		p.line("request %s is approved, and lets one call through until %s", a.ID, when(a.Expires))
	default:
		p.line("request %s is %s", a.ID, a.State)
	}
	if a.Outdated != "" {
		p.line("no call can use it, since %s", a.Outdated)
	}
	if earlier := a.Repeats; earlier != nil {
		p.line("this call may already have run: the same one, %s, started at %s and ended as %s", earlier.ID, when(earlier.Started), earlier.State)
	}
}

func showSubject(p *page, s *calls.Subject) {
	p.line("call:      %s on %s (%s)", s.Tool, s.Server, s.Digest)
	p.line("caller:    %s", callerOf(s.Caller))
	for _, field := range [][2]string{{"contract:", s.Contract}, {"class:", string(s.Class)}, {"effects:", commas(s.SideEffects)}, {"rollback:", s.Rollback}} {
		if field[1] != "" {
			p.line("%-10s %s", field[0], field[1])
		}
	}
}

func showApprovalDetail(p *page, detail admin.ApprovalDetail) {
	showStanding(p, detail.Approval)
	showSubject(p, &detail.Subject)
	for _, v := range detail.Votes {
		p.line("%-10s %s (%s) at %s %s", map[bool]string{true: "approved:", false: "denied:"}[v.Approves], v.By, commas(v.Roles), when(v.At), v.Reason)
	}
	p.block("arguments: " + detail.Text)
}
