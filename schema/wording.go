package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"toolpin/internal/printable"
	"toolpin/internal/strictjson"
)

// The most bytes of each part of an error.
const (
	maxName    = 64
	maxPath    = 256
	maxPhrase  = 300
	maxList    = 600
	maxMessage = 1000
)

const rootPath = "$"

// path leads from a value to one inside it. It is built from the inside out, and nil is the value itself.
type path struct {
	key string
	// index is namedMember or maskedMember for a member.
	index int
	next  *path
}

const namedMember, maskedMember = -1, -2

func itemPath(index int) *path { return &path{index: index} }

// then returns p, which is nil or one level long, followed by rest.
func (p *path) then(rest *path) *path {
	if p == nil || rest == nil {
		return cmp.Or(p, rest)
	}
	return &path{p.key, p.index, rest}
}

func comparePaths(a, b *path) int {
	for ; a != b; a, b = a.next, b.next {
		if a == nil {
			return -1
		}
		if b == nil {
			return 1
		}
		if order := cmp.Or(cmp.Compare(a.index, b.index), strings.Compare(a.key, b.key)); order != 0 {
			return order
		}
	}
	return 0
}

func (p *path) String() string {
	text := []byte(rootPath)
	for ; p != nil && len(text) <= maxPath; p = p.next {
		switch {
		case p.index >= 0:
			text = fmt.Appendf(text, "[%d]", p.index)
		case p.index == maskedMember:
			text = append(text, ".*"...)
		case isPlainName(p.key):
			text = append(append(text, '.'), p.key...)
		default:
			text = fmt.Appendf(text, "[%s]", quote(p.key))
		}
	}
	return printable.Clip(string(text), maxPath)
}

func isPlainName(key string) bool {
	needsQuotes := func(r rune) bool {
		return r > unicode.MaxASCII || r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}
	return key != "" && len(key) <= maxName && !strings.ContainsFunc(key, needsQuotes)
}

func quote(name string) string { return strconv.Quote(printable.Clip(name, maxName)) }

var singleQuoteEscapes = strings.NewReplacer(`\"`, `"`, `'`, `\'`)

// singleQuote spells a required name for [oneLine], which shows no more of it than this.
func singleQuote(name string) string {
	quoted := strconv.Quote(printable.Clip(name, maxPhrase))
	return "'" + singleQuoteEscapes.Replace(quoted[1:len(quoted)-1]) + "'"
}

// oneLine cuts a phrase short and escapes what is not printable.
func oneLine(phrase string) string {
	var out strings.Builder
	for _, r := range printable.Clip(phrase, maxPhrase) {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// literal spells a value from the schema.
func literal(v strictjson.Value) string {
	if v.Kind() == strictjson.String {
		return strconv.Quote(printable.Clip(v.Text(), maxPhrase))
	}
	return oneLine(encode(v.Any()))
}

// encode cannot fail, since v was decoded from JSON.
func encode(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func list(items []string) string {
	length := 0
	for i, item := range items {
		length += len(item) + len(", ")
		if length > maxList && i > 0 {
			return fmt.Sprintf("%s and %d more", strings.Join(items[:i], ", "), len(items)-i)
		}
	}
	return strings.Join(items, ", ")
}
