package schema

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func TestSubschemaReachedWhileItIsBeingLinkedKeepsItsRules(t *testing.T) {
	// The reference enters "a" first, and "a" is met again as a property before its own rules are in place.
	s := mustCompile(t, `{"$ref":"#/$defs/outer/properties/a","$defs":{"outer":{"properties":{
		"a":{"type":"object","properties":{"n":{"type":"integer"},"up":{"$ref":"#/$defs/outer"}}}}}}}`, Options{})
	if err := s.Validate(parse(t, `{"up":{"a":{"n":"x"}}}`)); err == nil || err.Error() != "$.up.a.n: expected integer, got string" {
		t.Errorf("got %v", err)
	}
}

func TestOneCopyServesConcurrentValidations(t *testing.T) {
	s := mustCompile(t, issueSchema, Options{})
	var all sync.WaitGroup
	for input, want := range map[string]string{
		`{"owner":"o","repo":"r","title":""}`:            "$.title: length must be >= 1",
		`{"owner":"o","title":"t"}`:                      "$: missing required properties: 'repo'",
		`{"owner":"o","repo":"r","title":"t","Body":""}`: `$: property "Body" differs only by case from "body"; use that exact name`,
		`{"owner":"o","repo":"r","title":"t","State":1}`: `$: property "State" differs only by case from "state"; use that exact name`,
	} {
		v := parse(t, input)
		all.Go(func() {
			for range 200 {
				if err := s.Validate(v); err == nil || err.Error() != want {
					t.Errorf("%s: got %v", input, err)
					return
				}
			}
		})
	}
	all.Wait()
}

func heap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // A pool lasts two collections.
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestSizeCountsAllThatAUsedSchemaKeeps(t *testing.T) {
	input := parse(t, `{"p1":"a","p2":{"stranger":1},"p3":[1]}`)
	for _, subschema := range []string{
		`{"anyOf":[{"$ref":"#"},{"type":"null"}],"not":{"const":@}}`,
		`{"properties":{"someName@":{}},"required":["a"],"dependentRequired":{"b":["c"]},"additionalProperties":false}`,
		`{"enum":["open","closed",{"n":@}],"minLength":1,"format":"uri"}`,
		`{"minimum":0.5,"maximum":1e999,"prefixItems":[{},false],"uniqueItems":true}`,
		`{"pattern":"^[a-z]{1,20}-@$"}`,
		`{"pattern":"^(?!x)[a-z.]+-@$"}`,
		`{"pattern":"^[\\p{L}\\p{N}]+@$"}`,
		`{"pattern":"^@\\p{L}{1,5}$"}`,
		`{"$id":"r@","$dynamicAnchor":"n","items":{"$dynamicRef":"#n"}}`,
		`{"$ref":"https://json-schema.org/draft/2020-12/schema"}`,
	} {
		text := `{"properties":{` + repeated(20, func(i int) string {
			return fmt.Sprintf(`"p%d":%s`, i, strings.ReplaceAll(subschema, "@", fmt.Sprint(i)))
		}) + `}}`
		use := func() *Schema {
			s := mustCompile(t, text, Options{AssertFormats: true})
			var all sync.WaitGroup
			for range 4 {
				all.Go(func() { _ = s.Validate(input) })
			}
			all.Wait()
			return s
		}
		stated, kept := use().Size(), make([]*Schema, 20)
		before := heap()
		for i := range kept {
			kept[i] = use()
		}
		taken := (heap() - before) / len(kept)
		t.Logf("%s takes %d bytes, and states %d", subschema, taken, stated)
		if taken > stated*3/2 || stated > 3*taken {
			t.Errorf("%s: the size is wrong", subschema)
		}
		runtime.KeepAlive(kept)
	}
}

func TestRealSchemasAreSmallAndKnowTheirSize(t *testing.T) {
	lists := outsideData(t, "corpus/*.json")
	metaschemas()
	var kept []*Schema
	before, stated := heap(), 0
	for _, list := range lists {
		for tool := range list.Get("tools").Elements() {
			s := mustCompile(t, tool.Get("inputSchema").Raw(), Options{})
			kept, stated = append(kept, s), stated+s.Size()
		}
	}
	taken := heap() - before
	t.Logf("%d schemas take %d bytes each, and state %d", len(kept), taken/len(kept), stated/len(kept))
	if taken > 2000*len(kept) || taken > stated*5/4 || stated > taken*5/4 {
		t.Error("that is over 2,000, or they differ by more than a quarter")
	}
	runtime.KeepAlive([]any{kept, lists})
}

func TestKeywordsBesideBareAlternativesStillApply(t *testing.T) {
	const optional = `"anyOf":[{"type":"string"},{"type":"integer"},{"type":"null"}]`
	for _, c := range [][3]string{
		{`"maxLength":2`, `"ab"`, ""},
		{`"maxLength":2`, `"abc"`, "$: length must be <= 2"},
		{`"minimum":2`, `1`, "$: expected a number >= 2"},
		{`"minimum":0`, `1.5`, "$: expected string or integer or null, got number"},
		{`"not":{"type":"null"}`, `null`, `$: matches what the schema rules out with "not"`},
	} {
		if got := verdict(t, mustCompile(t, "{"+optional+","+c[0]+"}", Options{}), c[1]); got != c[2] {
			t.Errorf("%s beside anyOf, on %s: got %q", c[0], c[1], got)
		}
	}
}

func TestMetaschemaLeadsBackToTheRightValue(t *testing.T) {
	s := mustCompile(t, `{"$id":"https://example.com/strict","$dynamicAnchor":"meta","$ref":"https://json-schema.org/draft/2020-12/schema",
		"properties":{"title":{"pattern":"^[A-Z]"}}}`, Options{})
	if got := verdict(t, s, `{"title":"Outer","items":{"title":"Inner"}}`); got != "" {
		t.Errorf("got %q", got)
	}
	if verdict(t, s, `{"title":"Outer","items":{"title":"inner"}}`) == "" {
		t.Error("the inner title was not checked")
	}
}

func TestDynamicReferenceSeesOnlyTheResourcesThatWereEntered(t *testing.T) {
	const list = `"list":{"$id":"list","items":{"$dynamicRef":"@"},"$defs":{"own":{"$dynamicAnchor":"item","type":"integer"}}}`
	for _, c := range []struct{ name, other, ref, want string }{
		{"outer anchor", `{"$dynamicAnchor":"item","type":"string"}`, "#item", "string"},
		{"anchor in another resource", `{"$id":"other","$dynamicAnchor":"item","type":"string"}`, "#item", "integer"},
		{"reference by pointer", `{"$dynamicAnchor":"item","type":"string"}`, "#/$defs/own", "integer"},
	} {
		s := mustCompile(t, `{"$ref":"list","$defs":{"other":`+c.other+`,`+strings.Replace(list, "@", c.ref, 1)+`}}`, Options{})
		if got := verdict(t, s, `[null]`); got != "$[0]: expected "+c.want+", got null" {
			t.Errorf("%s: got %q", c.name, got)
		}
	}
}
