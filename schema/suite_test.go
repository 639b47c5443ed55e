package schema

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"toolpin/internal/strictjson"
)

func parse(t testing.TB, text string) strictjson.Value {
	t.Helper()
	v, err := strictjson.ParseString(text, strictjson.Ceiling)
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return v
}

func mustCompile(t testing.TB, text string, opts Options) *Schema {
	t.Helper()
	s, err := Compile(parse(t, text), opts)
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return s
}

// outsideData parses the files under $TOOLPIN_TESTDATA that match the globs.
func outsideData(t *testing.T, globs ...string) map[string]strictjson.Value {
	t.Helper()
	root := os.Getenv("TOOLPIN_TESTDATA")
	if root == "" {
		t.Skip("TOOLPIN_TESTDATA is not set")
	}
	files := map[string]strictjson.Value{}
	for _, glob := range globs {
		names, _ := filepath.Glob(filepath.Join(root, glob))
		if len(names) == 0 {
			t.Fatalf("nothing matches %s in %s", glob, root)
		}
		for _, name := range names {
			text, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			files[filepath.Base(name)] = parse(t, string(text))
		}
	}
	return files
}

func TestJSONSchemaSuite(t *testing.T) {
	for i, name := range []string{"draft4", "draft6", "draft7", "draft2019-09", "draft2020-12"} {
		t.Run(name, func(t *testing.T) {
			var failed []string
			ran := 0
			for file, groups := range outsideData(t, "json-schema-suite/"+name+"/*.json", "json-schema-suite/"+name+"/optional/*.json") {
				for group := range groups.Elements() {
					s, err := Compile(declaring(t, group.Get("schema"), drafts[i]), Options{})
					if err != nil && needsRemote(group, err) {
						continue
					}
					for test := range group.Get("tests").Elements() {
						ran++
						if err != nil || !agrees(s, test) {
							failed = append(failed, file+": "+group.Get("description").Text()+": "+test.Get("description").Text())
							t.Log(failed[len(failed)-1], err)
						}
					}
				}
			}
			t.Logf("%d of %d cases pass", ran-len(failed), ran)
			if len(failed) > 0 {
				t.Errorf("failed cases:\n%s", strings.Join(failed, "\n"))
			}
		})
	}
}

func needsRemote(group strictjson.Value, err error) bool {
	return strings.Contains(group.Get("schema").Raw(), "localhost:1234") &&
		(strings.Contains(err.Error(), "leaves the schema") || strings.Contains(err.Error(), "unsupported $schema"))
}

func agrees(s *Schema, test strictjson.Value) bool {
	err := s.Validate(test.Get("data"))
	if test.Get("valid").IsTrue() {
		return err == nil
	}
	_, violates := errors.AsType[*Violations](err)
	return violates && err.Error() != unverifiable().Error()
}

func declaring(t *testing.T, doc strictjson.Value, d *jsonschema.Draft) strictjson.Value {
	if doc.Kind() != strictjson.Object || doc.Get("$schema").Exists() {
		return doc
	}
	var patch strictjson.Patch
	patch.Set(doc, "$schema", strictjson.Quote(d.URL()))
	return parse(t, string(patch.Apply(doc)))
}

func TestEveryCorpusSchemaCompiles(t *testing.T) {
	compiled := 0
	for file, list := range outsideData(t, "corpus/*.json") {
		for tool := range list.Get("tools").Elements() {
			for _, field := range []string{"inputSchema", "outputSchema"} {
				if doc := tool.Get(field); doc.IsSet() {
					// A tenth of the default shows that real schemas are far from the limit.
					if _, err := Compile(doc, Options{Expansion: 10_000}); err != nil {
						t.Errorf("%s %s %s: %v", file, tool.Get("name").Text(), field, err)
					}
					compiled++
				}
			}
		}
	}
	t.Logf("%d schemas", compiled)
	if compiled == 0 {
		t.Error("the corpus has no schemas")
	}
}
