package policy

import (
	"cmp"
	"math"
	"reflect"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"toolpin/internal/strictjson"
)

// number converts by value, not spelling: 100, 100.0 and 1e2 are one int. It
// refuses a fraction that a double would turn into another number, since
// 1.0000000000000000001 is 1 to some servers and more to others.
func number(raw string) (_ ref.Val, ok bool) {
	if small, err := strconv.ParseInt(raw, 10, 64); err == nil {
		return types.Int(small), true
	}
	d := strictjson.ParseDecimal(raw)
	if d.Exponent < 0 {
		f, err := strconv.ParseFloat(raw, 64)
		return types.Double(f), err == nil && decimalOfFloat(f) == d
	}
	if len(d.Digits)+d.Exponent <= len("18446744073709551615") {
		digits := "0" + d.Digits + strings.Repeat("0", d.Exponent)
		if d.Negative {
			digits = "-" + digits
		}
		if signed, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return types.Int(signed), true
		}
		if unsigned, err := strconv.ParseUint(digits, 10, 64); err == nil {
			return types.Uint(unsigned), true
		}
	}
	return bigInt(d), true
}

func decimalOfFloat(f float64) strictjson.Decimal {
	return strictjson.ParseDecimal(strconv.FormatFloat(f, 'e', -1, 64))
}

func decimalOf(v ref.Val) (_ strictjson.Decimal, ok bool) {
	switch n := v.(type) {
	case types.Int:
		return strictjson.ParseDecimal(strconv.FormatInt(int64(n), 10)), true
	case types.Uint:
		return strictjson.ParseDecimal(strconv.FormatUint(uint64(n), 10)), true
	case types.Double:
		if f := float64(n); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return decimalOfFloat(f), true
		}
	case bigInt:
		return strictjson.Decimal(n), true
	}
	return strictjson.Decimal{}, false
}

func compareDecimals(a, b strictjson.Decimal) int {
	magnitude := cmp.Or(cmp.Compare(len(a.Digits)+a.Exponent, len(b.Digits)+b.Exponent), strings.Compare(a.Digits, b.Digits))
	return cmp.Or(cmp.Compare(sign(a), sign(b)), sign(a)*magnitude)
}

func sign(d strictjson.Decimal) int {
	if d.Negative {
		return -1
	}
	return min(len(d.Digits), 1)
}

// A bigInt is an integer beyond 64 bits. It can be compared, and nothing else.
type bigInt strictjson.Decimal

var bigIntType = types.NewOpaqueType("bigint")

func (b bigInt) Type() ref.Type                            { return bigIntType }
func (b bigInt) Value() any                                { return b }
func (b bigInt) ConvertToNative(reflect.Type) (any, error) { return nil, errNoNativeForm }
func (b bigInt) ConvertToType(t ref.Type) ref.Val          { return convertOpaque(b, t) }

func (b bigInt) Equal(other ref.Val) ref.Val {
	d, ok := decimalOf(other)
	return types.Bool(ok && d == strictjson.Decimal(b))
}

// orderings says, for each operator, whether it holds when the left side is less, equal and greater.
var orderings = map[string][3]types.Bool{
	operators.Less:          {true, false, false},
	operators.LessEquals:    {true, true, false},
	operators.Greater:       {false, false, true},
	operators.GreaterEquals: {false, true, true},
}

// exactNumbers replaces large literals with their exact values, and CEL's
// ordering, which compares an int with a double as two doubles, with an exact one.
func exactNumbers(large map[int64]ref.Val) interpreter.InterpretableDecoratorV2 {
	return func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		if exact := large[node.ID()]; exact != nil {
			return interpreter.NewConstValue(node.ID(), exact), nil
		}
		if call, ok := node.(interpreter.InterpretableCall); ok {
			if holds, orders := orderings[call.Function()]; orders {
				return &ordering{call, call.Args()[0], call.Args()[1], holds}, nil
			}
		}
		return node, nil
	}
}

type ordering struct {
	interpreter.InterpretableCall
	left, right interpreter.InterpretableV2
	holds       [3]types.Bool
}

func (o *ordering) Eval(vars interpreter.Activation) ref.Val {
	return o.compare(o.left.Eval(vars), o.right.Eval(vars))
}

func (o *ordering) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return o.compare(o.left.Exec(frame), o.right.Exec(frame))
}

func (o *ordering) compare(left, right ref.Val) ref.Val {
	if comparer, ok := left.(traits.Comparer); ok && left.Type() == right.Type() {
		if order, ok := comparer.Compare(right).(types.Int); ok {
			return o.holds[order+1]
		}
	}
	if types.IsError(left) {
		return left
	}
	a, leftIsNumber := decimalOf(left)
	b, rightIsNumber := decimalOf(right)
	if !leftIsNumber || !rightIsNumber {
		return types.LabelErrNode(o.ID(), types.MaybeNoSuchOverloadErr(right))
	}
	return o.holds[compareDecimals(a, b)+1]
}
