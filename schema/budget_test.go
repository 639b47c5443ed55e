package schema

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func copies(n int, item string) string { return repeated(n, func(int) string { return item }) }

// doubling applies 2^levels subschemas to one value.
func doubling(levels int) string {
	return `{"$ref":"#/$defs/0","$defs":{` + repeated(levels, func(i int) string {
		return fmt.Sprintf(`"%d":{"allOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]}`, i, i+1)
	}) + fmt.Sprintf(`,"%d":{"type":"string"}}}`, levels)
}

func exceeds(err error, limit string) bool {
	exceeded, ok := errors.AsType[*LimitError](err)
	return ok && exceeded.Limit == limit && strings.Contains(err.Error(), limit)
}

func TestExpansionLimitJustBelowAndAbove(t *testing.T) {
	for name, c := range map[string]struct {
		schema string
		needs  int
	}{
		"subschemas on one value": {doubling(4), 1 + 61},
		"size":                    {`{"prefixItems":[` + copies(9, "{}") + `]}`, 10},
		"pattern text":            {`{"pattern":"(?=a)` + strings.Repeat("a", 75) + `"}`, 21},
	} {
		if _, err := Compile(parse(t, c.schema), Options{Expansion: c.needs}); err != nil {
			t.Errorf("%s at the limit: %v", name, err)
		}
		if _, err := Compile(parse(t, c.schema), Options{Expansion: c.needs - 1}); err == nil || !strings.Contains(err.Error(), limitExpansion) {
			t.Errorf("%s above the limit: %v", name, err)
		}
	}
}

func TestCostlySchemasAreUnusableByDefault(t *testing.T) {
	for name, schema := range map[string]string{
		"20 nested pairs": doubling(20),
		"very wide":       `{"prefixItems":[` + copies(300_000, "{}") + `]}`,
		"long locations":  `{"properties":{"` + strings.Repeat("k", 500_000) + `":{"allOf":[` + copies(3000, "{}") + `]}}}`,
		"deep errors":     strings.Repeat(`{"items":`, 100) + `{"allOf":[` + copies(100_000, "1") + `]}` + strings.Repeat("}", 100),
		"long pattern":    `{"pattern":"` + strings.Repeat("(a|b)", 20_000) + `"}`,
	} {
		if _, err := Compile(parse(t, schema), Options{}); err == nil || !strings.Contains(err.Error(), limitExpansion) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestStepLimitJustBelowAndAbove(t *testing.T) {
	s := mustCompile(t, `{"items":{"anyOf":[`+copies(4, "{}")+`]}}`, Options{StepsPerValue: 1})
	// The array takes 2 steps and each item 26. The budget is 1001, and a little over 1 for each item.
	if err := s.Validate(parse(t, `[`+copies(40, "0")+`]`)); err != nil {
		t.Errorf("below the limit: %v", err)
	}
	if err := s.Validate(parse(t, `[`+copies(41, "0")+`]`)); !exceeds(err, limitSteps) {
		t.Errorf("above the limit: %v", err)
	}
	if got := verdict(t, s, `[0]`); got != "" {
		t.Errorf("after a refusal: %s", got)
	}
}

func TestExhaustedLimitsDenyUnderNotAndAnyOf(t *testing.T) {
	text := `"` + strings.Repeat("a", 100_000) + `!"`
	for _, c := range []struct{ name, schema, input, limit string }{
		{"backtracking", `{"pattern":"^(?=a)(a+)+$"}`, text, limitPatterns},
		{"large linear pattern", `{"pattern":"[a-z]{900}b"}`, text, limitPatterns},
		{"many linear patterns", `{"allOf":[` + copies(20, `{"pattern":"^b[a-z]{60}"}`) + `]}`, text, limitSteps},
		{"exact arithmetic", `{"items":{"multipleOf":7e-9999}}`, `[` + copies(100, "7e9999") + `]`, limitSteps},
		{"long spellings of a short value", `{"allOf":[` + copies(100, `{"const":[1]}`) + `]}`, `[[` + copies(500, "0."+strings.Repeat("0", 250)) + `]]`, limitSteps},
		{"wide value", `{"allOf":[` + copies(2000, "true") + `]}`, `[` + copies(2000, "0") + `]`, limitSteps},
		{"metaschema", `{"allOf":[` + copies(100, `{"$ref":"https://json-schema.org/draft/2020-12/schema"}`) + `]}`, `{"allOf":[` + copies(5000, "1") + `]}`, limitSteps},
		{"pattern for a metaschema", `{"$ref":"http://json-schema.org/draft-07/schema"}`, `{"pattern":"` + strings.Repeat("a{1000}", 3000) + `"}`, limitSteps},
	} {
		for _, wrapper := range []string{`{"not":%s}`, `{"anyOf":[true,%s]}`} {
			s := mustCompile(t, fmt.Sprintf(wrapper, c.schema), Options{StepsPerValue: 100, PatternTimeout: time.Millisecond})
			if err := s.Validate(parse(t, c.input)); !exceeds(err, c.limit) {
				t.Errorf("%s in %s: %v", c.name, wrapper, err)
			}
		}
	}
}

func TestPatternTimeIsSharedByAllMatches(t *testing.T) {
	const schema = `{"items":{"pattern":"^(?!x)"}}`
	input := parse(t, `[`+copies(20_000, `"a"`)+`]`)
	if err := mustCompile(t, schema, Options{PatternTimeout: time.Hour}).Validate(input); err != nil {
		t.Errorf("below the limit: %v", err)
	}
	if err := mustCompile(t, schema, Options{PatternTimeout: 20 * time.Microsecond}).Validate(input); !exceeds(err, limitPatterns) {
		t.Errorf("above the limit: %v", err)
	}
}

func TestLargeGoodInputFitsASmallBudget(t *testing.T) {
	numbers := repeated(20_000, func(i int) string { return fmt.Sprintf("%de999", i) })
	expression := `{"oneOf":[{"properties":{"op":{"const":"a"},"of":{"$ref":"#"}}},{"properties":{"op":{"const":"b"},"of":{"$ref":"#"}}}]}`
	for name, c := range map[string]struct{ schema, input string }{
		"rows":                   {rowsSchema, rows(2000)},
		"enum and uniqueItems":   {`{"uniqueItems":true,"items":{"type":"integer","enum":[` + numbers + `]}}`, `[` + numbers + `]`},
		"recursive alternatives": {expression, strings.Repeat(`{"op":"a","of":`, 100) + `{"op":"b"}` + strings.Repeat("}", 100)},
		"a schema as a value":    {`{"$ref":"http://json-schema.org/draft-07/schema"}`, `{"allOf":[` + copies(500, issueSchema) + `]}`},
		"base64":                 {`{"pattern":"^[A-Za-z0-9+/]*={0,2}$"}`, `"` + strings.Repeat("A", 256<<10) + `"`},
	} {
		if got := verdict(t, mustCompile(t, c.schema, Options{StepsPerValue: 50}), c.input); got != "" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestMemoryIsLinearInTheInput(t *testing.T) {
	for _, schema := range []string{rowsSchema, `{"properties":{"rows":{"items":false,"unevaluatedItems":false}}}`, `{"additionalProperties":{"items":{"required":["x"]}}}`} {
		s := mustCompile(t, schema, Options{})
		allocated := func(n int) uint64 {
			var before, after runtime.MemStats
			input := parse(t, rows(n))
			runtime.ReadMemStats(&before)
			_ = s.Validate(input)
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		if usual, tenfold := allocated(1000), allocated(10_000); tenfold > 13*usual {
			t.Errorf("%s: %d bytes, then %d", schema, usual, tenfold)
		}
	}
}

func TestOneStallDoesNotFailAQuickPattern(t *testing.T) {
	for stalls, want := range map[int]bool{1: true, 2: false} {
		synctest.Test(t, func(t *testing.T) {
			var err error
			func() {
				defer catch(&err, unverifiable)
				b := budget{patternTime: time.Second}
				b.timed(func(time.Duration) (bool, error) {
					stalls--
					if stalls >= 0 {
						time.Sleep(time.Minute)
					}
					return true, nil
				})
			}()
			if err != nil && !exceeds(err, limitPatterns) || (err == nil) != want {
				t.Errorf("want a verdict: %v, got %v", want, err)
			}
		})
	}
}
