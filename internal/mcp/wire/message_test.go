package wire

import (
	"strings"
	"testing"

	"toolpin/internal/strictjson"
)

func parsed(t *testing.T, text string) strictjson.Value {
	t.Helper()
	v, err := strictjson.ParseString(text, strictjson.Ceiling)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

func envelope(members string) string { return `{"jsonrpc":"2.0",` + members + "}" }

func TestReadFromClient(t *testing.T) {
	const call = `"id":1,"method":"tools/call","params":`
	withID := func(id string) string { return envelope(`"method":"ping","id":` + id) }
	for text, want := range map[string]string{
		envelope(call + `{"name":"a","arguments":{"Name":1}}`): "",
		envelope(`"method":"notifications/initialized"`):       "",
		envelope(`"id":"a","method":"acme/own","params":null`): "",
		envelope(`"id":1,"result":{},"error":null`):            "",
		envelope(`"id":null,"error":{"code":1}`):               "",
		withID(`9007199254740993`):                             "",
		withID(`"` + strings.Repeat("a", 1022) + `"`):          "",
		withID(`"` + strings.Repeat("a", 1023) + `"`):          "1024 bytes at most",
		withID(`1.5`):              "a string or an integer",
		withID(`null`):             "a string or an integer",
		`[]`:                       "must be an object",
		`{"id":1,"method":"ping"}`: `"jsonrpc" must be "2.0"`,
		envelope(`"id":1`):         "no method, result or error",
		envelope(`"id":1,"method":"ping","result":{}`):          "both a request and a reply",
		envelope(`"id":1,"result":{},"error":{}`):               "both a result and an error",
		envelope(`"id":1,"method":"Tools/Call"`):                "the specification's case",
		envelope(`"id":1,"method":"tools/call "`):               "printable ASCII",
		envelope(`"id":1,"method":"tools/call\u0000"`):          "printable ASCII",
		envelope(`"id":1,"method":["tools/call"]`):              "printable ASCII",
		envelope(`"method":"tools/call","params":{"name":"a"}`): "tools/call needs an id",
		envelope(call + `["a"]`):                                "params must be an object",
		envelope(call + `{"name":1}`):                           "needs the string params.name",
		envelope(`"id":1,"method":"resources/read"`):            "needs the string params.uri",
		envelope(call + `{"name":"read","Name":"delete"}`):      `the key "Name" differs from "name" only by case`,
		envelope(call + `{"name":"a"},"paramſ":{}`):             `the key "param\u017f" differs from "params"`,
		envelope(`"id":1,"result":{"Tools":[]}`):                `differs from "tools"`,

		envelope(call + `{"name":"a","_meta":{"` + strings.ToLower(VersionKey) + `":"x"}}`):   "only by case",
		envelope(`"id":1,"method":"completion/complete","params":{"ref":{"URI":"file:///"}}`): `differs from "uri"`,
	} {
		if _, cause := ReadFromClient(parsed(t, text)); !strings.Contains(cause, want) || want == "" && cause != "" {
			t.Errorf("%.120s: got %q, want %q", text, cause, want)
		}
	}
}

func TestOnlyTheRevisionWithoutSubscribeNeedsNoURI(t *testing.T) {
	const stateless = `"_meta":{"` + VersionKey + `":"2026-07-28"}`
	for params, passes := range map[string]bool{stateless: true, stateless + `,"uri":["a"]`: false, stateless + `,"URI":"a"`: false, ``: false} {
		if _, cause := ReadFromClient(parsed(t, envelope(`"id":1,"method":"resources/subscribe","params":{`+params+`}`))); (cause == "") != passes {
			t.Errorf("%s: got %q", params, cause)
		}
	}
}

func TestRequestWithANullResultIsNoReply(t *testing.T) {
	m, cause := Read(parsed(t, envelope(`"id":1,"result":null,"method":"tools\/call","params":{"n\u0061me":"a"}`)))
	if cause != "" || m.IsReply() || !m.IsRequest() || m.Method != ToolsCall || m.Subject() != "a" {
		t.Errorf("cause %q, reply %v, method %q, subject %q", cause, m.IsReply(), m.Method, m.Subject())
	}
}

func TestIDKeyIsSharedOnlyByEqualIDs(t *testing.T) {
	for pair, same := range map[[2]string]bool{
		{`10`, `1.0e1`}: true, {`"a"`, `"\u0061"`}: true, {`2`, `"2"`}: false, {`9007199254740993`, `9007199254740992`}: false,
	} {
		if got := IDKey(parsed(t, pair[0])) == IDKey(parsed(t, pair[1])); got != same {
			t.Errorf("%v share a key: %v", pair, got)
		}
	}
}
