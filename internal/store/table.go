package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"toolpin/internal/codec"
)

// A Table is a small set of stored records that is read from memory, without a lock.
type Table[T any] struct {
	store  Store
	prefix string
	// writing orders changes and reloads, so that an old scan never replaces a newer change.
	writing sync.Mutex
	current atomic.Pointer[rows[T]]
}

type rows[T any] struct {
	byName map[string]*T
	// all is in the order of the names.
	all []*T
	// unchanged ends when other rows replace these.
	unchanged context.Context //nolint:containedctx // It is a signal, and no request's.
	outdate   context.CancelFunc
}

// OpenTable loads the records whose keys are prefix and a name.
func OpenTable[T any](ctx context.Context, s Store, prefix string) (*Table[T], error) {
	t := &Table[T]{store: s, prefix: prefix}
	return t, t.Reload(ctx)
}

// Follow reloads the table whenever another replica has changed it.
func (t *Table[T]) Follow(db *DB) {
	db.Watch(t.prefix, func(ctx context.Context, _ []string) error { return t.Reload(ctx) })
}

// Reload picks up what other replicas changed. If it fails, the records stay as they were.
func (t *Table[T]) Reload(ctx context.Context) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	entries, err := t.store.Scan(ctx, t.prefix)
	if err != nil {
		return err
	}
	records := make(map[string]*T, len(entries))
	for _, e := range entries {
		record := new(T)
		if err := codec.Unmarshal(e.Value, record); err != nil {
			return fmt.Errorf("the stored record %s is damaged: %w", e.Key, err)
		}
		records[e.Key[len(t.prefix):]] = record
	}
	t.publish(records)
	return nil
}

// Put stores a record, or deletes the name if record is nil.
func (t *Table[T]) Put(ctx context.Context, name string, record *T) (err error) {
	t.writing.Lock()
	defer t.writing.Unlock()
	write, records := Write{Key: t.prefix + name}, maps.Clone(t.current.Load().byName)
	if record == nil {
		delete(records, name)
	} else {
		records[name] = record
		if write.Value, err = codec.Marshal(record); err != nil {
			return err
		}
	}
	if err := t.store.Commit(ctx, Tx{Writes: []Write{write}}); err != nil {
		return err
	}
	t.publish(records)
	return nil
}

func (t *Table[T]) publish(records map[string]*T) {
	next := &rows[T]{byName: records}
	for _, name := range slices.Sorted(maps.Keys(records)) {
		next.all = append(next.all, records[name])
	}
	next.unchanged, next.outdate = context.WithCancel(context.Background())
	if last := t.current.Swap(next); last != nil {
		last.outdate()
	}
}

// Unchanged returns a context that ends at the next change to any record.
func (t *Table[T]) Unchanged() context.Context { return t.current.Load().unchanged }

// Get returns the record with this name, or nil. It must not be changed.
func (t *Table[T]) Get(name string) *T { return t.current.Load().byName[name] }

// All returns the records in the order of their names. They must not be changed.
func (t *Table[T]) All() []*T { return t.current.Load().all }

// Sorted returns copies of the records.
func (t *Table[T]) Sorted(order func(a, b T) int) []T {
	records := []T{}
	for _, record := range t.All() {
		records = append(records, *record)
	}
	slices.SortStableFunc(records, order)
	return records
}

// Search returns the name and a copy of a record that fits, or else missing. It reads
// the store, since another replica may have just written the record.
func (t *Table[T]) Search(ctx context.Context, fits func(*T) bool, missing error) (name string, found T, err error) {
	if err := t.Reload(ctx); err != nil {
		return "", found, err
	}
	for name, record := range t.current.Load().byName {
		if fits(record) {
			return name, *record, nil
		}
	}
	return "", found, missing
}
