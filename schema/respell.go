package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Pydantic and Go's generators copy a pattern into the schema in the syntax of
// Python, Rust or Go. What the `u` flag forbids has no other meaning than theirs.

// foreignUnit matches one unit of a pattern in any of those syntaxes.
var foreignUnit = regexp.MustCompile(`(?s)\(\?P<|\(\?P=\w+\)|\[:[a-z]+:\]|\\(?:[pP](?:\{[\w=]+\}|[A-Z])|x\{[[:xdigit:]]+\}|.)|.`)

// needsFlag matches the units that mean plain letters without the `u` flag, and setUnit those that stand for many characters.
var (
	needsFlag = regexp.MustCompile(`^\\(?:[pP].|[AzZ])`)
	setUnit   = regexp.MustCompile(`^(?:\\[dDwWsSpP]|\[:)`)
)

var posixClasses = map[string]string{
	"[:alnum:]": `0-9A-Za-z`, "[:alpha:]": `A-Za-z`, "[:ascii:]": `\x00-\x7F`, "[:blank:]": `\t\x20`, "[:cntrl:]": `\x00-\x1F\x7F-\x7F`,
	"[:digit:]": `0-9`, "[:graph:]": `!-~`, "[:lower:]": `a-z`, "[:print:]": `\x20-~`, "[:punct:]": `!-/:-@\x5B-\x60\x7B-~`,
	"[:space:]": `\x20\t-\r`, "[:upper:]": `A-Z`, "[:word:]": `_0-9A-Za-z`, "[:xdigit:]": `0-9A-Fa-f`,
}

// unicodeClasses holds the inside of a class for each escape that [Options.UnicodePatterns] extends.
var unicodeClasses = map[string]string{
	`\d`: `\p{Nd}`, `\w`: `\p{L}\p{M}\p{N}\u200C\u200D\p{Pc}`,
	`\D`: `\P{Nd}`, `\W`: `\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\p{S}\p{Z}\p{C}`,
}

// respell returns a pattern in ECMAScript's syntax.
func respell(source string, unicodeSets bool) string {
	var out strings.Builder
	inClass, foreign := false, false
	units := foreignUnit.FindAllString(source, -1)
	for i, unit := range units {
		spelled := respellUnit(unit, inClass, unicodeSets)
		foreign = foreign || spelled != unit || needsFlag.MatchString(unit)
		switch {
		case unit == "[" || unit == "]":
			inClass = unit == "["
		case unit[0] == '[' && spelled == unit:
			inClass = false // It was a class of its own, or it ended one.
		case unit == "-" && inClass && slices.ContainsFunc(units[i-1:min(i+2, len(units))], setUnit.MatchString):
			spelled = `\x2D` // Beside a set it makes no range, and the `u` flag forbids it.
		case escapesPunctuation(unit):
			spelled = fmt.Sprintf(`\x%02X`, unit[1]) // The new text needs the `u` flag, which forbids most of these.
		}
		out.WriteString(spelled)
	}
	if !foreign {
		return source
	}
	return out.String()
}

func escapesPunctuation(unit string) bool {
	return len(unit) == 2 && unit[0] == '\\' && !unicode.IsLetter(rune(unit[1])) && !unicode.IsDigit(rune(unit[1]))
}

func respellUnit(unit string, inClass, unicodeSets bool) string {
	isProperty := len(unit) > 2 && (strings.HasPrefix(unit, `\p`) || strings.HasPrefix(unit, `\P`))
	switch {
	case isProperty && len(unit) == len(`\pL`):
		return unit[:2] + "{" + unit[2:] + "}"
	case isProperty && unicode.Scripts[strings.Trim(unit[2:], "{}")] != nil:
		return unit[:2] + "{Script=" + unit[3:]
	case strings.HasPrefix(unit, `\x{`):
		return `\u` + unit[2:]
	case unicodeSets && unicodeClasses[unit] != "" && inClass:
		return unicodeClasses[unit]
	case unicodeSets && unicodeClasses[unit] != "":
		return "[" + unicodeClasses[unit] + "]"
	case inClass && posixClasses[unit] != "":
		return posixClasses[unit]
	case !inClass && unit == "(?P<":
		return "(?<"
	case !inClass && strings.HasPrefix(unit, "(?P="):
		return `\k<` + unit[len("(?P="):len(unit)-1] + ">"
	default:
		return unit
	}
}
