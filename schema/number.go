package schema

import (
	"cmp"
	"math/big"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"toolpin/internal/strictjson"
)

// relation is how a number must stand to a bound, in the words of a message.
type relation string

const (
	atLeast    relation = "a number >= "
	above      relation = "a number > "
	atMost     relation = "a number <= "
	under      relation = "a number < "
	multipleOf relation = "a multiple of "
)

// bound is one numeric keyword.
type bound struct {
	relation relation
	exact    *big.Rat
	rounded  float64
	expected string
}

type bounds []bound

func (l *linker) linkBounds(n *node, s *jsonschema.Schema) {
	var linked bounds
	for _, b := range []bound{
		{relation: atLeast, exact: s.Minimum}, {relation: above, exact: s.ExclusiveMinimum},
		{relation: atMost, exact: s.Maximum}, {relation: under, exact: s.ExclusiveMaximum}, {relation: multipleOf, exact: s.MultipleOf},
	} {
		if b.exact != nil {
			b.rounded, _ = b.exact.Float64()
			b.expected = "expected " + string(b.relation) + b.spelled()
			linked = append(linked, b)
			l.bytes += 128 + len(b.expected) + 8*(cap(b.exact.Num().Bits())+cap(b.exact.Denom().Bits()))
		}
	}
	if linked != nil {
		n.add(strictjson.Number, linked.check)
	}
}

func (d *bound) spelled() string {
	if d.exact.IsInt() && d.exact.Num().BitLen() <= 128 {
		return d.exact.RatString()
	}
	return strconv.FormatFloat(d.rounded, 'g', -1, 64)
}

func (linked bounds) check(e evaluation) (found *report) {
	number := e.value.Raw()
	e.spend(len(number) / 4)
	rounded, _ := strconv.ParseFloat(number, 64) // Out of range, it is an infinity, which still orders.
	for i := range linked {
		if d := &linked[i]; !d.admits(&e.budget, number, rounded) {
			found = found.add(nil, d.expected)
		}
	}
	return found
}

func (d *bound) admits(b *budget, number string, rounded float64) bool {
	if d.relation == multipleOf {
		quotient := d.parseExactly(b, number)
		return quotient.Quo(quotient, d.exact).IsInt()
	}
	// Rounding keeps order, so only a tie needs the exact values.
	order := cmp.Compare(rounded, d.rounded)
	if order == 0 {
		order = d.parseExactly(b, number).Cmp(d.exact)
	}
	switch d.relation {
	case atLeast:
		return order >= 0
	case above:
		return order > 0
	case atMost:
		return order <= 0
	default:
		return order < 0
	}
}

// parseExactly pays for exact arithmetic between number and the bound.
func (d *bound) parseExactly(b *budget, number string) *big.Rat {
	exponent := strictjson.ParseDecimal(number).Exponent
	digits := len(number) + max(exponent, -exponent) + (d.exact.Num().BitLen()+d.exact.Denom().BitLen())/3
	b.spend(4 + digits/8 + digits*digits/4096)
	exact, _ := new(big.Rat).SetString(number)
	return exact
}
