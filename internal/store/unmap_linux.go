package store

import (
	"syscall"

	"go.etcd.io/bbolt"
)

// unmapPages takes the file's pages out of the process's resident memory. Whoever
// reads them all keeps a copy. They stay in the kernel's cache, for the next read to map again.
func unmapPages(tx *bbolt.Tx) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED) //nolint:gosec // A size is positive.
}
