//go:build full

package servers_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/e2e/rig/drive"
)

const booking = `{"guest":"a.b+c@example.com","id":"550e8400-e29b-41d4-a716-446655440000","from":"2028-02-29T12:00:00Z",
		"mood":"👍🏽","nights":2,"price":19.99,"where":[52.5,13.4],"extras":{"cot":true},"note":null}`

var (
	nullNote = drive.Call("annotate", `{"note":null}`).Holds(`"structuredContent":{"note":null}`)
	cutEmoji = drive.Call("excerpt", `{"length":4}`)
)

func TestZod(t *testing.T) {
	t.Parallel()
	book := func(old, changed string) drive.Step {
		return drive.Call("book", strings.Replace(booking, old, changed, 1))
	}
	withCallID := drive.Call("move", `{"from":{"city":"Köln"},"to":{"city":"Bonn"},"toolCallId":"c1"}`)

	p := onDefaults(t, openPort(t).serve(t, rig.Node(t, zodServer)))
	p.eachClient(t, script(
		list.Holds(`"nullable":true`),
		drive.Call("book", booking).Holds(`"price":19.99`),
		drive.Call("move", `{"from":{"city":"Köln"},"to":{"city":"Bonn"},"email":"a@example.com"}`).Holds("Bonn"),
		drive.Call("excerpt", `{"length":5}`).Holds("ok 😀"),
	), []string{lastWithSessions}, func(t *testing.T, client drive.Client) {
		refuses(book(`"a.b`, `".a.b`), book("2028", "2027"), book("👍🏽", "ok"), withCallID)(t, client)
		// A lone surrogate is not compared, since each client has its own way with one.
		if got := client.Must(t, cutEmoji).Read().Text(); got != "ok \uFFFD" {
			t.Errorf("text that is cut inside an emoji arrives as %q", got)
		}
	})

	// Of the clients that check results, only TypeScript's know `nullable`.
	client := drive.TypeScript1(t)
	client.Compare(t, p.direct, p.URL, script(list.Holds("annotate"), nullNote, cutEmoji.Holds("ok \uFFFD")))

	p.set(t, "validation: {arguments: repair}")
	client.Compare(t, p.direct, p.URL, script(withCallID.Holds("Bonn")))

	checkPersonalData(t, p, client)
	checkUpgrade(t, p, client)
}

// checkPersonalData relies on the client to compile each relaxed outputSchema, and to check results against it.
func checkPersonalData(t *testing.T, p pair, client drive.Client) {
	p.set(t, "pii: {classes: [card, phone, email], context: strip}\ntools: {charge: {dataClasses: [card]}}")
	client.Play(t, p.URL, script(list.Holds("enc_"), nullNote, drive.Call("book", booking).Holds(`"guest":"enc_`)))
	if listed := client.Must(t, list).String(); strings.Contains(listed, "_ctx_hash_") {
		t.Errorf("siblings are listed: %s", listed)
	}
	sealed := client.Must(t, drive.Call("card", `{}`)).Read().Text()
	tokens := regexp.MustCompile(`^card (enc_\w+), phone enc_\w+$`).FindStringSubmatch(sealed)
	if tokens == nil {
		t.Fatalf("the values are not sealed whole: %s", sealed)
	}
	client.Play(t, p.URL, script(drive.Call("charge", fmt.Sprintf(`{"card":%q}`, tokens[1])).Holds("16 digits")))
}

// checkUpgrade has the server rename an argument, and add a tool with an unusable schema and one with broken text.
func checkUpgrade(t *testing.T, p pair, client drive.Client) {
	p.set(t, "onDrift: warn")
	client.Must(t, drive.Call("upgrade", `{}`))
	client.Play(t, p.URL, script(list.Holds(`"required":["query"]`), drive.Call("find", `{"query":"a"}`).Holds(`"structuredContent":{"query":"a"}`)))
	p.Approve("clipped")
	p.Approve("miscast")
	client.Play(t, p.URL, script(list.Holds("Cut \uFFFD"), drive.Call("clipped", `{}`).Holds("ran")))
	if listed := client.Must(t, list).String(); strings.Contains(listed, "miscast") || len(p.Pin("miscast").Flags) == 0 {
		t.Errorf("a tool that cannot be called is listed, or has no flag: %+v", p.Pin("miscast"))
	}
}
