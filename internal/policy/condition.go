package policy

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"

	"toolpin/config"
	"toolpin/internal/strictjson"
)

// Condition is a compiled boolean CEL expression.
type Condition struct {
	pos         config.Pos
	program     cel.Program
	tree        *ast.AST
	readsResult bool
	// literals lists the expression's strings by their folded form.
	literals map[string][]string
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("args", jsonObject), cel.Variable("result", jsonObject), cel.Variable("now", cel.TimestampType),
		cel.Variable("caller", cel.ObjectType(callerType)), cel.Variable("tool", cel.ObjectType(toolType)), cel.Variable("server", cel.ObjectType(serverType)),
		cel.OptionalTypes(), ext.Strings(), cel.CrossTypeNumericComparisons(true), cel.DefaultUTCTimeZone(true),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
		func(env *cel.Env) (*cel.Env, error) {
			return cel.CustomTypeProvider(records{env.CELTypeProvider()})(env)
		},
	)
})

// compileCondition type-checks an expression over [Facts]. Its error is a [config.Problems] at pos.
func compileCondition(pos config.Pos, expression string) (*Condition, error) {
	env, err := environment()
	if err != nil {
		return nil, pos.Errorf("cannot set up CEL: %v", err)
	}
	checked, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, pos.Errorf("not a valid expression at column %d: %s", first.Location.Column()+1, strings.TrimSuffix(first.Message, " (in container '')"))
	}
	if output := checked.OutputType(); output.Kind() != types.BoolKind && output.Kind() != types.DynKind {
		return nil, pos.Errorf("the expression must be true or false, but has the type %s", output)
	}
	s := survey{
		Condition: &Condition{pos: pos, tree: checked.NativeRep(), literals: map[string][]string{}},
		source:    []rune(expression), places: checked.NativeRep().SourceInfo(), large: map[int64]ref.Val{},
	}
	ast.PreOrderVisit(checked.NativeRep().Expr(), ast.NewExprVisitor(s.visit))
	if s.fault != nil {
		return nil, pos.Errorf("%v", s.fault)
	}
	if s.program, err = env.Program(checked, s.options()...); err != nil {
		return nil, pos.Errorf("not a valid expression: %v", err)
	}
	return s.Condition, nil
}

// A survey collects what compiling needs to know about an expression.
type survey struct {
	*Condition
	source []rune
	places *ast.SourceInfo
	// large holds the exact values of literals that a double would round, by node.
	large map[int64]ref.Val
	// metered says that the work can grow faster than the input.
	metered bool
	fault   error
}

// options leaves out metering where it can, since that costs more than a plain rule does.
func (s *survey) options() []cel.ProgramOption {
	options := []cel.ProgramOption{cel.CustomDecoratorV2(exactNumbers(s.large)), cel.OptimizeRegex(interpreter.MatchesRegexOptimization)}
	if s.metered {
		options = append(options, cel.CostLimit(costLimit), cel.CostTracking(meter{}))
	}
	return options
}

func (s *survey) visit(e ast.Expr) {
	switch e.Kind() {
	case ast.IdentKind:
		s.readsResult = s.readsResult || strings.TrimPrefix(e.AsIdent(), ".") == "result"
	case ast.ComprehensionKind:
		s.metered = true
		// Such a variable would move the rule to after the call.
		if e.AsComprehension().IterVar() == "result" || e.AsComprehension().AccuVar() == "result" {
			s.fault = errors.New("result is the tool's result; give the variable another name")
		}
	case ast.CallKind:
		s.call(e.AsCall())
	case ast.LiteralKind:
		s.literal(e)
	default:
	}
}

// call refuses the operands with which one step, which no meter can interrupt, takes quadratic time or memory.
func (s *survey) call(call ast.CallExpr) {
	operand := -1
	switch name, args := call.FunctionName(), call.Args(); {
	case name == overloads.Matches:
		operand = len(args) - 1
	case name == "replace":
		operand = 1
	case slices.Contains([]string{"join", "indexOf", "lastIndexOf"}, name) && len(args) > 0:
		operand = 0
	}
	if operand >= 0 && call.Args()[operand].Kind() != ast.LiteralKind {
		s.fault = fmt.Errorf("%s needs a literal string, so that a caller cannot choose its cost", call.FunctionName())
	}
}

var numberLiteral = regexp.MustCompile(`[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?`)

func (s *survey) literal(e ast.Expr) {
	switch value := e.AsLiteral().(type) {
	case types.String:
		folded := strictjson.Fold(string(value))
		s.literals[folded] = append(s.literals[folded], string(value))
	case types.Double:
		if math.Abs(float64(value)) < exactFloats {
			return
		}
		place, _ := s.places.GetOffsetRange(e.ID())
		written := numberLiteral.FindString(string(s.source[place.Start:]))
		if value < 0 {
			written = "-" + written
		}
		var ok bool
		if s.large[e.ID()], ok = number(written); !ok {
			s.fault = fmt.Errorf("%s has more digits than can be compared", written)
		}
	}
}
