// Package safefile writes a file so that a reader, a failure or a crash finds either the old one or the whole new one.
package safefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// IfExists says what becomes of a file that is already there.
type IfExists int

// The choices. Only the owner may read the new file, unless KeepMode finds an old one.
const (
	Refuse IfExists = iota
	Replace
	KeepMode
)

// Write puts what fill writes at path, following a symbolic link. If fill fails, nothing changes and its error is returned as it is.
func Write(path string, existing IfExists, fill func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	options := []renameio.Option{renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600)}
	switch info, err := os.Stat(path); {
	case err != nil:
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", path)
	case existing == KeepMode:
		options = append(options, renameio.WithExistingPermissions())
	}
	pending, err := renameio.NewPendingFile(path, options...)
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	defer pending.Cleanup() //nolint:errcheck // At worst a temporary file stays.
	if err := fill(pending); err != nil {
		return err
	}
	if err = publish(pending, path, existing); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already, and is left as it is", path)
	} else if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

func publish(pending *renameio.PendingFile, path string, existing IfExists) (err error) {
	if existing != Refuse {
		err = pending.CloseAtomicallyReplace()
	} else if err = pending.Sync(); err == nil {
		// Unlike a rename, a link fails where the name is taken.
		err = os.Link(pending.Name(), path)
	}
	if err != nil {
		return err
	}
	return syncFolderOf(path)
}

// syncFolderOf puts a file's new name on disk.
func syncFolderOf(path string) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Bytes is a fill for [Write].
func Bytes(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// Reserve opens a file that is written in place, and first takes size bytes of the disk for it, so that
// writing those needs no free block. What the file holds stays, and the rest reads as zeros.
func Reserve(path string, size int64) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	end, err := file.Seek(0, io.SeekEnd)
	if err == nil && end < size {
		_, err = file.Write(make([]byte, size-end))
		err = cmp.Or(err, file.Sync(), syncFolderOf(path))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
