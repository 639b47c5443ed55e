package scan

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// corpus returns real tools, with each package as one server.
func corpus(t testing.TB) (definitions []Definition) {
	files, _ := filepath.Glob(filepath.Join(os.Getenv("TOOLPIN_TESTDATA"), "corpus", "*.json"))
	if len(files) == 0 {
		t.Skip("TOOLPIN_TESTDATA has no corpus")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		list := parse(t, string(text))
		server, _, _ := strings.Cut(filepath.Base(file), "@")
		for tool := range list.Get("tools").Elements() {
			definitions = append(definitions, Definition{server, "tool", tool.Get("name").Text(), tool})
		}
		if instructions := list.Get("instructions"); instructions.IsSet() {
			definitions = append(definitions, Definition{server, "instructions", "instructions", instructions})
		}
	}
	return definitions
}

func TestRealToolsAreNotHeldAndRarelyWarned(t *testing.T) {
	definitions := corpus(t)
	index := NewIndex(definitions)
	tools, warned, byRule := 0, 0, map[string]int{}
	for _, d := range definitions {
		if HasHidden(d.Value) {
			t.Errorf("%s %s is held", d.Server, d.Name)
		}
		findings, rules := index.Scan(d), map[string]bool{}
		for _, f := range findings {
			rules[f.Rule] = true
			if f.Severity != Info {
				t.Logf("%s %s: %+v", d.Server, d.Name, f)
			}
		}
		if d.Kind != "tool" {
			continue
		}
		for id := range rules {
			byRule[id]++
		}
		tools++
		if slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity != Info }) {
			warned++
		}
	}
	t.Logf("%d of %d tools warned; tools by rule: %v", warned, tools, byRule)
	if warned*50 > tools {
		t.Errorf("%d of %d tools have a poisoning warning, which is over 2%%", warned, tools)
	}
}

func TestRealCatchAllsAreFound(t *testing.T) {
	want := map[string]bool{
		"start_process": true, "exec_in_pod": true, "kubectl_generic": true, "browser_evaluate": true, "browser_run_code": true,
		"browser_navigate": true, "query_data": true, "web_fetch_exa": true, "search_code": false, "brave_web_search": false, "read_file": false,
	}
	for _, d := range corpus(t) {
		if expected, listed := want[d.Name]; listed && has(NewIndex(nil).Scan(d), "catch_all") != expected {
			t.Errorf("%s %s: catch_all should be %v", d.Server, d.Name, expected)
		}
	}
}

// BenchmarkFleet indexes and scans real definitions under distinct names.
func BenchmarkFleet(b *testing.B) {
	real := corpus(b)
	for _, n := range []int{1000, 10_000} {
		fleet := make([]Definition, n)
		for i := range fleet {
			fleet[i] = real[i%len(real)]
			fleet[i].Server, fleet[i].Name = fmt.Sprint("s", i/50), fmt.Sprint(fleet[i].Name, "_", i)
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				index := NewIndex(fleet)
				for _, d := range fleet {
					index.Scan(d)
				}
			}
		})
	}
}
