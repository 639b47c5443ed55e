package strictjson

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMendedValuesReadAsInTheStandardLibrary(t *testing.T) {
	pieces := rapid.SampledFrom([]string{`\ud83d`, `\uDE00`, `\ud7ff`, `\\`, `\"`, `\n`, `ud83d`, "é", "\xffx", "\xc3 ", ":", " "})
	rapid.Check(t, func(t *rapid.T) {
		literal := `"` + strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "") + `"`
		src := []byte(`{"a\"" :[` + literal + `],"b":` + literal + `}`)
		var want string
		v, err := ParseMending(src, Ceiling)
		if json.Unmarshal([]byte(literal), &want) != nil || err != nil || v.Get("b").Text() != want {
			t.Fatalf("%q is read as %q, want %q: %v", src, v.Get("b").Text(), want, err)
		}
		if changed := v.Raw() != string(src); v.IsMended() != changed {
			t.Fatalf("%q became %q, and IsMended is %v", src, v.Raw(), v.IsMended())
		}
	})
}

func TestKeysAndSyntaxAreNotMended(t *testing.T) {
	for _, src := range []string{`{"\ud83d":1}`, "{\"\xff\"\n:1}", "[1,\xff]", `{"a":"\ud83d","a":1}`, `["\ud83d`, "[\"\\\xff\"]", "\"\xff\\"} {
		if v, err := ParseMending([]byte(src), Ceiling); err == nil {
			t.Errorf("%q is read as %s", src, v.Raw())
		}
	}
}
