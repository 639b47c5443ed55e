//go:build full

package page_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/e2e/valkeytest"
	"toolpin/internal/admin"
)

func TestLinkWorksOnceAndLeavesNoTrace(t *testing.T) {
	p, _ := changed(t, "", tools("Old.", "lookup"), tools("New.", "lookup"))
	b, link := newTab(t), p.Do("ui")
	b.open(p.Admin)
	b.shows("main", "toolpin ui prints a link")
	// A link pasted into the open tab changes only the fragment.
	b.eval(fmt.Sprintf("location.assign(%q)", link))
	b.shows("h1", "lookup")
	b.is(`location.href.includes("tpl_") + " " + document.cookie + sessionStorage.length`, "false 0")
	_, code, _ := strings.Cut(link, "=")
	session := b.eval(`localStorage.getItem("toolpin-session")`)
	if traces := p.Traces(); strings.Contains(traces, code) || strings.Contains(traces, session) {
		t.Error("a token is in toolpin's logs or files")
	}

	second := newTab(t)
	second.open(link)
	second.shows("main", "link is used")

	b.click("#sign-out")
	b.until(`document.querySelector("main")?.textContent.includes("Sign in")`)
	if r := p.TryAs(session, "pins", "diff", rig.Name, "lookup"); !strings.Contains(r.Stderr, "session has ended") {
		t.Errorf("after signing out, the session got %+v", r)
	}
}

func TestRolesApplyAndRemovalEndsTheSession(t *testing.T) {
	p, server := changed(t, "", tools("Old.", "lookup"), tools("New.", "lookup"))
	b := newTab(t).signIn(linkFor(p, "audrey", "auditor"))
	b.shows(".decide", "needs the role reviewer")
	b.is(api("pins/approve", fmt.Sprintf(`{server: "crm", kind: "tool", name: "lookup", digest: %q}`, p.Pin("lookup").Observed))+".catch(e => e.status)", "403")
	server.Denies(p.Client, "lookup", "{}", "tool_drifted")

	p.Do("operators", "remove", "audrey")
	b.shows("main", "session has ended")
	b.is(`document.querySelector("main").textContent.includes("lookup")`, "false")
}

func TestAnotherServiceOnLocalhostGetsNothing(t *testing.T) {
	p, server := changed(t, "", tools("Old.", "lookup"), tools("New.", "lookup"))
	b, neighbour := signedIn(t, p), rig.NewServer(t)
	session := b.eval(`localStorage.getItem("toolpin-session")`)
	neighbour.Handle("GET", func(w http.ResponseWriter, _ *rig.Seen) {
		fmt.Fprint(w, "<!doctype html><title>neighbour</title><body>")
	})
	b.eval(fmt.Sprintf("location.assign(%q)", neighbour.URL))
	b.until(`document.title === "neighbour" && document.body`)
	if h := neighbour.Seen()[0].HTTP.Header; h.Get("Cookie")+h.Get("Referer")+h.Get("Authorization") != "" {
		t.Errorf("the neighbour got %v", h)
	}
	b.is("localStorage.length + sessionStorage.length", "0")

	post := fmt.Sprintf(`fetch("%s/v1/pins/approve", {method: "POST", body: '{"server":"crm","kind":"tool","name":"lookup","digest":%q}', `, p.Admin, p.Pin("lookup").Observed)
	b.eval(post + `mode: "no-cors", credentials: "include"}).catch(() => {})`)
	b.is(post+`headers: {Authorization: "Bearer `+session+`"}}).then(() => "sent", () => "blocked")`, "blocked")
	b.eval(fmt.Sprintf(`document.body.append(Object.assign(document.createElement("iframe"), {src: %q}))`, p.Admin))
	rig.Eventually(t, "the frame is refused", func() bool { return strings.Contains(b.console.String(), "frame-ancestors") })
	server.Denies(p.Client, "lookup", "{}", "tool_drifted")

	// A second toolpin in the same tab leaves the first one's session alone.
	other, _ := changed(t, "", tools("", "ping"), tools("", "ping"))
	b.signIn(other.Do("ui")).shows(".pane", "Nothing awaits review")
	b.signIn(p.Admin).shows("h1", "lookup")
}

func TestLinkWorksOnAnyReplicaUnlessItIsTheLocalOperators(t *testing.T) {
	options := rig.Options{
		Config: rig.Config("store: {url: '"+valkeytest.Start(t).URL()+"'}\nkeyring: {file: keyring}", ""),
		Files:  map[string]string{"keyring": rig.Command(t, nil, "keyring", "generate").Stdout},
	}
	one := rig.Prepare(t, options, "serve", "--grpc", "127.0.0.1:0")
	if r := rig.Command(t, nil, "store", "init", "--config", one.Dir+"/toolpin.yaml"); r.Status != 0 {
		t.Fatal(r)
	}
	one.Start()
	two, b := rig.Serve(t, options), newTab(t)
	onTwo := strings.NewReplacer(one.Admin, two.Admin).Replace

	local := one.Do("ui")
	b.open(onTwo(local))
	b.shows("main", "for another toolpin")
	session := b.signIn(local).eval(`localStorage.getItem("toolpin-session")`)
	if r := two.TryAs(session, "pins", "diff", rig.Name); !strings.Contains(r.Stderr, "session has ended") {
		t.Errorf("the local operator's session on another replica got %+v", r)
	}

	token := rig.JSON[admin.NewOperator](one, "operators", "add", "rex", "--roles", "reviewer").Token
	rig.Eventually(t, "the other replica knows rex", func() bool { return two.TryAs(token, "pins", "list").Status == 0 })
	link := one.TryAs(token, "ui").Stdout
	session = b.signIn(onTwo(link)).eval(`localStorage.getItem("toolpin-session")`)
	b.shows("#operator", "rex")
	if r := one.TryAs(session, "pins", "diff", rig.Name); r.Status != 0 {
		t.Errorf("rex's session on the first replica got %+v", r)
	}
	b.open(link)
	b.shows("#toast", "still signed in", "link is used")
}
