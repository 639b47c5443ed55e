package e2e

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolpin/e2e/rig"
)

// storeFaults each spoil a store's file, and return nil to delete it.
var storeFaults = map[string]func(file []byte) []byte{
	"deleted": func([]byte) []byte { return nil },
	"emptied": func(file []byte) []byte { return file[:0] },
	"cut":     func(file []byte) []byte { return file[:3*metaDistance(file)] },
	"zeroed":  func(file []byte) []byte { return make([]byte, len(file)) },
	"zeroed past its meta pages": func(file []byte) []byte {
		clear(file[2*metaDistance(file):])
		return file
	},
	"rolled back by a byte": func(file []byte) []byte {
		newest, other := file, file[metaDistance(file):]
		if binary.NativeEndian.Uint64(other[64:]) > binary.NativeEndian.Uint64(newest[64:]) {
			newest = other
		}
		newest[72] ^= 1
		return file
	},
}

// metaDistance reads the page size from bbolt's first meta page.
func metaDistance(file []byte) int { return int(binary.NativeEndian.Uint32(file[24:])) }

func (r *release) spoil(fault func([]byte) []byte) {
	file := fault(r.read("state/toolpin.db"))
	rig.Must(r.T, os.Remove(r.path("state/toolpin.db")))
	if file != nil {
		rig.WriteFile(r.T, r.State, "toolpin.db", string(file))
	}
}

func (r *release) withConfig(args ...string) []string {
	return append(args, "--config", r.path("toolpin.yaml"))
}

// tryServing is for a start that must fail. One that gets past the store fails on its address.
func tryServing(p *rig.Toolpin) rig.Result {
	return p.Try("serve", "--config", filepath.Join(p.Dir, "toolpin.yaml"), "--grpc", "unix:"+filepath.Join(p.Dir, "no/such/folder"))
}

func refusedInOneLine(t *testing.T, r rig.Result, parts ...string) {
	t.Helper()
	contains(t, r.Stderr, parts...)
	if r.Status != 1 || strings.Count(r.Stderr, "\n") != 1 {
		t.Errorf("want a refusal in one line, got %+v", r)
	}
}

func TestSpoiledStoreIsRefusedAndEachWayOutWorks(t *testing.T) {
	t.Parallel()
	ways := map[string]func(*release){
		"import":  func(r *release) { r.Do(r.withConfig("store", "import", "--replace", r.path("backup"))...) },
		"recover": func(r *release) { r.Do(r.withConfig("store", "recover")...) },
	}
	for name, fault := range storeFaults {
		for way, takeWay := range ways {
			t.Run(name+"/"+way, func(t *testing.T) {
				t.Parallel()
				r := unpackRelease(t)
				// One way starts from the first release's folder, and the other from one that has a witness.
				if way == "recover" {
					r.Start()
					r.Do("block", rig.Name, "counted")
					r.Kill()
				}
				sound := r.read("state/toolpin.db")
				r.spoil(fault)
				for range 2 {
					refusedInOneLine(t, tryServing(r.Toolpin), "newest files back", "store import --replace", "store recover")
				}
				refusedInOneLine(t, r.Try(r.withConfig("store", "export")...), "store recover")
				r.spoil(func([]byte) []byte { return sound })
				contains(t, tryServing(r.Toolpin).Stderr, "listen for Envoy")
				if way == "import" {
					r = unpackRelease(t)
				}

				r.spoil(fault)
				takeWay(r)
				r.Start()
				r.server.Denies(r.Client, "read", "{}", "store_unavailable")
				r.Do("store", "confirm")
				if way == "import" {
					r.isWhole(t)
					return
				}
				r.server.SetTools(rig.Tool("send", "Sends a copy elsewhere."))
				equal(t, "the number of tools adopted", len(r.List()), 0)
				r.server.Denies(r.Client, "counted", "{}", "blocked")
				r.server.Denies(r.With("x-toolpin-key", r.RevokedKey), "read", "{}", "unauthenticated")
			})
		}
	}
}

func TestStoreInitDoesNotHideALoss(t *testing.T) {
	t.Parallel()
	r := unpackRelease(t)
	r.Start()
	r.Kill()
	r.spoil(storeFaults["deleted"])
	r.Do(r.withConfig("store", "init")...)
	refusedInOneLine(t, tryServing(r.Toolpin), "not the one that this folder was used with")
}

func TestOlderCopyRevivesNoGrantOrWrite(t *testing.T) {
	t.Parallel()
	for _, witnessed := range []bool{true, false} {
		r := unpackRelease(t)
		old := r.read("state/toolpin.db")
		r.Start()
		r.server.Allows(r.With("x-user", "ann"), "pay", `{"n":2}`)
		r.tighten()
		r.Stop()
		r.spoil(func([]byte) []byte { return old })
		refusedInOneLine(t, tryServing(r.Toolpin), "went back in time")
		if witnessed {
			r.Do(r.withConfig("store", "recover")...)
		} else {
			rig.Must(t, os.Remove(r.path("state/witness")))
		}
		r.Start()
		r.Do("store", "confirm")
		r.staysTight(t)
		r.server.Denies(r.With("x-user", "ann"), "pay", `{"n":2}`, "approval_required")
	}
}
