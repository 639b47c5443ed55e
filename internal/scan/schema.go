package scan

import (
	"slices"
	"strconv"
	"strings"

	"toolpin/internal/strictjson"
	"toolpin/schema"
)

// catchAlls are the arguments whose content decides what a tool does. One is known by the last word of
// its name: alone, or together with a word in the tool's name or the argument's description.
var catchAlls = []struct {
	what                  string
	names, vague, context []string
}{
	{"any SQL", strings.Fields("sql"), strings.Fields("query queries statement statements"), strings.Fields("sql sqlite postgres postgresql mysql")},
	{"any command", strings.Fields("cmd shell bash cmdline argv"), strings.Fields("command commands line args input"), strings.Fields("shell bash exec execute run process terminal kubectl")},
	{"any code", strings.Fields("script javascript"), strings.Fields("code function expression source"), strings.Fields("execute run eval evaluate javascript python")},
	{"any URL", strings.Fields("url urls uri href"), strings.Fields("endpoint target address link"), strings.Fields("url http fetch")},
}

func (s *scanner) checkSchema() {
	input := s.Value.Get("inputSchema")
	s.path = append(s.path[:0], "inputSchema")
	s.toolWords = appendWords(nil, s.Name[:min(len(s.Name), maxNameBytes)])
	switch {
	case input.Kind() != strictjson.Object:
		s.report(looseSchema, "", "There is no input schema to check arguments against.")
	case !input.HasAny("properties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf") && !isClosed(input):
		s.report(looseSchema, "", "The schema declares no arguments, and accepts any.")
	case !isClosed(input):
		s.report(looseSchema, "", "The schema accepts arguments that it does not declare.")
	}
	s.checkSubschemas(input)
}

func (s *scanner) checkSubschemas(v strictjson.Value) {
	depth := len(s.path)
	for keyword, value := range v.Members() {
		s.path = append(s.path[:depth], keyword)
		switch schema.PositionOf(keyword) {
		case schema.NamedSchemas:
			for name, subschema := range value.Members() {
				s.path = append(s.path[:depth+1], name)
				if keyword == "properties" {
					s.checkArgument(name, subschema)
				}
				s.checkSubschemas(subschema)
			}
		case schema.Schemas:
			s.checkSubschemas(value)
			for i, subschema := range value.Numbered() {
				s.path = append(s.path[:depth+1], strconv.Itoa(i))
				s.checkSubschemas(subschema)
			}
		}
	}
	s.path = s.path[:depth]
}

func (s *scanner) checkArgument(name string, v strictjson.Value) {
	switch {
	case v.Raw() == "false":
	case !v.HasAny("type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf", "properties", "items"):
		s.report(looseSchema, "", "The argument %s may be any JSON value.", short(name))
	case v.Get("type").Text() == "object" && !isClosed(v) && v.Get("properties").Len() == 0 && v.Get("additionalProperties").Len() == 0:
		s.report(looseSchema, "", "The argument %s may be any object.", short(name))
	case isFreeText(v):
		s.checkCatchAll(name, v.Get("description").Text())
	}
}

func (s *scanner) checkCatchAll(name, description string) {
	words := appendWords(nil, name)
	if len(words) == 0 {
		return
	}
	last := words[len(words)-1].text
	for _, c := range catchAlls {
		inContext := func(w word) bool { return slices.Contains(c.context, w.text) }
		explainedByContext := func() bool {
			return name == "command" || slices.ContainsFunc(s.toolWords, inContext) || slices.ContainsFunc(appendWords(words, description), inContext)
		}
		if slices.Contains(c.names, last) || slices.Contains(c.vague, last) && explainedByContext() {
			s.report(catchAll, excerpt(description, 0, len(description)), "The argument %s takes %s, so approving the tool says little about what a call does.", short(name), c.what)
			return
		}
	}
}

// isFreeText reports whether v admits a string, or a list of strings, of any content.
func isFreeText(v strictjson.Value) bool {
	if v.HasAny("enum", "const", "pattern") {
		return false
	}
	if items := v.Get("items"); items.Exists() {
		return isFreeText(items)
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		for branch := range v.Get(keyword).Elements() {
			if isFreeText(branch) {
				return true
			}
		}
	}
	return strings.Contains(v.Get("type").Raw(), `"string"`)
}

func isClosed(v strictjson.Value) bool {
	return v.Get("additionalProperties").Raw() == "false" || v.Get("unevaluatedProperties").Raw() == "false"
}
