//go:build full

package servers_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolpin/e2e/rig"
	"toolpin/e2e/rig/drive"
	"toolpin/internal/audit"
)

var (
	fastMCPRevisions = []string{lastWithSessions, drive.Newest}

	directory = drive.Script{Revision: lastWithSessions, Instructed: true, Steps: []drive.Expected{
		list.Holds("Enrols a person."),
		drive.Call("enrol", `{"person":{"name":"müller","born":"1990-02-28","email":null,"reports":[{"name":"李"}]}}`).Holds(`"name":"müller"`),
		drive.Call("search", `{"limit":9007199254740992,"tags":["😀"]}`).Holds("limit=9007199254740992"),
		drive.Call("annotate", `{"note":null}`).Holds("note=None"),
		drive.Call("adopt", `{"pet":{"kind":"dog","tricks":["sit"]},"where":[1,2.5]}`).Holds("(1.0, 2.5)"),
		drive.Call("pay", `{"amount":"19.90","currency":"EUR","due":"2027-01-01 12:00"}`).Holds("19.90 EUR by 2027-01-01 12:00:00"),
		drive.Call("portrait", `{}`).Holds("image/png"),
		drive.Call("fail", `{}`).Holds("out of order"),
		drive.Step{Op: "prompts"}.Holds("greet"),
		drive.Step{Op: "prompt", Name: "greet"}.Holds("Say hello."),
		drive.Step{Op: "read", Name: "people://ann"}.Holds("ann’s page"),
	}}
	badName = drive.Call("enrol", `{"person":{"name":"two words"}}`)
)

func TestFastMCP(t *testing.T) {
	t.Parallel()
	p := onDefaults(t, openPort(t).serve(t, fastMCP(t, "plain")))
	stringly := drive.Call("search", `{"limit":"7","deep":"true"}`)
	p.eachClient(t, directory, fastMCPRevisions, refuses(badName, stringly))

	t.Run("behind a TLS proxy", func(t *testing.T) {
		for _, base := range []string{p.direct, p.URL} {
			session := rig.Client{T: t, URL: base + "/mcp"}.With("X-Forwarded-Proto", "https").Connect(nil)
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "scheme"})
			rig.Must(t, err)
			if got := result.Content[0].(*mcp.TextContent).Text; got != "https" {
				t.Errorf("at %s the server sees %s", base, got)
			}
		}
	})
	t.Run("under repair", func(t *testing.T) {
		p.set(t, "validation: {arguments: repair}")
		client := drive.Go(t)
		client.Compare(t, p.direct, p.URL, script(
			stringly.Holds("limit=7 deep=True"),
			drive.Call("search", `{"limit":"9007199254740993"}`).Holds("limit=9007199254740993"),
		))
		// Repair also serves calls that FastMCP would refuse.
		client.Play(t, p.URL, script(
			drive.Call("search", `{"tags":"[\"a\"]","limit":null,"toolCallId":"c1"}`).Holds("limit=10 deep=False tags=['a']"),
			drive.Call("enrol", `{"person":"{\"name\":\"müller\"}"}`).Holds(`"name":"müller"`),
		))
		refuses(badName, drive.Call("search", `{"limit":"seven"}`))(t, client)
	})
}

func TestFastMCPMountedInStarlette(t *testing.T) {
	t.Parallel()
	byName := strings.Replace(openPort(t).serve(t, fastMCP(t, "mounted")), "127.0.0.1", "localhost", 1)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, byName+"/mcp", nil)
	rig.Must(t, err)
	redirect, err := http.DefaultTransport.RoundTrip(request)
	rig.Must(t, err)
	defer redirect.Body.Close()
	if to := redirect.Header.Get("Location"); redirect.StatusCode != http.StatusTemporaryRedirect || to != byName+"/mcp/" {
		t.Fatalf("the server answers %d %s, and not with a redirect to its own name", redirect.StatusCode, to)
	}
	// A client that the redirect led around toolpin would meet no denial.
	onDefaults(t, byName).eachClient(t, directory, fastMCPRevisions, refuses(badName))
}

func TestFastMCPFromOpenAPI(t *testing.T) {
	t.Parallel()
	p := onDefaults(t, openPort(t).serve(t, fastMCP(t, "openapi")))
	p.eachClient(t, script(
		list.Holds(`"name":"place"`),
		drive.Call("order", `{"id":1}`).Holds(`"note":null`),
		drive.Call("order", `{"id":3}`).Holds("404"),
		drive.Call("place", `{"id":7,"note":null,"state":"open"}`).Holds(`"state":"open"`),
	), fastMCPRevisions, refuses(drive.Call("place", `{"id":0}`), drive.Call("place", `{"id":1,"state":"lost"}`)))

	t.Run("a result that the description forbids", func(t *testing.T) {
		// The other clients refuse such a result themselves.
		client, misdescribed := drive.Go(t), drive.Call("order", `{"id":2}`)
		client.Play(t, p.URL, script())
		meets(t, client, misdescribed, "invalid_result")
		p.set(t, "validation: {results: audit}")
		client.Compare(t, p.direct, p.URL, script(misdescribed.Holds(`"placed":"2027-01-01"`)))
		p.Audited("the result", func(r *audit.Record) bool { return r.Verdict == audit.WouldDeny && r.Reason == "invalid_result" })
	})
}
