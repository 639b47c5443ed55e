package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

const maxNamedFields = 4

// fieldsAt names the fields that the failing part of the expression reads. The names come from the expression, never from a value.
func (c *Condition) fieldsAt(err error) string { return fieldsIn(c.partAt(err)) }

// missingAt names what the failing part has looked for in vain.
func (c *Condition) missingAt(err error) string {
	part := c.partAt(err)
	if isLookup := part.Kind() == ast.CallKind && part.AsCall().FunctionName() == operators.Index; isLookup && pathOf(part) == "" {
		return "a key that " + fieldsIn(part) + " names"
	}
	return fieldsIn(part)
}

// partAt returns the whole expression for an error that names no part.
func (c *Condition) partAt(err error) ast.NavigableExpr {
	part := ast.NavigateAST(c.tree)
	if failure, ok := errors.AsType[*types.Err](err); ok {
		if found := ast.MatchDescendants(part, func(e ast.NavigableExpr) bool { return e.ID() == failure.NodeID() }); len(found) > 0 {
			part = found[0]
		}
	}
	return part
}

func fieldsIn(part ast.NavigableExpr) string {
	fields := appendFields(nil, part)
	// A part that reads only a loop's variable is named by what the loop is over.
	for parent, ok := part.Parent(); ok && len(fields) == 0; parent, ok = parent.Parent() {
		fields = appendFields(nil, parent)
	}
	if len(fields) == 0 {
		return "a value that it reads"
	}
	return strings.Join(fields[:min(len(fields), maxNamedFields)], " or ")
}

func appendFields(fields []string, e ast.NavigableExpr) []string {
	path := pathOf(e)
	if isField := path != "" && e.Kind() != ast.IdentKind; !isField {
		for _, child := range e.Children() {
			fields = appendFields(fields, child)
		}
	} else if !slices.Contains(fields, path) {
		fields = append(fields, path)
	}
	return fields
}

// pathOf spells a variable and the steps below it, and returns "" for any other expression.
func pathOf(e ast.Expr) string {
	switch e.Kind() {
	case ast.IdentKind:
		return e.AsIdent()
	case ast.SelectKind:
		return below(e.AsSelect().Operand(), "."+e.AsSelect().FieldName())
	case ast.CallKind:
		return pathOfCall(e.AsCall())
	default:
		return ""
	}
}

func pathOfCall(call ast.CallExpr) string {
	name, args := call.FunctionName(), call.Args()
	switch {
	case name == operators.OptSelect:
		return below(args[0], fmt.Sprintf(".%v", args[1].AsLiteral().Value()))
	case name != operators.Index && name != operators.OptIndex:
		return ""
	case args[1].Kind() == ast.LiteralKind:
		return below(args[0], fmt.Sprintf("[%#v]", args[1].AsLiteral().Value()))
	default:
		return below(args[0], "["+pathOf(args[1])+"]")
	}
}

func below(operand ast.Expr, step string) string {
	if path := pathOf(operand); path != "" {
		return path + step
	}
	return ""
}
