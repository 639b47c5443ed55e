package envoy

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// lookalikes are strings that some YAML reader takes for another type, or for syntax.
var lookalikes = []string{
	"no", "on", "y", "N", "Off", "true", "null", "~", "123", "0123", "0189", "0x1F", "0o17", "0b11", "1_000", "1.0", "1e3", "1e999",
	"0x1p3", "inf", "nan", ".inf", "1:20", "2001-12-14", "~/*", "<<", "=", "*a", "- a", "a: b", "a #b", "{a}", `"`, `\N`, `\\N`,
	" a ", "a\nb", "a\tb\x1b", "é\u00a0\u0085\u2028😀", "\ufeff\u00a0",
}

func TestEnvoyReadsTextAsItWasGiven(t *testing.T) {
	var texts mapping
	for i, text := range lookalikes {
		texts = append(texts, field{fmt.Sprint("text", i), quoted(text)})
	}
	// Envoy keeps node metadata with the types that its reader gave it.
	bootstrap := append(must(Bootstrap(offline())), must(encode(mapping{{"node", mapping{{"metadata", texts}}}}))...)
	process := must(Start(t.Context(), binary(t), bootstrap, t.Output(), "--concurrency", "1"))
	defer process.Stop()
	read := must(parseTree(liveDump(t, process))).get("configs").list()[0].get("bootstrap.node.metadata")
	for i, text := range lookalikes {
		if got := read.key(fmt.Sprint("text", i)).value; got != text {
			t.Errorf("Envoy read %q as %#v", text, got)
		}
	}
}

// expectQuoted checks that text is in the documents, and that it is in quotes everywhere, since no reader converts those.
func expectQuoted(t *testing.T, documents []byte, text string) {
	t.Helper()
	var found bool
	var visit func(*yaml.Node)
	visit = func(n *yaml.Node) {
		if n.Kind == yaml.ScalarNode && n.Value == text && (n.Tag != "!!bool" || text != "true") {
			found = true
			if n.Style != yaml.DoubleQuotedStyle {
				t.Errorf("line %d: %q is not in quotes", n.Line, text)
			}
		}
		for _, child := range n.Content {
			visit(child)
		}
	}
	for document := range strings.SplitSeq(string(documents), "---\n") {
		var root yaml.Node
		must(0, yaml.Unmarshal([]byte(document), &root))
		visit(&root)
	}
	if !found {
		t.Errorf("%q is missing from\n%s", text, documents)
	}
}

func TestTextFromOutsideIsAlwaysQuoted(t *testing.T) {
	for _, text := range []string{"no", "on", "y", "true", "null", "0123", "1e3", "1e999", "0x1p3", "inf"} {
		p := offline()
		p.Server, p.AccessLog, p.Processor, p.ProcessorTLS = text, text, "unix:"+text, &ClientTLS{text, text, text, text}
		p.Upstream = must(url.Parse("http://" + text))
		expectQuoted(t, must(Bootstrap(p)), text)

		name := string(must(json.Marshal(text)))
		pods := fmt.Sprintf("namespace: %s, selector: {%[1]s: %[1]s}", name)
		edits := []string{
			"Old_Wiki", name, "namespace: preview, selector: {app: preview}", pods, "namespace: ingress, selector: {istio: gateway}", pods,
			"[billing,", "[" + name + ",", "{host: api.crm.example}", "{host: " + name + "}", "namespace: db, selector: {app: postgres}", pods,
		}
		expectQuoted(t, must(renderFixture(t, istio, "istio", edits...)), text)
		expectQuoted(t, must(renderFixture(t, egress(text+":"+text+"="+text), "istio", edits...)), text)
		expectQuoted(t, must(renderFixture(t, EnvoyGateway, "gateway", "tools/crm/", text+"/"+text+"/", "namespace: tools", "namespace: "+name,
			"httpRoute: crm", "httpRoute: "+name, "envoy-gateway-system", name)), text)
	}
	expectQuoted(t, must(renderFixture(t, istio, "istio", "[search]", `["1:20"]`)), "1:20")
	expectQuoted(t, must(renderFixture(t, egress(), "istio")), "~/*")
}

func TestTextThatIsNotUTF8IsRefused(t *testing.T) {
	p := offline()
	p.AccessLog = "caf\xe9.log"
	if _, err := Bootstrap(p); err == nil || !strings.Contains(err.Error(), "invalid UTF-8") {
		t.Errorf("got %v", err)
	}
}

func TestDocumentsKeepOrderAndNotes(t *testing.T) {
	got := must(encodeObjects([]mapping{
		noted("First.", mapping{{"z", "no"}, {"gone", when(false, 1)}, note("Why."), {"a", inline{{"b", list{1, false}}}}}),
		noted("Two", noted("lines.", mapping{{"items", list{nil, note("An item."), mapping{{"c", "1:20"}}}}})),
	}))
	const want = `---
# First.
z: "no"
# Why.
a: {b: [1, false]}
---
# Two
# lines.
items:
  # An item.
  - c: "1:20"
`
	if string(got) != want {
		t.Errorf("got\n%s", got)
	}
}
