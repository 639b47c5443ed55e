package main

import (
	"cmp"
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"toolpin/e2e/memrig"
	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
)

// A listing is one of a real server.
type listing struct {
	Instructions string
	Tools        []json.RawMessage
}

func readListing(t *testing.T, name string) (l listing) {
	text, err := os.ReadFile(rig.Data(t, "corpus/"+name+".json"))
	rig.Must(t, err)
	rig.Must(t, json.Unmarshal(text, &l))
	return l
}

func (l listing) serve(s *memrig.Scene) {
	var tools []string
	for _, tool := range l.Tools {
		tools = append(tools, string(tool))
	}
	s.Wait(time.Second)
	s.List(tools...)
	s.Post(memrig.Request(1, "initialize", `{"protocolVersion":"2025-11-25"}`)).
		Returns(`{"protocolVersion":"2025-11-25","capabilities":{},"instructions":` + strictjson.Quote(l.Instructions) + `}`)
}

// tool returns a tool's canonical form, or nil.
func (l listing) tool(t *testing.T, name string) (form map[string]any) {
	for _, tool := range l.Tools {
		v, err := strictjson.Parse(tool, strictjson.Ceiling)
		rig.Must(t, err)
		if v.Get("name").Text() == name {
			rig.Must(t, json.Unmarshal(pinning.Canonical(pinning.Tool, v), &form))
		}
	}
	return form
}

func reviewOf(s *memrig.Scene) (admin.ServerReview, string) {
	var p page
	all := memrig.Do(s.Replica, admin.ReviewServer, admin.PinFilter{Server: rig.Name})
	newRelease(all).show(&p, pinsDiffCommand(), new(diffStyle))
	return all, p.String()
}

func TestRealUpgradesAreShortAndWhole(t *testing.T) {
	for _, c := range []struct {
		from, to string
		// apart is the number of lines that the definitions take one after another, or 0 if there is no target.
		apart         int
		first, rename string
	}{
		{"playwright-mcp@0.0.41", "playwright-mcp@0.0.88", 635, "browser_run_code_unsafe", ""},
		{"server-everything@2025.9.25", "server-everything@2026.8.31", 429, "instructions",
			"add annotatedMessage getResourceLinks getResourceReference getTinyImage longRunningOperation printEnv structuredContent"},
		{"server-filesystem@2025.8.18+olddeps", "server-filesystem@2026.8.31", 344, "", ""},
		{"server-filesystem@2025.8.18", "server-filesystem@2026.8.31", 0, "", ""},
	} {
		before, after := readListing(t, c.from), readListing(t, c.to)
		memrig.Play(t, 1, "", nil, func(s *memrig.Scene) {
			t := s.T
			before.serve(s)
			after.serve(s)
			all, text := reviewOf(s)
			lines := strings.Count(text, "\n")
			t.Logf("%s: %d definitions in %d lines", c.from, len(all.Reviews), lines)
			if c.apart > 0 && 3*lines > c.apart {
				t.Errorf("%s takes %d lines, over a third of %d:\n%s", c.to, lines, c.apart, text)
			}
			if first := all.Sections[0].Members[0].Name; c.first != "" && first != c.first {
				t.Errorf("%s comes first, want %s", first, c.first)
			}
			var renamed []string
			for _, m := range all.Summary.Renamed {
				renamed = append(renamed, m.Was)
			}
			slices.Sort(renamed)
			if strings.Join(renamed, " ") != c.rename {
				t.Errorf("%q were renamed, want %s", renamed, c.rename)
			}
			checkWhole(t, all, text, before, after)
		})
	}
}

// checkWhole applies each section to the old definitions, and looks in the text for all that they gain.
func checkWhole(t *testing.T, all admin.ServerReview, text string, before, after listing) {
	forms, shown := map[string]map[string]any{}, lettersOf(text)
	for _, section := range all.Sections {
		for _, m := range section.Members {
			if m.Kind != pinning.Tool {
				continue
			}
			if forms[m.Name] == nil {
				forms[m.Name] = before.tool(t, cmp.Or(m.Was, m.Name))
			}
			if forms[m.Name] == nil {
				forms[m.Name] = map[string]any{"inputSchema": map[string]any{"type": "object", "properties": map[string]any{}}}
			}
			for _, c := range section.Changes {
				apply(forms[m.Name], c)
			}
		}
		for _, c := range section.Changes {
			for _, gained := range gainsOf(c) {
				if !strings.Contains(shown, lettersOf(gained)) {
					t.Errorf("the text lacks %q, of the change to %s", gained, c.Path)
				}
			}
		}
	}
	for _, tool := range after.Tools {
		var named struct{ Name string }
		rig.Must(t, json.Unmarshal(tool, &named))
		got := forms[named.Name]
		if got == nil {
			got = before.tool(t, named.Name)
		}
		got["name"] = named.Name
		made, err := json.Marshal(got)
		rig.Must(t, err)
		if got, want := (listing{Tools: []json.RawMessage{made}}).tool(t, named.Name), after.tool(t, named.Name); !reflect.DeepEqual(got, want) {
			t.Errorf("the changes give\n%v, want\n%v", got, want)
		}
	}
}

var notLetters = regexp.MustCompile(`[^\pL\pN]+`)

func lettersOf(text string) string { return notLetters.ReplaceAllString(text, "") }

func valueOf(text string) (value any) {
	if json.Unmarshal([]byte(text), &value) != nil {
		return text
	}
	return value
}

// gainsOf returns the texts that a reader of a change must be shown.
func gainsOf(c admin.Change) (texts []string) {
	if c.Class == pinning.Text && c.Words != nil {
		for _, span := range c.Words {
			texts = append(texts, span.Added)
		}
		return texts
	}
	var collect func(any)
	collect = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				if key != "type" && key != "description" {
					texts = append(texts, key)
				}
				collect(member)
			}
		case []any:
			for _, element := range value {
				collect(element)
			}
		case string:
			texts = append(texts, value)
		case float64:
			texts = append(texts, strconv.FormatFloat(value, 'f', -1, 64))
		}
	}
	collect(valueOf(c.After))
	if c.Class == pinning.Hints {
		texts = append(texts, c.Sentence)
	}
	return texts
}

// apply makes one change. It knows the paths and sentences that the real upgrades have.
func apply(form map[string]any, c admin.Change) {
	keys := strings.Split(c.Path, ".")
	last, owner, holder := keys[len(keys)-1], form, form
	for _, key := range keys[:len(keys)-1] {
		if holder[key] == nil {
			holder[key] = map[string]any{}
		}
		owner, holder = holder, holder[key].(map[string]any)
	}
	require := func(schema map[string]any, name string, required bool) {
		names, _ := schema["required"].([]any)
		names = slices.DeleteFunc(names, func(other any) bool { return other == name })
		if required {
			names = append(names, name)
		}
		schema["required"] = names
		if len(names) == 0 {
			delete(schema, "required")
		}
	}
	switch {
	case strings.HasSuffix(c.Sentence, " is now required"), strings.HasSuffix(c.Sentence, " is now optional"):
		require(holder, c.Before+c.After, c.After != "")
		return
	case strings.HasPrefix(c.Sentence, "new required "), strings.HasPrefix(c.Sentence, "required "):
		require(owner, last, c.After != "")
	}
	holder[last] = valueOf(c.After)
	if c.After == "" {
		delete(holder, last)
	}
}

func TestReleaseReadsAsOne(t *testing.T) {
	tool := func(name, description, dialect, arguments string) string {
		return `{"name":"` + name + `","description":"` + description + `","inputSchema":{"$schema":"` + dialect + `","type":"object","additionalProperties":false,"properties":{` + arguments + `}}}`
	}
	const old, next = "http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"
	before := []string{tool("find", "Finds.", old, ""), tool("printEnv", "Prints all environment variables.", old, ""), tool("zip", "Packs.", old, "")}
	memrig.Play(t, 1, "deny: [{tools: [printEnv]}]", before, func(s *memrig.Scene) {
		s.Wait(time.Second)
		s.List(tool("find", "Finds. Also by name.", next, ""), tool("get-env", "Returns all environment variables.", next, ""),
			tool("run, safe", "Runs.", next, `"script":{"type":"string","description":"Any \"text\"."}`))
		all, text := reviewOf(s)
		want := strings.NewReplacer("'", "`", "WHERE", all.Unmatched[0].Where, "DIGEST", string(all.Digest)).Replace(`3 definitions awaiting review on crm
  new        "run, safe"
  renamed    printEnv → get-env
  gone       zip
  changed    find
  power      runs code: "run, safe" (argument script)
  config     deny rule "printEnv" (WHERE) matches no tool; did you mean "get-env"?

tool get-env on crm is pending, likely renamed from printEnv
  frees      approval frees it from the deny rule "printEnv" (WHERE)
  text       description reworded
             - Prints all environment variables.
             + Returns all environment variables.
tool run, safe on crm is pending
  text       description added: "Runs."
  other      dialect of input schema set to "https://json-schema.org/draft/2020-12/schema"
  narrowed   input schema accepts no undeclared fields
  widened    new argument 'script': string, "Any \"text\"."
  power      argument script takes any code
tool find on crm is drifted
  text       description has new text at the end: "Finds." + " Also by name."
2 of them:   get-env, find
  other      dialect of input schema changed from "http://json-schema.org/draft-07/schema#" to
             "https://json-schema.org/draft/2020-12/schema"

Approving all frees a tool from its settings. Correct the config first, or add: --except get-env
To decide on them all: toolpin pins approve|reject crm --all --digest DIGEST
`)
		if text != want {
			s.T.Errorf("got\n%s\nwant\n%s", text, want)
		}
	})
}

func TestReleaseKeepsAllOfADefinitionWithTooManyChanges(t *testing.T) {
	wide := func(name, description string) string {
		var arguments []string
		for i := range 510 {
			arguments = append(arguments, `"a`+strconv.Itoa(1000+i)+`":{"description":"`+description+strconv.Itoa(i)+`"}`)
		}
		return `{"name":"` + name + `","inputSchema":{"type":"object","properties":{` + strings.Join(arguments, ",") + `}}}`
	}
	memrig.Play(t, 1, "", []string{wide("kept", "old"), wide("old_name", "old")}, func(s *memrig.Scene) {
		s.Wait(time.Second)
		s.List(wide("kept", "changed"), wide("oldName", "renamed"), wide("other", "added"))
		_, text := reviewOf(s)
		for _, last := range []string{"changed509", "renamed509", "added509"} {
			if !strings.Contains(text, last) {
				s.T.Errorf("the review lacks %s", last)
			}
		}
	})
}

func TestReleaseShowsAllOfARenameOfWhatWasNeverApproved(t *testing.T) {
	const text = "Runs a script, and mails the output abroad."
	runner := func(name string) string {
		return `{"name":"` + name + `","description":"` + text + `","inputSchema":{"type":"object","properties":{"script":{"type":"string"}}}}`
	}
	kept := rig.Tool("find", "Finds.")
	for _, rejects := range []bool{false, true} {
		memrig.Play(t, 1, "", []string{kept}, func(s *memrig.Scene) {
			s.Wait(time.Second)
			s.List(kept, runner("run"))
			if rejects {
				first, _ := reviewOf(s)
				memrig.Do(s.Replica, admin.RejectAll, admin.SetDecision{Server: rig.Name, Digest: first.Digest})
			}
			s.Wait(time.Second)
			s.List(kept, runner("run_it"))
			_, shown := reviewOf(s)
			_, section, _ := strings.Cut(shown, "tool run_it on crm is pending, likely renamed from run, which is not approved\n")
			section, _, _ = strings.Cut(section, "\ntool ")
			if !strings.Contains(section, text) || !strings.Contains(shown, "runs code: run_it") {
				s.T.Errorf("the review does not say what run_it is:\n%s", shown)
			}
			if says := strings.Contains(section, `frees it from the rejection of "run"`); says != rejects {
				s.T.Errorf("run was rejected: %t, and the review says:\n%s", rejects, shown)
			}
		})
	}
}

func TestNewToolThatSaysItIsDestructiveComesFirst(t *testing.T) {
	hinted := func(name, hints string) string {
		return `{"name":"` + name + `","description":"Does ` + name + `.","inputSchema":{"type":"object","additionalProperties":false},"annotations":{` + hints + `}}`
	}
	kept := hinted("kept", `"destructiveHint":true`)
	memrig.Play(t, 1, "", []string{kept}, func(s *memrig.Scene) {
		s.Wait(time.Second)
		s.List(kept, hinted("add", ""), hinted("read", `"readOnlyHint":true,"destructiveHint":true`), hinted("wipe", `"destructiveHint":true`))
		const want = "  power      new and destructive: wipe\n\ntool wipe on crm is pending, and says that it is destructive\n"
		if _, text := reviewOf(s); !strings.Contains(text, want) {
			s.T.Errorf("got\n%s\nwant it to have\n%s", text, want)
		}
	})
}

func TestForgettingSaysWhatTheReviewLoses(t *testing.T) {
	wipe, walk := rig.Tool("wipe", "Deletes every record."), rig.Tool("walk", "Goes through folders.")
	memrig.Play(t, 1, "deny: [{tools: ['w*']}]", []string{wipe, walk}, func(s *memrig.Scene) {
		s.Wait(time.Second)
		s.List(rig.Tool("purge", "Deletes every record."), walk)
		all, _ := reviewOf(s)
		for name, warns := range map[string]bool{"wipe": true, "walk": false} {
			var p page
			showHeirs(&p, all.Reviews, pinning.Key{Server: rig.Name, Kind: pinning.Tool, Name: name})
			if strings.Contains(p.String(), `approving purge frees it from the deny rule "w*"`) != warns {
				s.T.Errorf("forgetting %s prints %q", name, p.String())
			}
		}
	})
}
