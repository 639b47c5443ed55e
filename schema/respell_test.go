package schema

import (
	"testing"

	"toolpin/internal/strictjson"
)

func TestPatternKeepsItsMeaningBesideWhatTheUFlagForbids(t *testing.T) {
	for _, c := range []struct{ pattern, good, bad string }{
		{`^[\p{L}\'\ ]+$`, "José O'Neil", "p{L}"},
		{`^(?!b)\p{Script=Latin}\_?$`, "é_", "b"},
		{`\A\d+\-\d+\z`, "1-2", "A1-2z"},
		{`\A\w+\@\w+\Z`, "a@b", "a@b!"},
		{`^\pL[\w-.]+$`, "é-a.b", "é/"},
		{`^[\p{L}\d-_]+$`, "é-1_", "{}"},
		{`^[\p{L}-_]+$`, "é-_", "{}"},
		{`^[[:blank:]-_]$`, "-", "A"},
		{`^\pL[a-c\w+--]$`, "é,", "é."},
	} {
		s := mustCompile(t, `{"pattern":`+strictjson.Quote(c.pattern)+`}`, Options{})
		if good, bad := verdict(t, s, `"`+c.good+`"`), verdict(t, s, `"`+c.bad+`"`); good != "" || bad == "" {
			t.Errorf("%s: the good text gets %q, and the bad one %q", c.pattern, good, bad)
		}
	}
}
