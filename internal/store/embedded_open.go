package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
)

// ErrDamaged says that the embedded store's file cannot be read, or does not hold what was written.
var ErrDamaged = errors.New("is damaged")

// OpenEmbedded opens or creates the file, which only one process can hold. It reads all of
// it, and fails with [ErrDamaged] if any is amiss. A file that exists needs no room on the disk.
func OpenEmbedded(path string, maxCounters int) (*Embedded, error) {
	e := &Embedded{counters: newCounters(maxCounters), commits: make(chan *commit), closing: make(chan struct{})}
	if err := create(path); err != nil {
		return nil, fmt.Errorf("create %s: %w", path, err)
	}
	if err := e.open(path); err != nil {
		return nil, err
	}
	e.writer.Go(e.write)
	return e, nil
}

// create gives the file its name only once it is whole, so that a crash leaves none that looks damaged.
func create(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	blank, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(blank.Name())
	db, err := bbolt.Open(blank.Name(), 0o600, &bbolt.Options{OpenFile: func(string, int, os.FileMode) (*os.File, error) { return blank, nil }})
	if err != nil {
		return err
	}
	if err := errors.Join(db.Close(), os.Link(blank.Name(), path)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (e *Embedded) open(path string) error {
	damaged := func(cause error) error { return fmt.Errorf("%s %w: %w", path, ErrDamaged, cause) }
	locked, err := lock(path)
	if err != nil {
		return err
	}
	torn, err := checkPages(locked)
	if err != nil {
		return errors.Join(damaged(err), locked.Close())
	}
	e.torn.Store(torn)
	e.db, err = bbolt.Open(path, 0o600, &bbolt.Options{
		OpenFile: func(string, int, os.FileMode) (*os.File, error) { return locked, nil }, FreelistType: bbolt.FreelistMapType,
		// Each time its map is too small, bbolt copies all that a transaction has written so far. The map takes no memory until used.
		InitialMmapSize: 256 << 20,
	})
	if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	e.db.AllocSize = 1 << 20
	if err := e.prepare(); err != nil {
		return errors.Join(fmt.Errorf("open %s: %w", path, err), e.db.Close())
	}
	if err := e.db.View(e.verify); err != nil {
		return errors.Join(damaged(err), e.db.Close())
	}
	return nil
}

// lock waits a moment for a process that is on its way out.
func lock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return file, nil
		}
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("%s is in use by another toolpin; stop that one, or give each its own --state", path)
	}
	return nil, errors.Join(err, file.Close())
}

// prepare gives a new file its buckets, and refuses one of a later format.
func (e *Embedded) prepare() error {
	var isNew bool
	err := e.db.View(func(tx *bbolt.Tx) error {
		isNew = tx.ID() == firstCommit
		if meta := tx.Bucket(metaBucket); meta != nil && meta.Get(formatKey) != nil && string(meta.Get(formatKey)) != format {
			return newerFormat("it", string(meta.Get(formatKey)))
		}
		return nil
	})
	if err != nil || !isNew {
		// A killed process may have left its last commit in the kernel's cache, and a witness must not outlast that.
		return cmp.Or(err, e.db.Sync())
	}
	return e.db.Update(func(tx *bbolt.Tx) error {
		for _, name := range append([][]byte{metaBucket}, dataBuckets...) {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put(formatKey, []byte(format))
	})
}

// verify checks the tree's order, and the content against its seal.
func (e *Embedded) verify(tx *bbolt.Tx) (err error) {
	defer unmapPages(tx)
	for problem := range tx.Check() {
		if err == nil {
			err = fmt.Errorf("%.100w", problem)
		}
	}
	for _, name := range append([][]byte{metaBucket}, dataBuckets...) {
		if err == nil && tx.Bucket(name) == nil {
			err = fmt.Errorf("it lacks its part %q", name)
		}
	}
	if err != nil {
		return err
	}
	for _, name := range dataBuckets {
		records := 0
		err := tx.Bucket(name).ForEach(func(key, value []byte) error {
			if records++; records%manyEntries == 0 {
				unmapPages(tx)
			}
			e.openingSum += checksum(key, value)
			if !isRecord(name, key, value) {
				return fmt.Errorf("its record %.100q is cut short", key)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if sum, sealed := readSeal(tx, tx.ID()); sealed && sum != e.openingSum {
		return errors.New("its content does not match its checksum")
	}
	e.commitCount.Store(tx.Bucket(metaBucket).Sequence())
	return nil
}

func isRecord(bucket, key, value []byte) bool {
	switch {
	case bytes.Equal(bucket, expiryBucket):
		return len(key) > 9
	case bytes.Equal(bucket, countersBucket):
		return len(value) == headerSize+8
	default:
		return len(value) >= headerSize
	}
}
