package policy

import (
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

const (
	// costLimit is in steps: reading a variable or a field, or calling a function.
	costLimit    = 1_000_000
	bytesPerStep = 64
)

// A meter charges a call for the size of its operands. CEL's own does that only
// where it knows their types at load, and arguments have none, so that
// `args.a.all(x, x in args.b)` would search all of b for one step.
type meter struct{}

func (meter) CallCost(function, _ string, operands []ref.Val, _ ref.Val) *uint64 {
	bytes := 0
	for i, operand := range operands {
		switch v := operand.(type) {
		case types.String:
			bytes += len(v)
		case types.Bytes:
			bytes += len(v)
		default:
			_, isMap := v.(traits.Mapper)
			if looksUpKey := isMap && function == operators.In && i > 0; searches(function) && !looksUpKey {
				bytes += weight(v)
			}
		}
	}
	if function == overloads.Matches {
		bytes *= 8
	}
	steps := uint64(1 + bytes/bytesPerStep)
	return &steps
}

// searches reports whether a function reads all of a list or map.
func searches(function string) bool {
	switch function {
	case operators.In, operators.Equals, operators.NotEquals, "join", "format":
		return true
	default:
		return false
	}
}

func weight(v ref.Val) (bytes int) {
	switch v := v.(type) {
	case *array:
		return v.bytes
	case *object:
		return len(v.json.Raw())
	case traits.Sizer:
		elements, _ := v.Size().(types.Int)
		return int(elements) * 8
	default:
		return 0
	}
}
