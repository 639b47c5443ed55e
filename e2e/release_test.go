package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"toolpin/e2e/rig"
)

// A release is a toolpin, not yet started, on the files that the binary of commit 7d07f75 wrote:
// a config, a state folder and a backup of its store. Never change testdata/release1.zip.
// All in it lasts for a century, except the quota's count, which is moved to the present month.
type release struct {
	*rig.Toolpin
	server                                     *rig.Server
	Key, RevokedKey, Operator, RemovedOperator string
}

func unpackRelease(t *testing.T) *release {
	archive, err := zip.OpenReader("testdata/release1.zip")
	rig.Must(t, err)
	defer archive.Close()
	// The server lists the approved definition of send again, which ends no drift.
	r := &release{server: rig.NewServer(t, rig.Tools("read", "send", "old", "gone", "pay", "write", "slow", "counted")...)}
	r.Toolpin = rig.Prepare(t, rig.Options{}, "run", "--upstream", r.server.URL, "--listen", "127.0.0.1:0", "--server", rig.Name)
	rig.Must(t, os.Remove(r.path("toolpin.yaml")))
	rig.Must(t, os.CopyFS(r.Dir, archive))
	rig.Must(t, json.Unmarshal(r.read("secrets.json"), r))
	r.renewQuota()
	return r
}

func (r *release) path(name string) string { return filepath.Join(r.Dir, name) }

func (r *release) read(name string) []byte {
	text, err := os.ReadFile(r.path(name))
	rig.Must(r.T, err)
	return text
}

// renewQuota rewrites the one counter, whose key ends in its month's end as six digits of base 36.
func (r *release) renewQuota() {
	if left := time.Until(monthEnd()); left < time.Minute {
		time.Sleep(left + time.Second)
	}
	month := strconv.FormatInt(monthEnd().Unix(), 36)
	file, err := bbolt.Open(r.path("state/toolpin.db"), 0o600, nil)
	rig.Must(r.T, err)
	rig.Must(r.T, file.Update(func(tx *bbolt.Tx) error {
		counters := tx.Bucket([]byte("counters"))
		key, value := counters.Cursor().First()
		key, value = bytes.Clone(key), bytes.Clone(value)
		rig.Must(r.T, counters.Delete(key))
		binary.BigEndian.PutUint64(value[8:], 0)
		return counters.Put(append(key[:len(key)-6], month...), value)
	}))
	rig.Must(r.T, file.Close())

	lines, _, _ := bytes.Cut(r.read("backup"), []byte("sha256 "))
	lines = regexp.MustCompile(`(?m)^counter \d+ (.*)\w{6}"$`).ReplaceAll(lines, []byte("counter 0 ${1}"+month+`"`))
	rig.WriteFile(r.T, r.Dir, "backup", fmt.Sprintf("%ssha256 %x\n", lines, sha256.Sum256(lines)))
}

func monthEnd() time.Time {
	year, month, _ := time.Now().UTC().Date()
	return time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
}

// isWhole checks all that the store held but its grants, which an import voids.
func (r *release) isWhole(t *testing.T) {
	ann := r.With("x-user", "ann")
	r.server.Allows(r.With("x-toolpin-key", r.Key), "read", "{}")
	r.server.Denies(r.With("x-toolpin-key", r.RevokedKey), "read", "{}", "unauthenticated")
	r.server.Denies(ann, "send", "{}", "tool_drifted")
	contains(t, r.Do("pins", "diff", rig.Name, "send"), "elsewhere")
	r.server.Denies(ann, "gone", "{}", "tool_rejected")
	r.server.Denies(ann, "old", "{}", "blocked")
	equal(t, "the status of an operator's command", r.TryAs(r.Operator, "pins", "list").Status, 0)
	equal(t, "the status of a removed operator's command", r.TryAs(r.RemovedOperator, "pins", "list").Status, 1)

	ran := len(r.server.Calls())
	equal(t, "the stored result", ann.With("Idempotency-Key", "k").Call("write", "{}").Text(), "draft 17")
	equal(t, "the number of calls after a repeat", len(r.server.Calls()), ran)
	r.server.Denies(ann.With("Idempotency-Key", "u"), "slow", "{}", "outcome_unknown")
	contains(t, r.Do("calls", "list"), "slow", "unknown")
	r.server.Allows(ann, "counted", "{}")
	r.server.Denies(ann, "counted", "{}", "quota_exceeded")
	r.server.Denies(ann, "pay", `{"n":1}`, "approval_required")
}

func TestReleasedStateFolderOpensWhole(t *testing.T) {
	t.Parallel()
	r := unpackRelease(t)
	r.Start()
	r.isWhole(t)
	r.server.Allows(r.With("x-user", "ann"), "pay", `{"n":2}`)
	contains(t, r.Do("audit", "tail", "--event", "operator", "--limit", "0"), "incident", "revoke_key")
	r.Stop()
	contains(t, r.Do("audit", "verify"), "intact")
}

func TestReleasedBackupImportsWhole(t *testing.T) {
	t.Parallel()
	r := unpackRelease(t)
	rig.Must(t, os.Remove(r.path("state/toolpin.db")))
	rig.Must(t, os.RemoveAll(r.path("state/audit")))
	r.Do("store", "import", "--confirm", "--config", r.path("toolpin.yaml"), r.path("backup"))
	r.Start()
	r.isWhole(t)
	r.server.Denies(r.With("x-user", "ann"), "pay", `{"n":2}`, "approval_required")
}
