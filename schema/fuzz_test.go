package schema

import (
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"toolpin/internal/strictjson"
)

func FuzzValidate(f *testing.F) {
	f.Add(issueSchema, `{"owner":"a","Repo":1,"labels":[{}]}`)
	f.Add(rowsSchema, rows(2))
	f.Add(doubling(3), `1e999`)
	f.Add(`{"anyOf":[{"items":{"$ref":"#"}},{"pattern":"^(?!a)\\s"}],"unevaluatedItems":false,"uniqueItems":true}`, `[[1],"a",[1.0]]`)
	f.Add(`{`+draft7+`,"items":[{"enum":[]}],"dependencies":{"a":["b"],"b":{"not":{"const":{}}}},"contains":{"multipleOf":0.1}}`, `{"a":1}`)
	f.Add(`{"$dynamicAnchor":"n","if":{"minProperties":1},"then":{"unevaluatedProperties":{"$dynamicRef":"#n"}},"else":false}`, `{"":{"a":{}}}`)
	f.Fuzz(func(t *testing.T, schemaText, inputText string) {
		doc, badDoc := strictjson.ParseString(schemaText, strictjson.Ceiling)
		input, badInput := strictjson.ParseString(inputText, strictjson.Ceiling)
		if badDoc != nil || badInput != nil {
			return
		}
		s, err := Compile(doc, Options{Expansion: 5000, StepsPerValue: 50, PatternTimeout: time.Second})
		if err != nil {
			if text := err.Error(); len(text) > 2000 || strings.Contains(text, "\n") {
				t.Fatalf("unfit for a table: %q", text)
			}
			return
		}
		first, second := verdict(t, s, inputText), verdict(t, s, string(strictjson.AppendCanonical(nil, input)))
		if first == unverifiable().Error() || len(first) > 15_000 || strings.Count(first, "\n") > maxViolations || !utf8.ValidString(first) {
			t.Fatalf("bad verdict: %q", first)
		}
		if (first == "") != (second == "") && !strings.Contains(first+second, "limits.") {
			t.Fatalf("equal values get %q and %q", first, second)
		}
	})
}

// FuzzEnginesAgree holds each translated pattern to the answer of the ECMAScript engine.
func FuzzEnginesAgree(f *testing.F) {
	patterns := []string{`^\s$`, `^\S$`, `^[\S]$`, `^[^\sa]$`, `^.$`, `a$`, `^\w\b`, `^[\w-]+$`, `^[[:alpha:]]$`, `^\u00e9$`, `^\x61{1,2}?$`, `^\p{L}$`, `^(?:a|\.)*$`}
	for _, pattern := range patterns {
		if linear, _, _ := compileLinear(pattern); linear == nil {
			f.Errorf("%s is not translated", pattern)
		}
		for _, text := range []string{"a", "a\n", "é", "\r", "\v", "\u0085", "\u00a0", "\u2028", "\u200b", "\ufeff", "😀", "a]", "-"} {
			f.Add(pattern, text)
		}
	}
	property := regexp.MustCompile(`\\[pP]`)
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if len(pattern) > 24 || len(text) > 12 || !utf8.ValidString(pattern) || !utf8.ValidString(text) {
			return
		}
		linear, _, _ := compileLinear(pattern)
		reference, err := compileBacktracking(pattern)
		// Only the seed uses a property: without the u flag, ECMAScript reads one as plain letters.
		if linear == nil || err != nil || property.MatchString(pattern) && pattern != `^\p{L}$` {
			return
		}
		reference.MatchTimeout = time.Second
		if want, err := reference.MatchString(text); err == nil && linear.MatchString(text) != want {
			t.Errorf("%q on %q: ECMAScript says %t", pattern, text, want)
		}
	})
}
