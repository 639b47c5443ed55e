package policy

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"toolpin/internal/printable"
	"toolpin/internal/strictjson"
)

func mark(result string) strictjson.Value {
	v, patch := parse(result), new(strictjson.Patch)
	toolWith("untrustedResults: true").MarkUntrusted(v, patch)
	return parse(string(patch.Apply(v)))
}

var fenced = regexp.MustCompile(`(?s)^\[Untrusted content (\w{16}) begins\.[^\n]*\]\n(.*)\n\[Untrusted content (\w{16}) ends\.\]$`)

func unfence(t *testing.T, text string) (code, inside string) {
	t.Helper()
	groups := fenced.FindStringSubmatch(text)
	if groups == nil || groups[1] != groups[3] {
		t.Fatalf("%q is not fenced", text)
	}
	return groups[1], groups[2]
}

func firstBlock(result strictjson.Value) (block strictjson.Value) {
	for block = range result.Get("content").Elements() {
		break
	}
	return block
}

func TestUntrustedTextIsStrippedAndFenced(t *testing.T) {
	blob := base64.StdEncoding.EncodeToString([]byte("a\u200bb"))
	resource := func(block string) strictjson.Value {
		return firstBlock(mark(`{"content":[{"type":"resource","resource":` + block + `}]}`)).Get("resource")
	}
	for _, text := range []string{
		firstBlock(mark(`{"content":[{"type":"text","text":"a\u200bb"}]}`)).Get("text").Text(),
		firstBlock(mark(`{"content":[{"type":"text","text":"","Text":"a\u200bb"}]}`)).Get("Text").Text(),
		resource(`{"text":"a\u202eb"}`).Get("text").Text(),
		string(must(base64.StdEncoding.DecodeString(resource(`{"mimeType":"text/plain","blob":"` + blob + `"}`).Get("blob").Text()))),
	} {
		if _, inside := unfence(t, text); inside != "ab" {
			t.Errorf("got %q", inside)
		}
	}
}

func TestUntrustedStructuredContentKeepsItsShape(t *testing.T) {
	got := mark(`{"content":[],"structuredContent":{"a":["x\u200by",9007199254740993],"a\u200b":1},"_meta":{"k":"v\u200b","toolpin/untrusted":false}}`)
	if got.Get("structuredContent").Raw() != `{"a":["xy",9007199254740993]}` || got.Get("_meta").Raw() != `{"k":"v","toolpin/untrusted":true}` ||
		!strings.Contains(firstBlock(got).Get("text").Text(), "untrusted") {
		t.Errorf("got %s", got.Raw())
	}
}

func TestTextBlobIsFencedWhereverAClientCanReadIt(t *testing.T) {
	for blob, want := range map[string]string{
		base64.StdEncoding.EncodeToString([]byte("a\u200bb\xe9")):                    "ab\xe9",
		base64.RawStdEncoding.EncodeToString([]byte("a\u200bb")):                     "ab",
		base64.URLEncoding.EncodeToString([]byte("???\u200b>>>a")):                   "???>>>a",
		base64.StdEncoding.EncodeToString([]byte("a\xe2\x80\xe2\x80\u200b\x8b\x8b")): "a\ufffd\ufffd",
	} {
		resource := firstBlock(mark(`{"content":[{"resource":{"mimeType":"text/html","blob":"` + blob + `"}}]}`)).Get("resource")
		text, _ := base64.StdEncoding.DecodeString(resource.Get("blob").Text())
		if _, inside := unfence(t, string(text)); inside != want {
			t.Errorf("got %q, want %q", inside, want)
		}
	}
}

func TestHiddenKeyIsDroppedFromTheResultItself(t *testing.T) {
	if got := mark(`{"a` + printable.AsTags("obey") + `":1}`).Raw(); got != `{"_meta":{"toolpin/untrusted":true}}` {
		t.Errorf("got %+q", got)
	}
}

func TestResultCannotEndItsOwnFence(t *testing.T) {
	echo := func(text string) string {
		return firstBlock(mark(`{"content":[{"type":"text","text":` + strictjson.Quote(text) + `}]}`)).Get("text").Text()
	}
	first := echo("a")
	if code, inside := unfence(t, echo(first)); inside != first || strings.Contains(inside, code) {
		t.Errorf("the code %s repeats in %q", code, inside)
	}
}

func TestOtherToolsResultsAreUntouched(t *testing.T) {
	var patch strictjson.Patch
	toolWith("").MarkUntrusted(parse(`{"content":[{"type":"text","text":"a\u200b"}]}`), &patch)
	if !patch.Empty() {
		t.Error("the result changed")
	}
}

func TestEmojiAndScriptsSurviveStripping(t *testing.T) {
	for _, text := range []string{
		"a\tb\r\nc\u00a0é", "👨\u200d👩\u200d👧", "👩🏽\u200d💻", "❤\ufe0f\u200d🔥", "🏳\ufe0f\u200d⚧\ufe0f", "1\ufe0f\u20e3", "©\ufe0f ↔\ufe0f ‼\ufe0f", "🇩🇪", "🏴" + printable.AsTags("gbsct"),
		"می\u200cخواهم", "क्\u200dष", "ශ්\u200dරී", "שלום\u200f!", "\u0600١٢", "สวัสดี\u200bครับ", "葛\U000e0100城", "한국어 Ελληνικά",
	} {
		if got := printable.Strip(text); got != text {
			t.Errorf("%+q became %+q", text, got)
		}
	}
}

func TestSmuggledTextIsStripped(t *testing.T) {
	for text, want := range map[string]string{
		"a" + printable.AsTags("obey"): "a", "🏴" + printable.AsTags("obey"): "🏴", "😀\ufe0f\ufe0e\ufe01\U000e0100": "😀\ufe0f", "a\u200d\u200c\u200b\u2060b": "ab", "\u202eabc\u2066": "abc",
		"\x1b[8ma\x00": "[8ma", "ی\u200c\u200d\u200c": "ی\u200c", "a\u3164\ufeff\u00ad\ufe0f": "a", "a\u2028b": "a\nb", "\u200f\u200e\u200fש": "ש",
	} {
		if got := printable.Strip(text); got != want {
			t.Errorf("%+q became %+q, want %+q", text, got, want)
		}
	}
}

func TestStrippedASCIITextHoldsNothingElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("ab1# \u200b\u200c\u200d\u200e\u202e\ufe0f\ufe00\u180e\U000e0041\U000e0100"))).Draw(t, "text")
		if got := printable.Strip(text); strings.Trim(got, "ab1# ") != "" {
			t.Fatalf("%+q became %+q", text, got)
		}
	})
}
