package main

import (
	"github.com/spf13/cobra"

	"toolpin/internal/admin"
	"toolpin/internal/operator"
)

func operatorsCommand() *cobra.Command {
	list := opCommand("list", "List operators", admin.ListOperators, &admin.None{}, showOperators)
	remove := targetCommand("remove NAME", "Remove an operator and end their token", admin.RemoveOperator, func(p *page, o operator.Operator) {
		p.line("removed operator %s", o.Name)
	})
	return group("operators", "Manage the people who review and approve", operatorsAddCommand(), list, remove)
}

var showOperators = table("No operators but the local one.", "NAME USER ROLES ADDED BY", func(o operator.Operator) []string {
	return []string{o.Name, o.User, commas(o.Roles), when(o.CreatedAt), o.CreatedBy}
})

func operatorsAddCommand() *cobra.Command {
	var order admin.OperatorOrder
	cmd := operatorCommand("add NAME", "Add an operator and print their token, once", func(cmd *cobra.Command, args []string) error {
		order.Name = args[0]
		return perform(cmd, admin.AddOperator, order, func(p *page, o admin.NewOperator) {
			p.line("%s", o.Token)
			cmd.PrintErrf("The token is not shown again. %s puts it in $TOOLPIN_TOKEN.\n", o.Name)
		})
	})
	cmd.Flags().StringSliceVar(&order.Roles, "roles", []string{}, "admin, reviewer, auditor, approver, or `roles` that contracts require; none only reads")
	cmd.Flags().StringVar(&order.User, "user", "", "the user identity that they call tools under (default NAME)")
	return reasonFlag(cmd, &order.Reason)
}
