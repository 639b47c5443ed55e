//go:build full

package records_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/e2e/valkeytest"
)

const (
	trustedHeaders = "identity: {headers: {user: x-user}}"
	drafts         = "tools: {pay: {permissionClass: draft}}"
	evidenced      = "tools: {pay: {permissionClass: draft, evidence: [result]}}"
)

// neighboursOnSmallDisk moves the state folder to a file system of its own.
func neighboursOnSmallDisk(t *testing.T, noisy string) rig.Neighbours {
	n := rig.NewNeighbours(t, trustedHeaders, noisy, drafts)
	n.Stop()
	state := os.DirFS(n.State + ".first")
	rig.Must(t, os.Rename(n.State, n.State+".first"))
	rig.MountSmallDisk(t, n.State)
	rig.Must(t, os.CopyFS(n.State, state))
	rig.Must(t, os.Chmod(filepath.Join(n.State, "keyring"), 0o600))
	n.Restart()
	rig.Eventually(t, "calls flow again", func() bool { return n.Quiet.Call("read", "{}").Text() == "ok" })
	return n
}

func neighboursOnSmallValkey(t *testing.T, noisy string) rig.Neighbours {
	server, dir := valkeytest.Start(t), t.TempDir()
	server.Do("CONFIG", "SET", "maxmemory", "16mb")
	keys := filepath.Join(dir, "keyring")
	top := fmt.Sprintf("%s\nstore: {url: %q, timeout: 10s}\nkeyring: {file: %q}", trustedHeaders, server.URL(), keys)
	equal(t, "keyring generate", rig.Command(t, nil, "keyring", "generate", "--file", keys).Status, 0)
	equal(t, "store init", rig.Command(t, nil, "store", "init", "--config", rig.WriteFile(t, dir, "toolpin.yaml", rig.Config(top, ""))).Status, 0)
	return rig.NewNeighbours(t, top, noisy, drafts)
}

// floodUntilRefused requires that a flood is refused by name, and that the quiet server's reads and writes work throughout.
// The bystander keeps step with the flood, since one that calls without pause is a flood too on so small a disk.
func floodUntilRefused(t *testing.T, n rig.Neighbours, cause string, send func(i int) string) {
	t.Helper()
	for i, refusals := 0, 0; refusals < 20; i++ {
		if said := send(i); strings.Contains(said, cause) {
			refusals++
		} else if strings.Contains(said, "store_unavailable") && !strings.Contains(said, "short of space") || i == 3000 {
			t.Fatalf("request %d got %.400s", i, said)
		}
		equal(t, "a bystander's read", n.Quiet.Call("read", "{}").Text(), "ok")
	}
	equal(t, "a bystander's write", n.Quiet.With("Idempotency-Key", "k").Call("pay", "{}").Text(), "ok")
}

func TestFloodOfAllowedRequestsLeavesRoomForOthers(t *testing.T) {
	t.Parallel()
	n := neighboursOnSmallDisk(t, "owner: ops")
	n.Upstream.Handle(http.MethodPost, func(w http.ResponseWriter, r *rig.Seen) {
		if r.Method == "tools/call" {
			rig.WriteJSON(w, r.Result(rig.TextResult("ok")))
		} else {
			w.WriteHeader(http.StatusAccepted)
		}
	})
	hog := n.Noisy.With("x-user", strings.Repeat("h", 200))
	floodUntilRefused(t, n, "this caller has used its share", func(i int) string {
		var reads []string
		for j := range 100 {
			reads = append(reads, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"resources/read","params":{"uri":"file:///%d/%0100[1]d"}}`, j, i))
		}
		return hog.Post("[" + strings.Join(reads, ",") + "]").Body
	})
	var disk syscall.Statfs_t
	rig.Must(t, syscall.Statfs(n.State, &disk))
	if free := float64(disk.Bavail) / float64(disk.Blocks); free < 0.03 || free > 0.15 {
		t.Errorf("the flood was stopped with %.2f of the disk free", free)
	}
	n.Denies(hog, "pay", "{}", "store_unavailable")
	n.Allows(n.Noisy.With("x-user", "ann"), "pay", "{}")
	n.Do("audit", "verify")

	rig.Must(t, syscall.Mount("tmpfs", n.State, "tmpfs", syscall.MS_REMOUNT, "size=32m"))
	rig.Eventually(t, "more space ends the denials", func() bool { return hog.Call("pay", "{}").Text() == "ok" })
}

func TestFloodOfTheStoreLeavesRoomForOthers(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, string) rig.Neighbours{"disk": neighboursOnSmallDisk, "Valkey": neighboursOnSmallValkey} {
		for what, contract := range map[string]string{"results": drafts, "evidence": evidenced} {
			t.Run(name+"/"+what+" of many users", func(t *testing.T) {
				t.Parallel()
				n := start(t, contract)
				n.Upstream.Handle("pay", func(w http.ResponseWriter, r *rig.Seen) {
					// bbolt rewrites a value's neighbours too, so results must be small beside the last tenth of so small a disk.
					size := map[string]int{"/noisy": 20_000, "/quiet": 1}[r.HTTP.URL.Path]
					rig.WriteJSON(w, r.Result(rig.TextResult(strings.Repeat("ok", size))))
				})
				floodUntilRefused(t, n, "this server's callers have used their share", func(i int) string {
					return n.Noisy.With("x-user", fmt.Sprint(i), "Idempotency-Key", "k").Call("pay", "{}").Body
				})
			})
		}
		t.Run(name+"/definitions", func(t *testing.T) {
			t.Parallel()
			n := start(t, "owner: ops")
			floodUntilRefused(t, n, "short of space", func(i int) string {
				last := fmt.Sprint("new", i)
				n.Upstream.SetTools(rig.Tool("also"+last, strings.Repeat("x", 200_000)), rig.Tool(last, strings.Repeat("x", 200_000)))
				n.Noisy.List()
				if i < 15 {
					return ""
				}
				return n.Try("pins", "diff", "noisy", last).Stderr
			})
			n.Upstream.SetTools(rig.Tool("pay", strings.Repeat("x", 200_000)))
			n.Noisy.List()
			n.Denies(n.Noisy, "pay", "{}", "tool_drifted")
			n.Do("pins", "reject", "noisy", "--all", "--digest", regexp.MustCompile(`tps1:\w+`).FindString(n.Do("pins", "diff", "noisy")))
			equal(t, "a bystander's write", n.Quiet.With("Idempotency-Key", "later").Call("pay", "{}").Text(), "ok")
			n.Denies(n.Noisy, "new0", "{}", "tool_rejected")
		})
	}
}
