package policy

import (
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"toolpin/internal/decision"
	"toolpin/internal/strictjson"
)

const domains = `domains: [OK.example., "*.cdn.example", bücher.example, strasse.example, 192.0.2.1, "2001:db8::1"]`

func checkTexts(t *testing.T, tool *Tool, key string, want decision.Reason, texts ...string) {
	t.Helper()
	for _, text := range texts {
		d := denial(tool.CheckEgress(parse(`{"` + key + `":` + strictjson.Quote(text) + `}`)))
		expect(t, d, want, text)
		if d != nil && strings.Contains(d.Text+d.Detail, "evil") {
			t.Errorf("the denial quotes the argument: %+v", d)
		}
	}
}

func TestEgressParsesURLs(t *testing.T) {
	tool := toolWith("egress: {" + domains + ", urls: [u]}")
	checkTexts(t, tool, "u", pass,
		"https://ok.example", "HTTPS://Ok.Example.:8443/a@evil.test?b=https://c#d", "wss://a.b.cdn.example/", "https://BÜCHER.example/", "https://xn--bcher-kva.example",
		"http://192.0.2.1/", "http://[2001:DB8:0::1]:80/", "http://[::ffff:192.0.2.1]/", "ok.example", "", "mailto:a@ok.example?subject=Hi", "https://r3---a_b.cdn.example")
	checkTexts(t, tool, "u", decision.EgressDenied,
		"https://evil.test", "https://ok.example.evil.test", "https://evilok.example", "https://a.ok.example", "https://cdn.example", "https://.cdn.example",
		"https://ok.example@evil.test", "https://evil.test@ok.example", "https://ok.example:1@evil.test", `https://evil.test\@ok.example`, `https://ok.example\.evil.test`,
		"https://evil.test#@ok.example", "https://evil.test?.cdn.example", "https://evil.test%2f.cdn.example", "https://evil.test／.cdn.example", "https://evil.test℀.cdn.example",
		"https://ok.example..", "https://оk.example", "https://straße.example", "https://ok.exa\nmple", " https://ok.example", "https://ok.\u00adexample",
		"https:evil.test", "https:///evil.test", "//evil.test", "/etc/passwd", "evil.test", "ok.example/../../etc", "file://ok.example/etc/passwd", "javascript:alert(1)//ok.example",
		"http://3221225985", "http://0xc0.0.2.1", "http://0300.0.2.1", "http://192.0.513", "http://192.0.2.2", "http://[2001:db8::1%25eth0]", "http://[ok.example]", "http://[192.0.2.1]",
		"https://ok.example https://evil.test", "https://ok.example/,https://evil.test", "https://ok.example:x",
		"mailto:a@evil.test", "mailto:a@ok.example?cc=b@evil.test", "mailto:a@ok.example%2Cb@evil.test", "mailto:a@ok.example?subject=%0Abcc:b@evil.test")
}

func TestEgressParsesRecipients(t *testing.T) {
	tool := toolWith("egress: {" + domains + ", emails: [e]}")
	checkTexts(t, tool, "e", pass, "a@ok.example", "A+b@OK.EXAMPLE", `"Doe, Jo" <a@ok.example>, b@x.cdn.example; c@bücher.example`, "Zoë <o'neil@ok.example>")
	checkTexts(t, tool, "e", decision.EgressDenied,
		"a@evil.test", "a@evil.test, b@ok.example", "a@ok.example;b@evil.test", "a@evil.test b@ok.example", "a@ok.example <b@evil.test>", `"a@evil.test" <b@ok.example>`,
		`"a@evil.test"@ok.example`, "a@evil.test@ok.example", "a%evil.test@ok.example", "evil.test!a@ok.example", "a@ok.example (b@evil.test)", "a@ok.example\r\nBcc: b@evil.test",
		"=?utf-8?q?a=40evil.test=3e?=@ok.example", "a＠evil.test@ok.example", "<@evil.test:a@ok.example>", "all: a@evil.test;", "root", "a@[192.0.2.9]", ",")
}

func TestEgressFollowsPathsThroughArraysAndCase(t *testing.T) {
	tool := toolWith("egress: {" + domains + ", urls: [links], emails: [message.to]}")
	for args, want := range map[string]decision.Reason{
		`{"message":{"to":["a@ok.example"],"body":"https://evil.test"},"links":null}`: pass,
		`{"messages":{"to":"a@evil.test"}}`:                                           pass,
		`{"message":[{"to":"a@ok.example"},{"to":["a@evil.test"]}]}`:                  decision.EgressDenied,
		`{"message":{"to":"a@ok.example","TO":"a@evil.test"}}`:                        decision.EgressDenied,
		`{"message.to":"a@evil.test"}`:                                                decision.EgressDenied,
		`{"message":"{\"to\":\"a@evil.test\"}"}`:                                      decision.EgressDenied,
		`{"linKſ":["https://ok.example",["https://evil.test"]]}`:                      decision.EgressDenied,
		`{"links":{"https://evil.test":null}}`:                                        decision.EgressDenied,
		`{"links":3221225985}`:                                                        decision.EgressDenied,
	} {
		expect(t, denial(tool.CheckEgress(parse(args))), want, args)
	}
}

func TestEgressSearchesAllArgumentsIfNoneIsNamed(t *testing.T) {
	tool := toolWith("egress: {" + domains + "}")
	checkTexts(t, tool, "text", pass,
		"Note: meet @ann at 10:30 @ the office.", "See (https://ok.example/a), or write to a@ok.example.", "report.pdf", "3.14", "2030-01-02T09:00:00Z", "ok.example", "std::vector",
		"https://ok.example/a has the details.", "// a comment", "Data: none")
	checkTexts(t, tool, "text", decision.EgressDenied,
		"https://evil.test", "See ![x](https://evil.test/a).", "[https://ok.example/](https://evil.test)", "Write to a@evil.test.", "evil.com/a", "evil.com:80", "ht\ntps://evil.test",
		"//evil.test", `\\evil.test\a`, "http:evil.test", "file:/etc/passwd", "gopher://ok.example", "192.0.2.9/a", "0300.0.2.9", "localhost:80", "[::1]:80", "db.internal", "evil。com",
		"https://ok.example/a https://evil.test", "https://ok.example @evil.test", "https://ok.example\n.evil.test", "https://ok.example\t@evil")
	checkTexts(t, tool, "callbackUrl", decision.EgressDenied, "intranet/a")
	checkTexts(t, tool, "BCC", decision.EgressDenied, "root")
	for _, args := range []string{`{"a":[{"b":"https://evil.test"}]}`, `{"https://evil.test":1}`, `{"host":3221225985}`} {
		expect(t, denial(tool.CheckEgress(parse(args))), decision.EgressDenied, args)
	}
}

func TestAcceptedURLHasTheSameHostForNetURL(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"ok.example", "ok.example", "evil.test", "@", ":", "/", `\`, "#", "?", ".", "80", "[", "]", ";", "\t"}), 1, 5)
	tool := toolWith("egress: {domains: [ok.example], urls: [u]}")
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			text := "https://" + strings.Join(pieces.Draw(t, "pieces"), "")
			if denial(tool.CheckEgress(parse(`{"u":`+strictjson.Quote(text)+`}`))) != nil {
				continue
			}
			if u, err := url.Parse(text); err != nil || strings.TrimSuffix(u.Hostname(), ".") != "ok.example" {
				t.Fatalf("%q passes, but reads as %v, %v", text, u, err)
			}
		}
	})
}
