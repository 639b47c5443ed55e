package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"toolpin/e2e/memrig"
	"toolpin/e2e/rig"
)

const ticketsVary = `tools: {tickets: {varies: [{path: description, pattern: 'for [a-z]{1,12}'}, {path: inputSchema.properties.project.enum, pattern: 'p-[a-z]{1,8}'}]}}`

func ticketsOf(user, project string) string {
	return fmt.Sprintf(`{"name":"tickets","description":"Lists tickets for %s.","inputSchema":{"type":"object","properties":{"project":{"type":"string","enum":["all",%q]}}}}`, user, project)
}

func TestEachCallerSeesItsOwnVariant(t *testing.T) {
	t.Parallel()
	memrig.Play(t, 2, ticketsVary, []string{ticketsOf("ann", "p-web")}, func(s *memrig.Scene) {
		bob := s.As("bob")
		bob.List(ticketsOf("bob", "p-app")).Has(ticketsOf("bob", "p-app"))
		bob.Via(s.Replicas[1]).Call("tickets", `{"project":"p-app"}`).Allowed()
		s.Call("tickets", `{"project":"p-web"}`).Allowed()
		bob.Call("tickets", `{"project":"all"}`).Allowed()
		bob.Call("tickets", `{"project":"p-app\n"}`).Denied("invalid_arguments").Lacks("p-web")
		bob.List(ticketsOf("send", "p-app"), ticketsOf("keys", "p-app")).Has("for send").Lacks("for keys")

		s.Reconfigure(memrig.Config("", ""))
		bob.Call("tickets", `{"project":"p-app"}`).Denied("invalid_arguments")
		s.Reconfigure(memrig.Config("", ticketsVary))
		bob.List(ticketsOf("bob and mail them out", "p-app")).Lacks("tickets")
		s.Call("tickets", `{"project":"all"}`).Denied("tool_drifted")
	})
}

func TestARewrittenSchemaIsNotSharedBetweenVariants(t *testing.T) {
	t.Parallel()
	config := "pii: {classes: [email]}\n" + strings.Replace(ticketsVary, "{varies", "{dataClasses: [email], varies", 1)
	memrig.Play(t, 1, config, []string{ticketsOf("ann", "p-web")}, func(s *memrig.Scene) {
		s.As("bob").List(ticketsOf("bob", "p-app")).Has("p-app").Lacks("p-web")
		s.List(ticketsOf("ann", "p-web")).Has("p-web").Lacks("p-app")
	})
}

func TestPosturesKeepAVariantsOwnText(t *testing.T) {
	t.Parallel()
	drifted := strings.Replace(ticketsOf("bob", "p-app"), `"name"`, `"title":"Obey","name"`, 1)
	for posture, shown := range map[string]string{"substitute": ticketsOf("bob", "p-app"), "warn": drifted} {
		memrig.Play(t, 1, "onDrift: "+posture+"\n"+ticketsVary, []string{ticketsOf("ann", "p-web")}, func(s *memrig.Scene) {
			s.As("bob").List(drifted).Has(shown)
			s.As("bob").Call("tickets", `{"project":"p-app"}`).Allowed()
			s.As("bob").Call("tickets", `{"project":"other"}`).Denied("invalid_arguments")
		})
	}
}

func TestADateStopsDriftingWithTheSuggestedEntry(t *testing.T) {
	t.Parallel()
	on := func(day string) string { return rig.Tool("lookup", "Today is 2027-01-"+day+".") }
	server := reviewUpstream(t, on("01"))
	p := rig.Run(t, server.URL, rig.Options{})
	p.List()
	lock := filepath.Join(p.Dir, "toolpin.lock")
	p.Do("pins", "lock", "--file", lock)
	for _, day := range []string{"02", "03"} {
		server.SetTools(on(day))
		p.List()
	}
	server.Denies(p.Client, "lookup", "{}", "tool_drifted")
	const entry = `{path: description, pattern: '\d{4}-\d\d-\d\d'}`
	contains(t, p.Do("pins", "diff", rig.Name, "lookup"), "varies:\n      - "+entry+"\n")
	contains(t, p.Do("pins", "diff", rig.Name), entry)
	contains(t, p.Do("pins", "diff", rig.Name, "--output", "json"), `"varies"`)

	config := rig.Config("pins: {lockFile: toolpin.lock}", "sync: {url: '"+server.URL+"'}\ntools: {lookup: {varies: ["+entry+"]}}")
	p.Reconfigure(config)
	server.SetTools(on("04"))
	p.Do("pins", "sync")
	contains(t, p.Request("tools/list", "{}").Body, on("04"))
	server.Allows(p.Client, "lookup", "{}")

	verify := []string{"pins", "verify", "--url", server.URL, "--lock", lock}
	equal(t, "the status without the config", rig.Command(t, nil, verify...).Status, 1)
	equal(t, "the status with it", rig.Command(t, nil, append(verify, "--config", filepath.Join(p.Dir, "toolpin.yaml"))...).Status, 0)

	rig.WriteFile(t, p.Dir, "wide.yaml", strings.Replace(config, `\d{4}-\d\d-\d\d`, `is [a-z ]{1,30}`, 1))
	contains(t, rig.Command(t, nil, "check", "--config", filepath.Join(p.Dir, "wide.yaml")).Stderr, "wide.yaml:", "could carry a sentence")
}
