package pii

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"toolpin/internal/strictjson"
	"toolpin/schema"
)

func corpus(t testing.TB) (tools []strictjson.Value) {
	for _, text := range outsideData(t, "corpus/*.json") {
		tools = slices.AppendSeq(tools, parse(string(text)).Get("tools").Elements())
	}
	return tools
}

func compiled(doc strictjson.Value) *schema.Schema {
	return must(schema.Compile(doc, schema.Options{AssertFormats: true}))
}

func encoded(v any) strictjson.Value { return parse(string(must(json.Marshal(v)))) }

// example makes a value that often fits the schema s.
func example(r *rand.Rand, root, s any, depth int) any {
	o, _ := s.(map[string]any)
	pick := func(list any) any {
		if options, _ := list.([]any); len(options) > 0 {
			return options[r.IntN(len(options))]
		}
		return list
	}
	if ref, ok := o["$ref"].(string); ok && depth < 12 {
		target := root
		for _, key := range strings.Split(ref, "/")[1:] {
			parent, _ := target.(map[string]any)
			target = parent[key]
		}
		return example(r, root, target, depth+1)
	}
	for _, keyword := range []string{"const", "enum", "anyOf", "oneOf", "allOf"} {
		if v := o[keyword]; v != nil && (keyword == "const" || keyword == "enum") {
			return pick(v)
		} else if v != nil && o["properties"] == nil {
			return example(r, root, pick(v), depth+1)
		}
	}
	switch pick(o["type"]) {
	case "string":
		return pick([]any{"abc", "2027-01-01", "2027-01-01T00:00:00Z", "https://example.com/a", "a@example.com", "550e8400-e29b-41d4-a716-446655440000", "1"})
	case "integer", "number":
		return pick([]any{1, 10, o["minimum"]})
	case "boolean":
		return true
	case "null":
		return nil
	case "array":
		return []any{example(r, root, o["items"], depth+1)}
	}
	object := map[string]any{}
	properties, _ := o["properties"].(map[string]any)
	required, _ := o["required"].([]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if slices.Contains(required, any(name)) || r.IntN(depth+2) == 0 {
			object[name] = example(r, root, properties[name], depth+1)
		}
	}
	return object
}

// tokenised replaces every string in v, and every number if asked.
func tokenised(v strictjson.Value, numbers bool) strictjson.Value {
	var patch strictjson.Patch
	var walk func(v strictjson.Value)
	walk = func(v strictjson.Value) {
		if v.Kind() == strictjson.String || numbers && v.Kind() == strictjson.Number {
			patch.Replace(v, `"`+tokenFor("name", v.Raw())+`"`)
		}
		for _, member := range v.Members() {
			walk(member)
		}
		for element := range v.Elements() {
			walk(element)
		}
	}
	walk(v)
	return parse(string(patch.Apply(v)))
}

var anthropicName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

func TestCorpusStaysValidAndAdmitsTokens(t *testing.T) {
	r, schemas, exercised, values := rand.New(rand.NewPCG(1, 2)), 0, 0, 0
	seen := map[string]bool{}
	for _, tool := range corpus(t) {
		rewritten := parse(full.Rewrite(tool, "", everything))
		for _, field := range []string{"inputSchema", "outputSchema"} {
			before, after, name := tool.Get(field), rewritten.Get(field), tool.Get("name").Text()+" "+field
			if !before.IsSet() || seen[field+before.Raw()] {
				continue
			}
			seen[field+before.Raw()] = true
			checkAcceptable(t, name, before, after)
			old, relaxed, doc, earlier := compiled(before), compiled(after), before.Any(), values
			for range 5 {
				v := encoded(example(r, doc, doc, 0))
				if old.Validate(v) != nil {
					continue
				}
				values++
				for _, valid := range []strictjson.Value{v, tokenised(v, field == "outputSchema")} {
					if err := relaxed.Validate(valid); err != nil {
						t.Fatalf("%s refuses %s: %v", name, shown(valid.Raw()), err)
					}
				}
			}
			schemas, exercised = schemas+1, exercised+min(values-earlier, 1)
		}
	}
	t.Logf("%d valid values for %d of %d schemas", values, exercised, schemas)
	if exercised < schemas*9/10 {
		t.Error("too few schemas got a valid value")
	}
}

// checkAcceptable checks that rewriting adds nothing that a client or a model's API refuses.
func checkAcceptable(t *testing.T, name string, before, after strictjson.Value) {
	for _, keyword := range []string{"$schema", "type"} {
		if before.Get(keyword).Raw() != after.Get(keyword).Raw() {
			t.Errorf("%s: %s changed", name, keyword)
		}
	}
	if after.Get("anyOf").Exists() && !before.Get("anyOf").Exists() && !before.Get("oneOf").Exists() ||
		strings.Count(after.Raw(), `"allOf"`) > strings.Count(before.Raw(), `"allOf"`) {
		t.Errorf("%s gains allOf, or anyOf at its root", name)
	}
	for property := range after.Get("properties").Members() {
		if !anthropicName.MatchString(property) && anthropicName.MatchString(strings.TrimPrefix(property, "_ctx_hash_")) {
			t.Errorf("%s: property %s", name, property)
		}
	}
	if !reflect.DeepEqual(schema.Mirrors(before), schema.Mirrors(after)) {
		t.Errorf("%s: the headers changed", name)
	}
	checkShape(t, name, before, after)
}

// refusedShapes tells, by the name of a shape that a client or a model's API refuses, whether an object has it.
var refusedShapes = map[string]func(strictjson.Value) bool{
	"anyOf beside type": func(v strictjson.Value) bool {
		return v.Get("anyOf").Kind() == strictjson.Array && v.Get("type").Exists()
	},
	"nullable without type": func(v strictjson.Value) bool { return v.Get("nullable").IsTrue() && !v.Get("type").Exists() },
	"a header without type": func(v strictjson.Value) bool { return v.Get("x-mcp-header").Exists() && !v.Get("type").Exists() },
	"oneOf":                 func(v strictjson.Value) bool { return v.Get("oneOf").Kind() == strictjson.Array },
}

func checkShape(t *testing.T, name string, before, after strictjson.Value) {
	for shape, has := range refusedShapes {
		if countObjects(after, has) > countObjects(before, has) {
			t.Errorf("%s gains %s: %s", name, shape, shown(after.Raw()))
		}
	}
}

func countObjects(v strictjson.Value, has func(strictjson.Value) bool) (n int) {
	if has(v) {
		n++
	}
	for _, member := range v.Members() {
		n += countObjects(member, has)
	}
	for element := range v.Elements() {
		n += countObjects(element, has)
	}
	return n
}

func TestStripListsNoSiblings(t *testing.T) {
	strip, withSiblings := *full, 0
	strip.strip = true
	for _, tool := range corpus(t) {
		filled := parse(full.Rewrite(tool, "", everything))
		var patch strictjson.Patch
		withSiblings += countObjects(filled, func(v strictjson.Value) bool {
			for key, member := range v.Members() {
				if schema.IsSibling(key) {
					patch.Remove(member)
				}
			}
			return !patch.Empty()
		})
		if got := parse(strip.Rewrite(tool, "", everything)); !reflect.DeepEqual(got.Any(), patch.Reparse(filled).Any()) {
			t.Fatalf("%s is not what `fill` lists, less the siblings: %s", tool.Get("name").Text(), shown(got.Raw()))
		}
	}
	if withSiblings == 0 {
		t.Error("`fill` lists no sibling either")
	}
}

func TestRelaxedShapes(t *testing.T) {
	for _, c := range []struct{ before, after string }{
		{`{"type":"string","format":"email","title":"To"}`, `{"title":"To","anyOf":[{"type":"string","format":"email"},TOKEN]}`},
		{`{"type":"string","nullable":true,"maxLength":3}`, `{"anyOf":[{"type":"string","nullable":true,"maxLength":3},TOKEN]}`},
		{`{"type":"integer","nullable":true,"minimum":1}`, `{"anyOf":[{"type":"integer","nullable":true,"minimum":1},TOKEN]}`},
		{`{"type":"string","x-mcp-header":"A","pattern":"^a$","maxLength":1}`, `{"type":"string","x-mcp-header":"A","pattern":"^a$|PATTERN"}`},
		{`{"type":"string","x-mcp-header":"A","enum":["a.b","c"]}`, `{"type":"string","x-mcp-header":"A","pattern":"^(?:a\\.b|c)$|PATTERN"}`},
		{`{"type":"string","x-mcp-header":"A","const":"c"}`, `{"type":"string","x-mcp-header":"A","pattern":"^(?:c)$|PATTERN"}`},
		{`{"type":"string","x-mcp-header":"A","format":"email"}`, `{"type":"string","x-mcp-header":"A"}`},
		{`{"type":"string","oneOf":[{"const":"a"}]}`, `{"anyOf":[{"anyOf":[{"const":"a"},TOKEN]}]}`},
		{`{"type":"object","nullable":true,"oneOf":[{"type":"object"}]}`, `{"anyOf":[{"type":"object"}]}`},
		{`{"type":"object","oneOf":[{"required":["a"]}]}`, `{"type":"object","allOf":[{"anyOf":[{"required":["a"]}]}]}`},
	} {
		tool := parse(`{"inputSchema":{"type":"object","properties":{"a":` + c.before + `}}}`)
		got := parse(full.Rewrite(tool, "", Grant{Classes: []string{"ssn"}, Fields: []string{"a"}})).Get("inputSchema").Get("properties").Get("a")
		want := strings.NewReplacer("TOKEN", `{"type":"string","pattern":"`+tokenPattern+`"}`, "PATTERN", tokenPattern).Replace(c.after)
		if !reflect.DeepEqual(got.Any(), parse(want).Any()) {
			t.Errorf("%s became\n%s, want\n%s", c.before, got.Raw(), want)
		}
	}
}

// The official test suite uses every keyword, in ways that no real server does.
func TestSuiteStaysValidAndAdmitsSealedResults(t *testing.T) {
	cases := 0
	for dialect, url := range map[string]string{"draft7": "http://json-schema.org/draft-07/schema#", "draft2020-12": "https://json-schema.org/draft/2020-12/schema"} {
		for _, text := range outsideData(t, "json-schema-suite/"+dialect+"/*.json") {
			for group := range parse(string(text)).Elements() {
				doc, ok := group.Get("schema").Any().(map[string]any)
				if !ok {
					continue
				}
				doc["$schema"] = url
				old, err := schema.Compile(encoded(doc), schema.Options{})
				if err != nil {
					continue
				}
				tool := parse(full.Rewrite(encoded(map[string]any{"inputSchema": doc, "outputSchema": doc}), "", everything))
				checkShape(t, group.Get("description").Text(), encoded(doc), tool.Get("inputSchema"))
				input, inputErr := schema.Compile(tool.Get("inputSchema"), schema.Options{})
				output, outputErr := schema.Compile(tool.Get("outputSchema"), schema.Options{})
				if inputErr != nil || outputErr != nil {
					t.Errorf("%s: %v, %v", tool.Raw(), inputErr, outputErr)
					continue
				}
				for test := range group.Get("tests").Elements() {
					if v := test.Get("data"); old.Validate(v) == nil {
						cases++
						if input.Validate(v) != nil || output.Validate(v) != nil || output.Validate(tokenised(v, true)) != nil {
							t.Errorf("%s refuses %s", tool.Raw(), v.Raw())
						}
					}
				}
			}
		}
	}
	t.Logf("%d cases", cases)
	if cases == 0 {
		t.Error("no cases")
	}
}

func TestRewriteAdmitsTokensOnlyWhereTheyOpen(t *testing.T) {
	long := strings.Repeat("n", 64)
	tool := parse(`{"name":"t","inputSchema":{"type":"object","additionalProperties":false,"properties":{
		"ssn":{"type":"string","pattern":"^\\d{3}-\\d{2}-\\d{4}$","x-mcp-header":"Ssn"},"state":{"enum":["a"]},"limit":{"type":"integer"},"salary":{"type":"integer"},
		"` + long + `":{"type":["string","null"],"maxLength":3},"alias":{"$ref":"#/properties/contact/oneOf/0"},
		"contact":{"oneOf":[{"type":"string","format":"email"},{"type":"string","maxLength":2}]}}}}`)
	only := Grant{Classes: []string{"ssn"}, Fields: []string{"ssn"}}
	for _, c := range []struct {
		grant Grant
		args  string
		valid bool
	}{
		{everything, `{"ssn":"TOKEN","state":"a TOKEN","salary":"TOKEN","contact":"TOKEN","alias":"TOKEN","_ctx_hash_ssn":"x"}`, true},
		{everything, `{"` + long + `":"TOKEN","` + schema.Sibling(long) + `":""}`, true},
		{everything, `{"` + long + `":null,"salary":1}`, true},
		{everything, `{"ssn":"enc_key"}`, false},
		{everything, `{"limit":"TOKEN"}`, false},
		{everything, `{"alias":"no"}`, false},
		{only, `{"ssn":"TOKEN"}`, true},
		{only, `{"state":"TOKEN"}`, false},
		{only, `{"_ctx_hash_state":""}`, false},
		{Grant{}, `{"ssn":"TOKEN"}`, false},
	} {
		input := parse(full.Rewrite(tool, "one digest", c.grant)).Get("inputSchema")
		checkAcceptable(t, c.args, tool.Get("inputSchema"), input)
		if err := compiled(input).Validate(parse(strings.ReplaceAll(c.args, "TOKEN", tokenFor("ssn", anSSN)))); (err == nil) != c.valid {
			t.Errorf("%s: %v", c.args, err)
		}
		if input.Get("properties").Get("ssn").Get("type").Text() != "string" {
			t.Error("a header's property lost its type")
		}
	}
}

func TestTheCacheKeepsOnlySchemas(t *testing.T) {
	const input = `"inputSchema":{"properties":{"a":{"type":"string"}}}`
	first := full.Rewrite(parse(`{`+input+`,"execution":{}}`), "shared digest", everything)
	second := full.Rewrite(parse(`{"inputSchema":{}}`), "shared digest", everything)
	if !strings.Contains(first, "execution") || strings.Contains(second, "execution") || !strings.Contains(second, "_ctx_hash_a") {
		t.Errorf("%s\n%s", first, second)
	}
}

func outsideData(t testing.TB, glob string) (texts [][]byte) {
	root := os.Getenv("TOOLPIN_TESTDATA")
	if root == "" {
		t.Skip("TOOLPIN_TESTDATA is not set")
	}
	for _, name := range must(filepath.Glob(filepath.Join(root, glob))) {
		texts = append(texts, must(os.ReadFile(name)))
	}
	if len(texts) == 0 {
		t.Fatalf("nothing matches %s in %s", glob, root)
	}
	return texts
}
