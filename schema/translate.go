package schema

import (
	"regexp"
	"strings"
	"unicode"
)

// ECMAScript's \s and \S, as the inside of a class.
const (
	spaces    = `\t-\r \xA0\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000}\x{FEFF}`
	nonSpaces = `\x00-\x08\x0E-\x1F!-\x9F\xA1-\x{167F}\x{1681}-\x{1FFF}\x{200B}-\x{2027}\x{202A}-\x{202E}\x{2030}-\x{205E}` +
		`\x{2060}-\x{2FFF}\x{3001}-\x{FEFE}\x{FF00}-\x{10FFFF}`
)

// ecmaUnit matches one unit of a pattern.
var ecmaUnit = regexp.MustCompile(`(?s)\\(?:x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|[pP]\{[A-Z][a-z]?\}|.)|.`)

// Go reads a count with a leading zero as literal text.
var paddedCount = regexp.MustCompile(`[{,]0\d`)

// translate restates an ECMAScript pattern in Go's syntax. It declines whatever it
// does not know to mean the same in both.
func translate(source string) (string, bool) {
	if paddedCount.MatchString(source) {
		return "", false
	}
	var out strings.Builder
	inClass := false
	for _, at := range ecmaUnit.FindAllStringIndex(source, -1) {
		before, unit, after := source[:at[0]], source[at[0]:at[1]], source[at[1]:]
		ok := true
		switch {
		case unit[0] == '\\':
			ok = !inClass || !endsRange(before, unit, after)
			if ok {
				unit, ok = translateEscape(unit, inClass)
			}
		case inClass && unit == "[":
			unit = `\[`
		case inClass:
			inClass = unit != "]"
		case unit == "[":
			inClass, ok = true, !strings.HasPrefix(strings.TrimPrefix(after, "^"), "]")
		case unit == "(":
			ok = !strings.HasPrefix(after, "?") || strings.HasPrefix(after, "?:")
		case unit == ".":
			unit = `[^\n\r\x{2028}\x{2029}]`
		}
		if !ok {
			return "", false
		}
		out.WriteString(unit)
	}
	return out.String(), true
}

// endsRange reports whether a set such as \w is next to a dash that could make a range.
func endsRange(before, escape, after string) bool {
	isSet := strings.ContainsAny(escape[1:], "dDwWsSpP")
	dashFollows := strings.HasPrefix(after, "-") && !strings.HasPrefix(after, "-]")
	return isSet && (strings.HasSuffix(before, "-") || dashFollows)
}

func translateEscape(escape string, inClass bool) (string, bool) {
	switch name := escape[1:]; {
	case name == "":
		return "", false
	case name == "s" || name == "S":
		set := spaces
		if name == "S" {
			set = nonSpaces
		}
		if inClass {
			return set, true
		}
		return "[" + set + "]", true
	case name == "b" || name == "B":
		return escape, !inClass
	case len(name) == 1:
		return escape, strings.Contains("dDwWtnrfv", name) || unicode.IsPunct(rune(name[0])) || unicode.IsSymbol(rune(name[0]))
	case name[0] == 'u':
		code := strings.ToUpper(name[1:])
		return `\x{` + code + `}`, code < "D800" || code > "DFFF"
	default:
		return escape, strings.Contains("xpP", name[:1])
	}
}
