package schema

import (
	"regexp/syntax"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"toolpin/internal/strictjson"
)

// goRegex is what the format "regex" means in a metaschema, as it does when the library checks a schema.
const goRegex = "Go regex"

func (l *linker) linkText(n *node, s *jsonschema.Schema) {
	if s.Pattern != nil {
		p := l.linkPattern(s.Pattern.String())
		expected := "expected a string matching " + p.shown
		l.addBytesOf(expected)
		n.add(strictjson.String, func(e evaluation) *report { return reportUnless(p.matches(&e.budget, e.value.Text()), expected) })
	}
	assertsFormats := l.opts.AssertFormats || l.inMetaschema
	if !assertsFormats || jsonschema.Formats[s.Format] == nil {
		return
	}
	format, expected := s.Format, "expected a string in the format "+quote(s.Format)
	if l.inMetaschema && format == "regex" {
		format = goRegex
	}
	l.addBytesOf(expected)
	n.add(strictjson.String, func(e evaluation) *report {
		return reportUnless(hasFormat(&e.budget, e.value.Text(), format), expected)
	})
}

func hasFormat(b *budget, text, format string) bool {
	switch format {
	case "regex":
		b.spend(64 * parseCost(text))
		_, err := compileBacktracking(text)
		return err == nil
	case goRegex:
		// One class can take Go's parser milliseconds, so the price rises with all that it has read.
		weight := 1 + len(text)/bytesPerValue + 16*(strings.Count(text, "{")+strings.Count(text, `\`)+strings.Count(text, "["))
		b.regexWeight += weight
		b.spend(weight * b.regexWeight / 4)
		_, err := syntax.Parse(text, syntax.Perl)
		return err == nil
	default:
		b.spend(4 + len(text)/8)
		return jsonschema.Formats[format](text)
	}
}
