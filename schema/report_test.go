package schema

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestViolationsTellAModelWhatToFix(t *testing.T) {
	const shapes = `{"oneOf":[{"type":"null"},
		{"type":"object","properties":{"kind":{"const":"circle"},"r":{"type":"number"}},"required":["r"]},
		{"type":"object","properties":{"kind":{"const":"square"}},"required":["side"]}]}`
	for _, c := range []struct{ schema, input, want string }{
		{issueSchema, `{"owner":1,"title":"","state":"done","milestone":0,"labels":["a",2],"a b":1}`, `$: missing required properties: 'repo'
$["a b"]: unknown property; allowed: "body", "labels", "milestone", "owner", "repo", "state", "title"
$.labels[1]: expected string, got number
$.milestone: expected a number >= 1
$.owner: expected string, got number
$.state: expected one of "open", "closed"
$.title: length must be >= 1`},
		{`{"anyOf":[{"type":"string"},{"type":"null"}]}`, `1`, `$: expected string or null, got number`},
		{shapes, `{"kind":"circle","r":"1"}`, `$.r: expected number, got string`},
		{shapes, `{"kind":"oval","r":1}`, `$: no alternative matches: (1) .kind: expected "circle" (2) missing required properties: 'side' and .kind: expected "square"`},
		{shapes, `{"r":1,"side":1}`, `$: expected exactly one alternative to match, but it is valid against schemas at indexes 1 and 2`},
		{`{"not":{}}`, `1`, `$: matches what the schema rules out with "not"`},
		{`{"exclusiveMaximum":0.1,"multipleOf":0.3}`, `1`, "$: expected a multiple of 0.3\n$: expected a number < 0.1"},
		{`{"uniqueItems":true,"maxItems":1}`, `[1,1.0]`, "$: expected at most 1 items\n$[1]: expected unique items, but this equals item 0"},
		{`{"contains":{"type":"null"}}`, `[1]`, `$: expected at least 1 of the items to match "contains" (item 0: expected null, got number)`},
		{`{"dependentRequired":{"a":["b"]}}`, `{"a":1}`, `$: property 'b' is required, if 'a' property exists`},
		{`{"propertyNames":{"maxLength":1}}`, `{"a\n":1}`, `$["a\n"]: invalid property name: length must be <= 1`},
		{`{"allOf":[{"properties":{"a":{}}}],"unevaluatedProperties":false}`, `{"a":1,"b/~ ":1,"c":1}`, "$[\"b/~ \"]: not allowed here\n$.c: not allowed here"},
		{`{"type":"object","unevaluatedProperties":{"$ref":"#"}}`, `{"a":{"x":1},"b":{"y":1}}`, "$.a.x: expected object, got number\n$.b.y: expected object, got number"},
		{`{"anyOf":[{"dependentSchemas":{"a":{"type":"null"},"b":{"type":"string"}}}]}`, `{"b":1,"a":1}`, `$: expected null, got object`},
		{`{"prefixItems":[{}],"unevaluatedItems":{"type":"null"}}`, `[1,null,2]`, `$[2]: expected null, got number`},
	} {
		s := mustCompile(t, c.schema, Options{})
		for range 20 {
			if got := verdict(t, s, c.input); got != c.want {
				t.Fatalf("%s:\ngot  %s\nwant %s", c.input, got, c.want)
			}
		}
	}
}

func TestViolationsNeverQuoteTheValue(t *testing.T) {
	for _, schema := range []string{
		`{"type":"null"}`, `{"const":1}`, `{"enum":[1,2]}`, `{"not":{}}`, `{"oneOf":[{},{}]}`, `{"anyOf":[{"const":1},{"const":2}]}`,
		`{"pattern":"^x","minimum":1e9,"uniqueItems":true,"additionalProperties":false}`,
		`{"format":"email","multipleOf":10,"contains":false,"unevaluatedProperties":false}`,
		`{"maxLength":1,"exclusiveMaximum":0,"items":false,"maxProperties":0}`,
		`{"$ref":"http://json-schema.org/draft-07/schema#"}`,
	} {
		s := mustCompile(t, schema, Options{AssertFormats: true})
		for _, input := range []string{`"4711"`, `4711`, `["4711","4711"]`, `{"pattern":"(4711"}`} {
			if got := verdict(t, s, input); got == "" || strings.Contains(got, "4711") {
				t.Errorf("%s with %s: %q", schema, input, got)
			}
		}
	}
}

func TestMaskedViolationsHoldNoUndeclaredKey(t *testing.T) {
	const input = `{"a":{"4711":{"B":1,"c":1}}}`
	for inner, want := range map[string]string{
		`{"additionalProperties":false}`:                                           `$.a.*: unknown property; this object takes none`,
		`{"additionalProperties":{"properties":{"c":{"type":"null"}}}}`:            `$.a.*.c: expected null, got number`,
		`{"patternProperties":{"7":{"properties":{"b":{}}}}}`:                      `$.a.*: property "*" differs only by case from "b"; use that exact name`,
		`{"unevaluatedProperties":false}`:                                          `$.a.*: not allowed here`,
		`{"propertyNames":{"maxLength":1}}`:                                        `$.a.*: invalid property name: length must be <= 1`,
		`{"anyOf":[{"additionalProperties":{"const":1}},{"required":["z"]}]}`:      `$.a: missing required properties: 'z'`,
		`{"oneOf":[{"additionalProperties":{"type":"null"}},{"minProperties":2}]}`: `$.a: no alternative matches: (1) .*: expected null, got object (2) expected at least 2 properties`,
	} {
		if err := mustCompile(t, `{"properties":{"a":`+inner+`}}`, Options{}).ValidateMasked(parse(t, input)); err == nil || err.Error() != want {
			t.Errorf("%s:\ngot  %v\nwant %s", inner, err, want)
		}
	}
}

func TestViolationsAreBoundedAndInOrder(t *testing.T) {
	long := strings.Repeat("k", 5000)
	enum := `{"enum":[` + repeated(2000, func(i int) string { return fmt.Sprintf(`"%d"`, i) }) + `]}`
	input := parse(t, `{`+repeated(500, func(i int) string { return fmt.Sprintf(`"%03d%s":1`, 499-i, long) })+`}`)
	for _, keyword := range []string{"additionalProperties", "unevaluatedProperties"} {
		got, ok := errors.AsType[*Violations](mustCompile(t, `{"`+keyword+`":`+enum+`}`, Options{}).Validate(input))
		if !ok || len(got.List) != maxViolations || got.More != 490 || len(got.Error()) > 8000 || !strings.HasSuffix(got.Error(), "\nand 490 more") {
			t.Fatalf("%s: %v", keyword, got)
		}
		for i, violation := range got.List {
			if !strings.HasPrefix(violation.Path, fmt.Sprintf(`$["%03d`, i)) {
				t.Errorf("%s: violation %d is at %s", keyword, i, violation.Path)
			}
		}
	}
}
