package wire

import (
	"net/http"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"toolpin/internal/decision"
	"toolpin/internal/header"
	"toolpin/internal/strictjson"
)

func headersOf(lines string) (hs header.List) {
	for line := range strings.SplitSeq(lines, "; ") {
		name, value, _ := strings.Cut(line, ": ")
		hs = append(hs, header.Field{Name: name, Value: value})
	}
	return hs
}

func TestCheckHeaders(t *testing.T) {
	const (
		legacy  = `"id":1,"method":"tools/call","params":{"name":"a"}`
		modern  = `"id":1,"method":"tools/call","params":{"name":"a","_meta":{"` + VersionKey + `":"2026-07-28"}}`
		version = "mcp-protocol-version: 2026-07-28; "
		routed  = version + "mcp-method: tools/call; "
	)
	for _, c := range []struct{ members, headers, want string }{
		{legacy, "mcp-protocol-version: 2025-11-25", ""},
		{legacy, "mcp-name: b", "Mcp-Name header does not match the body"},
		{legacy, version, "Mcp-Method header is missing"},
		{modern, routed + "mcp-name: a", ""},
		{modern, routed + "mcp-name: =?base64?YQ==?=", ""},
		{modern, routed, "Mcp-Name header is missing"},
		{modern, routed + "mcp-name: A", "Mcp-Name header does not match the body"},
		{modern, routed + "mcp-name: a; mcp-name: a", "Mcp-Name header is repeated"},
		{modern, routed + "mcp-name: =?base64?YQ?=", "Mcp-Name header is not valid Base64"},
		{modern, routed + "mcp-name: =?base64?=", "Mcp-Name header does not match the body"},
		{modern, "", "Mcp-Protocol-Version header is missing"},
		{modern, "mcp-protocol-version: 2025-11-25", "Mcp-Protocol-Version header does not match the body"},
		{modern, version + "mcp-method: ping; mcp-name: a", "Mcp-Method header does not match the body"},
		{modern, version + "mcp-method: =?base64?dG9vbHMvY2FsbA==?=; mcp-name: a", "Mcp-Method header does not match the body"},
		{`"method":"notifications/cancelled"`, version, ""},
		{`"id":1,"result":{}`, version, ""},
	} {
		m, _ := Read(parsed(t, envelope(c.members)))
		switch d := m.CheckHeaders(headersOf(c.headers)); {
		case d == nil && c.want == "":
		case d == nil || d.Detail != "the "+c.want || d.Reason != decision.HeaderMismatch || DenialOf(d).Code != CodeHeaderMismatch || DenialOf(d).Status != http.StatusBadRequest:
			t.Errorf("%s with %q: got %+v, want %q", c.members, c.headers, d, c.want)
		}
	}
}

func TestMirroredArgumentsCompareByValue(t *testing.T) {
	for pair, same := range map[[2]string]bool{
		{"42", `42.0`}: true, {"true", `true`}: true, {"42", `"42"`}: true,
		{"True", `true`}: false, {"9007199254740992", `9007199254740993`}: false, {`"42"`, `42`}: false, {"null", `null`}: false, {"[]", `[]`}: false,
	} {
		if d := CheckMirror(header.List{{Name: "mcp-param-x", Value: pair[0]}}, "mcp-param-x", parsed(t, pair[1]), true); (d == nil) != same {
			t.Errorf("%v: %+v", pair, d)
		}
	}
}

func TestEncodedValueIsSafeInAHeaderAndMirrorsItsText(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"=?base64?YQ==?=", " a", "a\r\nb: c"})).Draw(r, "text")
		value := EncodeHeaderValue(text)
		unsafe := strings.TrimSpace(value) != value || strings.ContainsFunc(value, func(c rune) bool { return c < ' ' || c > '~' })
		if d := CheckMirror(header.List{{Name: "mcp-name", Value: value}}, "mcp-name", parsed(t, strictjson.Quote(text)), true); d != nil || unsafe {
			r.Fatalf("%q as %q: %+v", text, value, d)
		}
	})
}

func TestLookupJoinsRepeats(t *testing.T) {
	if value, count := headersOf("a: 1; b: 2; a: 3").Lookup("a"); value != "1,3" || count != 2 {
		t.Errorf("%q, %d", value, count)
	}
}
