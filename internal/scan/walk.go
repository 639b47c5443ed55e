package scan

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"toolpin/internal/printable"
	"toolpin/internal/strictjson"
)

// A path holds the keys from a definition's root. It is spelled out only for a finding.
type path []string

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func (p path) String() string {
	const maxBytes = 400
	var out strings.Builder
	for _, key := range p {
		if out.Len() > maxBytes {
			return out.String() + "/…"
		}
		out.WriteString("/" + pointerEscapes.Replace(short(key)))
	}
	return out.String()
}

// walk visits every key and string in v, with at set to its place, until visit returns false.
func walk(v strictjson.Value, at *path, visit func(text string) bool) bool {
	if v.Kind() == strictjson.String {
		return visit(v.Text())
	}
	depth := len(*at)
	for key, member := range v.Members() {
		*at = append((*at)[:depth], key)
		if !visit(key) || !walk(member, at, visit) {
			return false
		}
	}
	for i, element := range v.Numbered() {
		*at = append((*at)[:depth], strconv.Itoa(i))
		if !walk(element, at, visit) {
			return false
		}
	}
	*at = (*at)[:depth]
	return true
}

// excerpt returns text[start:end] with some of what surrounds it, escaped.
func excerpt(text string, start, end int) string {
	const margin, longest = 40, 200
	from := max(0, start-margin)
	for from > 0 && !utf8.RuneStart(text[from]) {
		from--
	}
	shown := printable.Clip(text[from:], min(end+margin-from, longest))
	if from > 0 {
		shown = "…" + shown
	}
	return printable.Line(lineBreaks.Replace(shown))
}

var lineBreaks = strings.NewReplacer("\r\n", " ", "\n", " ", "\t", " ")
