package schema

import (
	"fmt"
	"math"
	"time"

	"toolpin/internal/strictjson"
)

const (
	limitExpansion = "limits.schemaExpansion"
	limitSteps     = "limits.validationSteps"
	limitPatterns  = "limits.patternTimeout"

	// floorValues is added to every input's size, so that a small input can meet a large schema.
	floorValues = 1000
	// Values beyond fullValues earn a fraction of the steps, or padding would buy minutes of work.
	fullValues, bulkDivisor = 20_000, 32
	// inPlaceSteps is the price of keeping one in-place subschema on the stack, and of its report.
	inPlaceSteps = 3
	// bytesPerValue is how much text counts as one value, and takes one step to read.
	bytesPerValue = 64
)

// LimitError says that validation stopped without a verdict.
type LimitError struct {
	// Limit is the config key that was exceeded.
	Limit string
}

func (e *LimitError) Error() string {
	if e.Limit == limitPatterns {
		return fmt.Sprintf("matching the schema's patterns takes too long (%s)", e.Limit)
	}
	return fmt.Sprintf("validation takes too many steps (%s)", e.Limit)
}

// budget is what one validation has left.
type budget struct {
	steps       int
	patternTime time.Duration
	retried     bool
	// regexWeight measures the text that was parsed as [goRegex].
	regexWeight int
}

func budgetFor(v strictjson.Value, opts Options) budget {
	size := v.Nodes() + len(v.Raw())/bytesPerValue
	values := floorValues + min(size, fullValues) + max(size-fullValues, 0)/bulkDivisor
	return budget{steps: values * min(opts.StepsPerValue, math.MaxInt/values), patternTime: opts.PatternTimeout}
}

func (b *budget) spend(steps int) {
	b.steps -= steps
	if b.steps < 0 {
		refuse(&LimitError{Limit: limitSteps})
	}
}

// timed runs a match that gives up by itself once it has used the time left. The
// clock also runs while the goroutine does not, so one match that overruns gets another try.
func (b *budget) timed(match func(left time.Duration) (bool, error)) bool {
	start := time.Now()
	matched, err := match(b.patternTime)
	if took := time.Since(start); err == nil && took < b.patternTime {
		b.patternTime -= took
		return matched
	}
	if b.retried {
		refuse(&LimitError{Limit: limitPatterns})
	}
	b.retried = true
	return b.timed(match)
}

// breadth is the steps that one subschema takes to look over v without descending.
func breadth(v strictjson.Value) int {
	switch v.Kind() {
	case strictjson.String:
		return 1 + len(v.Raw())/bytesPerValue
	case strictjson.Array:
		return 1 + v.Len()
	case strictjson.Object:
		steps := 1
		for key := range v.Keys() {
			steps += 1 + len(key.Raw())/bytesPerValue
		}
		return steps
	default:
		return 1
	}
}

// expansion counts the subschemas that one node can apply to one value, itself included, and how deep they nest.
type expansion struct{ subschemas, depth int }

// depthFactor makes long chains of references dear, since their stack adds up over the levels of a value.
func (e expansion) depthFactor() int { return 1 + e.depth*e.depth/256 }

// price is the steps that n and all its in-place subschemas take to look over v.
func price(n *node, v strictjson.Value) int {
	if len(n.inPlace) == 0 || n.bareTypes.has(v) {
		return breadth(v)
	}
	return n.expansion.subschemas * (breadth(v) + 1 + inPlaceSteps*n.expansion.depthFactor())
}

func refuseExpansion(what string, opts Options) {
	refuse(fmt.Errorf("%s: it expands to more than %d (%s)", what, opts.Expansion, limitExpansion))
}
