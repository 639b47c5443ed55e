package store

import (
	"context"
	"errors"
	"iter"
)

// A backend is a [Store] with what a [DB] cannot build from the three operations.
type backend interface {
	Store
	Close() error
	// check refuses a server whose settings can lose data.
	check(ctx context.Context) error
	// mark reads the init mark, whichever one the backend is bound to.
	mark(ctx context.Context) (Entry, error)
	// bind makes reads and durable commits fail unless the store holds this version
	// of the mark, and every commit that it has acknowledged, up to since and from here on.
	// It fails with [ErrWentBack] if the store has not got as far as since.
	bind(ctx context.Context, markVersion uint64, since progress) error
	// progress returns the newest commit that the store has acknowledged under this binding. It does no I/O.
	progress() progress
	// confirm waits until every client's commits so far are safe, and counts them as acknowledged.
	confirm(ctx context.Context) error
	// dump yields every entry and durable counter of one instant.
	dump(ctx context.Context, yield func(item) error) error
	// restore replaces all of them at once, or changes nothing if items fails.
	// Unless overwrite is set, it fails with [ErrNotEmpty] if there are any outside ownPrefix.
	restore(ctx context.Context, items iter.Seq2[item, error], overwrite bool) error
}

// A progress names a durable commit, so that a later process can bind to it. The zero value names none.
type progress struct {
	// Client is whose commit it was, where several share the store.
	Client  string `json:"client,omitempty"`
	Version uint64 `json:"version"`
}

// An item is an entry or a durable counter, apart from any backend.
type item struct {
	key       string
	isCounter bool
	value     []byte
	count     int64
	// expires is in Unix milliseconds, or 0 for never.
	expires int64
}

// The entries that the store keeps for itself.
const (
	ownPrefix   = "store/"
	markKey     = ownPrefix + "mark"
	keyringKey  = ownPrefix + "keyring"
	revisionKey = ownPrefix + "revision"
	restoreKey  = ownPrefix + "restore"
	// sinceKey is in backups alone, and holds [Restore.Since].
	sinceKey     = ownPrefix + "since"
	changePrefix = ownPrefix + "change/"
)

// The ways in which a store as a whole is refused.
var (
	ErrDown           = errors.New("the store is down")
	ErrUnconfirmed    = errors.New("the store did not confirm that the commit is safe")
	ErrUnsafe         = errors.New("the store's settings can lose data")
	ErrNotInitialised = errors.New("the store has no init mark, so it is new or was wiped; restore it with `toolpin store import`, or for a new fleet run `toolpin store init`")
	ErrInitialised    = errors.New("the store is already initialised")
	ErrReinitialised  = errors.New("the store was initialised or imported anew; if it was wiped, restore it with `toolpin store import --replace`, or go on with what it holds with `toolpin store recover`")
	ErrWentBack       = errors.New("the store went back in time and lost commits that it had acknowledged; restore a backup with `toolpin store import --replace`, or go on with what it holds with `toolpin store recover`")
	ErrNotEmpty       = errors.New("the store holds data; export it first, and pass --replace to overwrite it")
	ErrForeignKeyring = errors.New("the keyring is not the one that the store was written with")
)
