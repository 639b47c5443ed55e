package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"toolpin/e2e/rig"
)

func TestRefusalsOutlastTheLossOfTheStore(t *testing.T) {
	t.Parallel()
	server := rig.NewServer(t, rig.Tools("kept", "revoked")...)
	p := rig.Run(t, server.URL, rig.Options{Config: rig.Config("", "")})
	p.List()
	server.SetTools(rig.Tools("kept", "revoked", "rejected", "unreviewed")...)
	p.List()
	p.Do("pins", "revoke", rig.Name, "revoked")
	p.Do("pins", "revoke", rig.Name, "unreviewed")
	p.Do("pins", "reject", rig.Name, "rejected", "--digest", string(p.Pin("rejected").Observed))
	p.Do("block", rig.Name, "other", "--reason", "the first reason")
	for range 2 {
		p.Stop()
		rig.Must(t, os.Remove(filepath.Join(p.State, "toolpin.db")))
		p.Do("store", "recover", "--config", filepath.Join(p.Dir, "toolpin.yaml"))
		p.Start()
		contains(t, p.Do("store", "confirm"), "the first reason")
		contains(t, p.Do("pins", "list"), "revoked", "rejected", "unreviewed")
		p.Do("bom")
		p.List()
		server.Denies(p.Client, "kept", "{}", "tool_pending")
		for _, name := range []string{"revoked", "rejected", "unreviewed"} {
			server.Denies(p.Client, name, "{}", "tool_rejected")
		}
	}
	p.Approve("unreviewed")
	server.Allows(p.Client, "unreviewed", "{}")
}

func TestDiffOfANamePastTheLimitNamesTheLimit(t *testing.T) {
	t.Parallel()
	p := rig.Run(t, rig.NewServer(t, rig.Tools("a", "b", "c")...).URL, rig.Options{Config: rig.Config("limits: {pinsPerServer: 2}", "")})
	equal(t, "the number of tools", len(p.List()), 2)
	contains(t, p.Try("pins", "diff", rig.Name, "c").Stderr, "limits.pinsPerServer")
}
