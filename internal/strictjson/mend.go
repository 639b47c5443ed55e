package strictjson

import (
	"errors"
	"regexp"
	"strings"
)

const (
	causeInvalidUTF8 = "invalid UTF-8"
	causeUnpaired    = "unpaired surrogate in a string"
)

// ParseMending is [Parse] for what a server sends. It puts U+FFFD for invalid UTF-8 and unpaired
// surrogates in string values, as after text that was cut inside a character. Keys stay strict.
//
// Readers differ on the original, so once [Value.IsMended], only the mended text may be passed on.
func ParseMending(src []byte, limits Limits) (Value, error) {
	v, err := Parse(src, limits)
	if fault, _ := errors.AsType[*Error](err); fault == nil || fault.Cause != causeInvalidUTF8 && fault.Cause != causeUnpaired {
		return v, err
	}
	if v, err = Parse(mend(View(src)), limits); err == nil {
		v.doc.mended = true
	}
	return v, err
}

// IsMended reports whether [ParseMending] has changed the text that holds v.
func (v Value) IsMended() bool { return v.doc != nil && v.doc.mended }

func mend(src string) []byte {
	out := make([]byte, 0, len(src)+16)
	for {
		start := strings.IndexByte(src, '"')
		if start < 0 {
			return append(out, src...)
		}
		end := min(new(Boundary).skipString(src, start+1), len(src))
		literal, rest := src[start:end], src[end:]
		out = append(out, src[:start]...)
		if isKey := strings.HasPrefix(strings.TrimLeft(rest, " \t\r\n"), ":"); isKey {
			out = append(out, literal...)
		} else {
			out = appendPaired(out, strings.ToValidUTF8(literal, "\uFFFD"))
		}
		src = rest
	}
}

// surrogates matches a pair, or else a lone one.
var surrogates = regexp.MustCompile(`^\\u(?i:d[89ab][[:xdigit:]]{2})\\u(?i:d[c-f][[:xdigit:]]{2})|^\\u(?i:d[89a-f][[:xdigit:]]{2})`)

// appendPaired appends a string as it is written, with an escape of U+FFFD for each lone surrogate.
func appendPaired(out []byte, literal string) []byte {
	const replacement = `\ufffd`
	for {
		at := strings.IndexByte(literal, '\\')
		if at < 0 || at+len(replacement) > len(literal) {
			return append(out, literal...)
		}
		out, literal = append(out, literal[:at]...), literal[at:]
		escape := literal[:2]
		if literal[1] == 'u' && literal[2]|0x20 == 'd' {
			escape = max(escape, surrogates.FindString(literal[:min(len(literal), 2*len(replacement))]))
		}
		literal = literal[len(escape):]
		if len(escape) == len(replacement) {
			escape = replacement
		}
		out = append(out, escape...)
	}
}
