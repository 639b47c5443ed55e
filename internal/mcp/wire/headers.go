package wire

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"toolpin/internal/decision"
	"toolpin/internal/header"
	"toolpin/internal/strictjson"
)

const wrapperOpen, wrapperClose = "=?base64?", "?="

// EncodeHeaderValue wraps text that a header cannot carry as it is, the way MCP does.
func EncodeHeaderValue(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) || strings.Trim(text, " ") != text || isWrapped(text) {
		return wrapperOpen + base64.StdEncoding.EncodeToString([]byte(text)) + wrapperClose
	}
	return text
}

func isWrapped(value string) bool {
	return len(value) >= len(wrapperOpen+wrapperClose) && strings.HasPrefix(value, wrapperOpen) && strings.HasSuffix(value, wrapperClose)
}

func decodeHeaderValue(name, value string) (string, bool) {
	// MCP wraps only names and arguments, so nothing that routes by the other headers decodes them.
	if !isWrapped(value) || name == "mcp-method" || name == "mcp-protocol-version" {
		return value, true
	}
	text, err := base64.StdEncoding.DecodeString(value[len(wrapperOpen) : len(value)-len(wrapperClose)])
	return string(text), err == nil
}

// IsStateless reports whether a revision is 2026-07-28 or later. Those have no
// sessions, and mirror parts of the body in headers.
func IsStateless(revision string) bool {
	return len(revision) == len("2026-07-28") && revision >= "2026-07-28" && revision < "3"
}

// Revision returns the protocol revision that a request declares, if any.
func (m *Message) Revision(hs header.List) string {
	if inBody := m.Params.Get("_meta").Get(VersionKey).Text(); inBody != "" {
		return inBody
	}
	return hs.Get("mcp-protocol-version")
}

// CheckHeaders compares the headers that mirror a message with the message.
// Whatever routes or logs by them then sees what toolpin checked.
func (m *Message) CheckHeaders(hs header.List) *decision.Denial {
	if m.Method == "" {
		return nil
	}
	required := m.IsRequest() && IsStateless(m.Revision(hs))
	if version := m.Params.Get("_meta").Get(VersionKey); version.IsSet() {
		if d := CheckMirror(hs, "mcp-protocol-version", version, required); d != nil {
			return d
		}
	}
	if d := CheckMirror(hs, "mcp-method", m.Value.Get("method"), required); d != nil {
		return d
	}
	if key := m.subjectKey(); key != "" {
		return CheckMirror(hs, "mcp-name", m.Params.Get(key), required && (m.Method == ToolsCall || m.Method == PromptsGet || m.Method == ResourcesRead))
	}
	return nil
}

// CheckMirror compares one header with the value in the body that it mirrors.
func CheckMirror(hs header.List, name string, body strictjson.Value, required bool) *decision.Denial {
	value, count := hs.Lookup(name)
	text, decoded := decodeHeaderValue(name, value)
	switch {
	case count == 0 && required && body.IsSet():
		return mismatch(name, "is missing")
	case count == 0:
		return nil
	case count > 1:
		return mismatch(name, "is repeated")
	case !decoded:
		return mismatch(name, "is not valid Base64")
	case !mirrors(text, body):
		return mismatch(name, "does not match the body")
	default:
		return nil
	}
}

func mirrors(text string, body strictjson.Value) bool {
	switch body.Kind() {
	case strictjson.String:
		return text == body.Text()
	case strictjson.Bool:
		return text == body.Raw()
	case strictjson.Number:
		number, err := strictjson.ParseString(text, strictjson.Ceiling)
		return err == nil && number.Kind() == strictjson.Number && strictjson.ParseDecimal(number.Raw()) == strictjson.ParseDecimal(body.Raw())
	default:
		return false
	}
}

func mismatch(name, fault string) *decision.Denial {
	cause := fmt.Sprintf("the %s header %s", http.CanonicalHeaderKey(name), fault)
	return decision.Deny(decision.HeaderMismatch, "Header mismatch: %s. List the tools again and retry.", cause).Because("%s", cause)
}
