package schema

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// A composer draws small schemas and values from so few names and numbers that they often meet.
type composer struct {
	*rand.Rand
	draft *jsonschema.Draft
}

func (c composer) pick(from ...string) string { return from[c.IntN(len(from))] }

func (c composer) value(depth int) string {
	switch kind := c.IntN(4); {
	case depth > 0 && kind == 0:
		return "[" + repeated(c.IntN(4), func(int) string { return c.value(depth - 1) }) + "]"
	case depth > 0 && kind == 1:
		return c.members(func() string { return c.value(depth - 1) })
	default:
		return c.pick("null", "true", "1", "2.0", "1.5", `""`, `"a"`, `"\u0061b"`, `"\ud83d\ude00"`, "{}", "[]")
	}
}

func (c composer) members(value func() string) string {
	names, first := []string{`"a"`, `"\u0062"`, `"ab"`}, c.IntN(3)
	return "{" + repeated(1+c.IntN(3), func(i int) string { return names[(first+i)%3] + ":" + value() }) + "}"
}

func (c composer) dynamicRef() string {
	if c.draft == jsonschema.Draft2020 {
		return `{"$dynamicRef":"#top"}`
	}
	return `{"$recursiveRef":"#"}`
}

// document returns a schema that has what its references lead to.
func (c composer) document() string {
	anchor := `"$recursiveAnchor":true`
	if c.draft == jsonschema.Draft2020 {
		anchor = `"$dynamicAnchor":"top"`
	}
	return fmt.Sprintf(`{"$schema":%q,%s,"$defs":{"d":%s},"allOf":[%s]}`, c.draft.URL(), anchor, c.schema(2, false), c.schema(3, false))
}

// schema may refer back to the root only below a descent, where that is no cycle.
func (c composer) schema(depth int, descended bool) string {
	if depth == 0 || c.IntN(5) == 0 {
		if descended && c.IntN(4) == 0 {
			return c.pick(`{"$ref":"#"}`, c.dynamicRef(), `{"$ref":"#/$defs/d"}`)
		}
		return c.pick("true", "false", "{}", `{"type":"string"}`, `{"type":"integer"}`, `{"type":"null"}`, `{"type":["object","array"]}`)
	}
	keywords := map[string]bool{}
	var members []string
	for range 1 + c.IntN(3) {
		if keyword, value := c.keyword(depth-1, descended); !keywords[keyword] {
			keywords[keyword], members = true, append(members, `"`+keyword+`":`+value)
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (c composer) keyword(depth int, descended bool) (keyword, value string) {
	here, below := func() string { return c.schema(depth, descended) }, func() string { return c.schema(depth, true) }
	several := func(one func() string) string {
		return "[" + repeated(1+c.IntN(3), func(int) string { return one() }) + "]"
	}
	switch c.IntN(11) {
	case 0:
		return c.pick("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties",
			"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minContains", "maxContains"), c.pick("1", "2")
	case 1:
		keyword, value, _ = strings.Cut(c.pick(`required:["a"]`, `required:["b","ab"]`, `type:"object"`, `type:"number"`, `uniqueItems:true`,
			`pattern:"^a"`, `dependentRequired:{"a":["b"]}`, `dependencies:{"b":["a"]}`, `enum:[2,"ab",[],null]`), ":")
		return keyword, value
	case 2:
		return "const", c.value(1)
	case 3, 4:
		return c.pick("anyOf", "anyOf", "allOf", "oneOf"), several(here)
	case 5:
		return c.pick("not", "if", "then", "else"), here()
	case 6:
		return c.pick("dependentSchemas", "dependencies"), c.members(here)
	case 7:
		return c.pick("properties", "properties", "patternProperties"), c.members(below)
	case 8:
		if c.draft == jsonschema.Draft2020 {
			return "prefixItems", several(below)
		}
		return "items", several(below)
	default:
		return c.pick("items", "additionalItems", "contains", "additionalProperties", "propertyNames", "unevaluatedProperties", "unevaluatedItems"), below()
	}
}

func TestVerdictsAreThoseOfTheLibrary(t *testing.T) {
	for _, draft := range []*jsonschema.Draft{jsonschema.Draft7, jsonschema.Draft2019, jsonschema.Draft2020} {
		c, passed, tried := composer{rand.New(rand.NewPCG(1, 2)), draft}, 0, 0
		for range 400 {
			text := c.document()
			ours, theirs := mustCompile(t, text, Options{}), jsonschema.MustCompileString(documentURL, text)
			for range 30 {
				input := parse(t, c.value(3))
				got, want := ours.Validate(input), theirs.Validate(input.Any())
				if (got == nil) != (want == nil) || got != nil && got.Error() == unverifiable().Error() {
					t.Fatalf("%s on %s: got %v, want %v", text, input.Raw(), got, want)
				}
				tried++
				if got == nil {
					passed++
				}
			}
		}
		if passed < tried/5 || passed > tried*4/5 {
			t.Errorf("%s: %d of %d pass, which tests little", draft, passed, tried)
		}
	}
}

func TestMetaschemasJudgeAsInTheLibrary(t *testing.T) {
	c := composer{rand.New(rand.NewPCG(3, 4)), jsonschema.Draft2019}
	inputs := []string{`{"pattern":"(?!a)"}`, `{"patternProperties":{"(":{}}}`, `{"$schema":"a b"}`, `{"Type":1}`, `{"items":{"type":"int"}}`, `1`}
	for range 100 {
		inputs = append(inputs, c.schema(3, false))
	}
	for _, draft := range drafts {
		ours, theirs := mustCompile(t, `{"$ref":"`+draft.URL()+`"}`, Options{}), jsonschema.MustCompile(draft.URL())
		for _, input := range inputs {
			want := ""
			if theirs.Validate(parse(t, input).Any()) != nil {
				want = "$: expected a valid JSON Schema"
			}
			if got := verdict(t, ours, input); got != want {
				t.Errorf("%s on %s: got %q, want %q", draft, input, got, want)
			}
		}
	}
}
