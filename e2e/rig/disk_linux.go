package rig

import (
	"os"
	"syscall"
	"testing"
)

// MountSmallDisk makes a folder that is a file system of 16 MiB, or skips the test.
func MountSmallDisk(t testing.TB, dir string) {
	Must(t, os.Mkdir(dir, 0o700))
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=16m,mode=700"); err != nil {
		t.Skipf("cannot mount a small file system: %v", err)
	}
	t.Cleanup(func() { Must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
}
