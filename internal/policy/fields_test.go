package policy

import (
	"strings"
	"testing"
)

func TestRuleThatCannotBeEvaluatedNamesTheField(t *testing.T) {
	for _, c := range [][3]string{
		{`args.a > 0 && args.total < 9`, `{"a":1}`, "args.total is missing"},
		{`args.a > 0 && args.o.n < 9`, `{"a":1,"o":{"n":"s3cr3t"}}`, "args.o.n has the wrong type, form or range"},
		{`args.a > 0 && int(args["the n"]) < 9`, `{"a":1,"the n":"s3cr3t"}`, `args["the n"] has the wrong type, form or range`},
		{`args.a > 0 && args.o[args.key]`, `{"a":1,"o":{},"key":"s3cr3t"}`, "args.o[args.key] is missing"},
		{`{"a": true}[args.key]`, `{"key":"s3cr3t"}`, "a key that args.key names is missing"},
		{`args.rows.all(row, row.n > 0)`, `{"rows":[{"s3cr3t":1}]}`, "row.n is missing"},
		{`args.a > 0 && args.ns.all(n, n > 0)`, `{"a":1,"ns":["s3cr3t"]}`, "args.ns has the wrong type, form or range"},
		{`args.?o.?n.orValue(0) < 9`, `{"o":{"n":"s3cr3t"}}`, "args.o.n has the wrong type, form or range"},
		{`caller.claims.region == "eu"`, `{}`, "caller.claims.region is missing"},
		{`args.ok`, `{"ok":"s3cr3t"}`, "its value, from args.ok, is not true or false"},
		{`args.admin == false`, `{"Admin":true}`, lookAlikeKey + ", at args.admin"},
	} {
		_, d := requiring(c[0]).CheckRules(callWith(c[1]))
		if d == nil || !strings.HasSuffix(d.Detail, ": "+c[2]) || strings.Contains(d.Text, "s3cr3t") {
			t.Errorf("%s: got %+v, want %q", c[0], d, c[2])
		}
	}
}
