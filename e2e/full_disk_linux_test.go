package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"toolpin/e2e/rig"
	"toolpin/internal/audit"
	"toolpin/internal/keyring"
)

// onSmallDisk starts a toolpin whose state folder is a file system of its own.
func onSmallDisk(t *testing.T, server *rig.Server, config string) *rig.Toolpin {
	p := rig.Prepare(t, rig.Options{Config: config}, "run", "--upstream", server.URL, "--listen", "127.0.0.1:0", "--server", rig.Name)
	rig.MountSmallDisk(t, p.State)
	p.Start()
	return p
}

// fillDisk takes every free block, and returns the file that holds them.
func fillDisk(p *rig.Toolpin) string {
	file, err := os.CreateTemp(p.State, "filler")
	rig.Must(p.T, err)
	defer file.Close()
	if _, err := file.Write(make([]byte, 16<<20)); !errors.Is(err, syscall.ENOSPC) {
		p.T.Fatalf("filling the disk gave %v", err)
	}
	return file.Name()
}

func TestDriftOnAFullDiskOutlastsARestart(t *testing.T) {
	t.Parallel()
	// With long names, the larger number does not fit the room that is kept for drift.
	for _, count := range []int{10, 300} {
		t.Run(fmt.Sprint(count, " tools"), func(t *testing.T) {
			t.Parallel()
			var names, approved, changed []string
			for i := range count {
				name := fmt.Sprint(strings.Repeat("n", 900), i)
				names, approved, changed = append(names, name), append(approved, rig.Tool(name, "Old.")), append(changed, rig.Tool(name, "New."))
			}
			server := rig.NewServer(t, approved...)
			p := onSmallDisk(t, server, "")
			equal(t, "the number of tools", len(p.List()), count)
			filler := fillDisk(p)
			server.SetTools(changed...)
			equal(t, "the number of tools after the drift", len(p.List()), 0)
			p.Kill()

			rig.Must(t, os.Remove(filler))
			for range 2 {
				p.Start()
				server.Denies(p.Client, names[0], "{}", "tool_drifted")
				server.Denies(p.Client, names[count-1], "{}", "tool_drifted")
				p.Stop()
			}
			p.Start()
			p.List()
			p.Approve(names[0])
			server.Allows(p.Client, names[0], "{}")
		})
	}
}

func TestLowerRetentionFreesADiskWithNoFreeBlock(t *testing.T) {
	t.Parallel()
	server := rig.NewServer(t, rig.Tools("read")...)
	p := onSmallDisk(t, server, rig.Config("audit: {retention: 1000000h}", ""))
	p.List()
	p.Stop()
	dir := filepath.Join(p.State, "audit")
	rig.Must(t, os.RemoveAll(dir))
	keys, err := keyring.Load(filepath.Join(p.State, "keyring"))
	rig.Must(t, err)
	// The bubble's clock dates these records to the year 2000.
	synctest.Test(t, func(t *testing.T) {
		log, err := audit.Open(dir, audit.Options{Keyring: keys})
		rig.Must(t, err)
		for range 100 {
			rig.Must(t, log.Commit(audit.Record{Event: audit.Reload, Detail: strings.Repeat("x", 4000)}))
		}
		rig.Must(t, log.Close())
	})
	p.Start()
	fillDisk(p)
	rig.Eventually(t, "calls are denied", func() bool { return p.Call("read", "{}").Reason() == "store_unavailable" })
	p.Kill()
	fillDisk(p)

	r := p.Try("serve", "--config", filepath.Join(p.Dir, "toolpin.yaml"), "--grpc", "127.0.0.1:0", "--admin", "127.0.0.1:0")
	contains(t, r.Stderr, "the disk is full", "lower audit.retention")
	contains(t, p.Do("store", "export"), `"pin/crm/`)
	rig.WriteFile(t, p.Dir, "toolpin.yaml", rig.Config("audit: {retention: 24h}", ""))
	p.Start()
	server.Allows(p.Client, "read", "{}")
	p.Stop()
	contains(t, p.Do("audit", "verify"), "intact")
}
