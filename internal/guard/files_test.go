package guard_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"toolpin/e2e/memrig"
	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
)

const (
	skillURI    = "skill://refunds/SKILL.md"
	notesURI    = "skill://refunds/docs/notes.md"
	skillText   = "---\nname: refunds\n---\nCheck the order. Write to kim@acme.example.\n"
	appURI      = "ui://orders/view.html"
	appCode     = `<html><script>fetch("https://api.example/orders");mail("kim@acme.example")</script></html>`
	appPolicy   = `{"ui":{"csp":{"connectDomains":["https://api.example"]}}}`
	widerPolicy = `{"ui":{"csp":{"connectDomains":["https://api.example","https://other.example"]},"permissions":{"camera":{}}}}`
)

var toolsWithApp = []string{rig.Tool("find", "Finds an order."), appTool("show", appURI)}

func appTool(name, uri string) string {
	return fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"},"_meta":{"ui":{"resourceUri":%q}}}`, name, uri)
}

// skillEntry returns an entry. files are pairs of a URI and a text, the skill's own first.
func skillEntry(files ...string) string {
	var listed []string
	for i := 0; i+1 < len(files); i += 2 {
		listed = append(listed, fmt.Sprintf(`{"uri":%q,"digest":"sha256:%x","size":%d}`, files[i], sha256.Sum256([]byte(files[i+1])), len(files[i+1])))
	}
	return fmt.Sprintf(`{"uri":%q,"frontmatter":{"name":"refunds","description":"Ask kim@acme.example"},"resources":[%s]}`, files[0], strings.Join(listed, ","))
}

func textItem(uri, text string) string {
	return `{"uri":` + strictjson.Quote(uri) + `,"text":` + strictjson.Quote(text) + `}`
}

func appItem(uri, text, meta string) string {
	return fmt.Sprintf(`{"uri":%q,"mimeType":"text/html;profile=mcp-app","text":%s,"_meta":%s}`, uri, strictjson.Quote(text), cmp.Or(meta, "null"))
}

func appEntry(uri, meta string) string {
	return fmt.Sprintf(`{"uri":%q,"name":"view","_meta":%s}`, uri, cmp.Or(meta, "null"))
}

func arrayUnder(key string, elements ...string) string {
	return `{"` + key + `":[` + strings.Join(elements, ",") + `]}`
}

type fileScene struct{ *memrig.Scene }

func playFiles(t *testing.T, replicas int, server string, test func(fileScene)) {
	t.Helper()
	memrig.Play(t, replicas, server, toolsWithApp, func(s *memrig.Scene) { test(fileScene{s}) })
}

func (s fileScene) ask(method, uri string) *memrig.Exchange {
	return s.Post(memrig.Request(1, method, `{"uri":`+strictjson.Quote(uri)+`}`))
}

func (s fileScene) read(uri string, items ...string) *memrig.Exchange {
	return s.ask("resources/read", uri).Returns(arrayUnder("contents", items...))
}

func (s fileScene) list(key string, entries ...string) *memrig.Exchange {
	return s.Post(memrig.Request(1, key+"/list", "{}")).Returns(arrayUnder(key, entries...))
}

// delivers requires that a read reaches the client byte for byte.
func (s fileScene) delivers(uri string, items ...string) {
	s.T.Helper()
	if got := s.read(uri, items...).Body; got != memrig.Result(1, arrayUnder("contents", items...)) {
		s.T.Errorf("the read of %s got %.600s", uri, got)
	}
}

func keyOfURI(uri string) pinning.Key {
	if strings.HasPrefix(uri, "ui:") {
		return pinning.Key{Server: rig.Name, Kind: pinning.App, Name: uri}
	}
	return pinning.Key{Server: rig.Name, Kind: pinning.Skill, Name: uri}
}

func (s fileScene) is(uri string, want pinning.State) {
	s.T.Helper()
	if got := s.Replica.Pins.Pin(keyOfURI(uri)).State(); got != want {
		s.T.Errorf("%s is %q, want %q", uri, got, want)
	}
}

func (s fileScene) review(uri string) admin.Review {
	s.T.Helper()
	return memrig.Do(s.Replicas[len(s.Replicas)-1], admin.DiffPin, admin.PinVersion{Key: keyOfURI(uri)})
}

func (s fileScene) decide(op admin.Op[admin.PinDecision, admin.Pin], uri string) {
	s.T.Helper()
	memrig.Do(s.Replica, op, admin.PinDecision{PinVersion: admin.PinVersion{Key: keyOfURI(uri), Digest: s.review(uri).To}})
}

// shows requires these parts in the changes of a pin's review, and returns their text.
func (s fileScene) shows(uri string, parts ...string) (text string) {
	s.T.Helper()
	for _, c := range s.review(uri).Changes {
		text += fmt.Sprintf("%s: %s\n- %s\n+ %s\n", c.Class, c.Sentence, c.Before, c.After)
	}
	hasParts(s.T, text, parts...)
	return text
}

func hasParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from\n%.4000s", part, text)
		}
	}
}
