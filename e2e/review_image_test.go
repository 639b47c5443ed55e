package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/internal/audit"
)

// printedApproval returns a function that runs, in a shell, the command that `pins diff` prints now.
func printedApproval(t *testing.T, p *rig.Toolpin, name string) func() (string, error) {
	t.Helper()
	diff := rig.Command(t, nil, "pins", "diff", "--state", p.State, "--", rig.Name, name)
	_, command, found := strings.Cut(diff.Stdout, "To approve it: ")
	if !found {
		t.Fatalf("pins diff prints no command: %+v", diff)
	}
	return func() (string, error) {
		shell := exec.Command("sh", "-c", command)
		shell.Env = append(os.Environ(), "PATH="+filepath.Dir(rig.Binary))
		out, err := shell.CombinedOutput()
		return string(out), err
	}
}

func TestNewImageIsApprovedOnlyByName(t *testing.T) {
	t.Parallel()
	config := func(digit string) string {
		return rig.Config("", "image: registry.example/crm@sha256:"+strings.Repeat(digit, 64))
	}
	p, server := guarded(t, config("a"), rig.Tool("lookup", "Finds."))
	p.Reconfigure(config("b"))
	approveB := printedApproval(t, p, "lookup")
	p.Reconfigure(config("c"))
	if out, err := approveB(); err == nil || !strings.Contains(out, "review it again") {
		t.Errorf("an approval of the last image gives %q, %v", out, err)
	}
	plain := p.Try("pins", "approve", rig.Name, "lookup", "--digest", string(p.Pin("lookup").Observed))
	equal(t, "the status without --image", plain.Status, 1)
	contains(t, plain.Stderr, "--image")
	server.Denies(p.Client, "lookup", "{}", "tool_drifted")

	_, err := printedApproval(t, p, "lookup")()
	rig.Must(t, err)
	server.Allows(p.Client, "lookup", "{}")
	lacks(t, p.Do("pins", "diff", rig.Name, "lookup"), "To approve")

	for _, digit := range []string{"c", "d"} {
		p.Reconfigure(config(digit) + "# A release\n")
		server.SetTools(rig.Tool("lookup", "Finds "+digit))
		p.List()
		unnamed := p.Try("pins", "approve", rig.Name, "lookup", "--digest", string(p.Pin("lookup").Observed))
		equal(t, "the status for a changed definition without --image", unnamed.Status, 1)
		contains(t, unnamed.Stderr, "--image")
		contains(t, p.Do("pins", "diff", rig.Name), "An approval is for the image registry.example/crm@sha256:"+strings.Repeat(digit, 64))
		server.Denies(p.Client, "lookup", "{}", "tool_drifted")
		_, err := printedApproval(t, p, "lookup")()
		rig.Must(t, err)
		server.Allows(p.Client, "lookup", "{}")
	}
}

func TestPrintedApprovalKeepsAToolsNameOneWord(t *testing.T) {
	t.Parallel()
	p, server := guarded(t, "", rig.Tool("lookup", ""))
	for _, name := range []string{"plain", `it's \'; echo $(echo x) *`, "--all"} {
		server.SetTools(rig.Tool(name, ""))
		p.List()
		out, err := printedApproval(t, p, name)()
		if err != nil || out != "tool "+name+" on crm is approved\n" {
			t.Errorf("approving %q gives %q, %v", name, out, err)
		}
		server.Allows(p.Client, name, "{}")
	}
}

func TestRejectingANewImageSparesItsDefinitions(t *testing.T) {
	t.Parallel()
	image := func(digit string) string { return "registry.example/tools/crm@sha256:" + strings.Repeat(digit, 64) }
	good := []string{rig.Tool("lookup", "Finds."), rig.Tool("send", "Sends.")}
	p, server := guarded(t, rig.Config("", "image: "+image("a")), good...)
	rejectAll := func() rig.Result {
		_, command, _ := strings.Cut(p.Do("pins", "diff", rig.Name), "toolpin pins approve")
		return rig.Command(t, nil, append([]string{"pins", "reject"}, strings.Fields(strings.TrimPrefix(command, "|reject"))...)...)
	}
	p.Reconfigure(rig.Config("", "image: "+image("b")))
	contains(t, p.Do("pins", "diff", rig.Name, "lookup"), "- "+image("a")+"\n", "+ "+image("b")+"\n")
	digest := string(p.Pin("lookup").Observed)
	contains(t, p.Try("pins", "approve", rig.Name, "lookup", "--digest", digest, "--image", "crm:2").Stderr, "has no digest")
	for _, refused := range []rig.Result{p.Try("pins", "reject", rig.Name, "lookup", "--digest", digest), rejectAll()} {
		equal(t, "the status", refused.Status, 1)
		contains(t, refused.Stderr, "only the server's image is new")
	}

	server.SetTools(good[0], rig.Tool("send", "Sends a copy."))
	p.List()
	rejected := rejectAll().Stdout
	contains(t, rejected, "rejected tool send", "lookup on crm still awaits review")
	lacks(t, rejected, "rejected tool lookup")
	server.Denies(p.Client, "lookup", "{}", "tool_drifted")
	server.Denies(p.Client, "send", "{}", "tool_rejected")

	p.Reconfigure(rig.Config("", "image: "+image("a")))
	server.SetTools(good...)
	p.List()
	server.Allows(p.Client, "lookup", "{}")
	server.Allows(p.Client, "send", "{}")
	contains(t, p.Do("pins", "history", rig.Name, "send"), "sha256:aaaaaaaaaaaa", "sha256:bbbbbbbbbbbb")
}

func TestNewImageIsAnnouncedOnce(t *testing.T) {
	t.Parallel()
	var hooks rig.Output
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&hooks, r.Body) }))
	defer receiver.Close()
	config := func(digit string) string {
		return rig.Config("webhooks: [{url: '"+receiver.URL+"', secretEnv: HOOK}]", "image: crm@sha256:"+strings.Repeat(digit, 64))
	}
	server := rig.NewServer(t, rig.Tools("lookup", "send")...)
	p := rig.Run(t, server.URL, rig.Options{Config: config("a"), Env: []string{"HOOK=whsec_" + strings.Repeat("A", 44)}})
	p.List()
	p.Reconfigure(config("b"))
	contains(t, server.Denies(p.Client, "send", "{}", "tool_drifted").Text(), "image changed")
	p.Reconfigure(config("b") + "# The same image\n")
	p.Reconfigure(config("a"))
	record := p.Audited("the image", func(r *audit.Record) bool { return r.Action == "image" })
	contains(t, record.Image+" "+record.Detail, "sha256:bbb", "await review: 2")
	p.Stop()
	contains(t, hooks.String(), `"type":"drift"`, "sha256:bbb")
	equal(t, "the events", strings.Count(hooks.String(), `"kind":"image"`), 1)

	rig.WriteFile(t, p.Dir, "toolpin.yaml", config("c"))
	p.Start()
	p.Stop()
	contains(t, hooks.String(), "sha256:ccc")
}
