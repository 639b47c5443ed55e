package policy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"toolpin/internal/codec"
	"toolpin/internal/store"
)

// A table is a small set of stored records that is read from memory, without a lock.
type table[T any] struct {
	store  store.Store
	prefix string
	// writing orders changes and reloads, so that an old scan never replaces a newer change.
	writing sync.Mutex
	current atomic.Pointer[snapshot[T]]
}

type snapshot[T any] struct {
	byName map[string]*T
	// all is in the order of the names.
	all []*T
	// current ends when another snapshot replaces this one.
	current context.Context //nolint:containedctx // It is a signal, and no request's.
	outdate context.CancelFunc
}

func (t *table[T]) open(ctx context.Context, s store.Store, prefix string) error {
	t.store, t.prefix = s, prefix
	return t.reload(ctx)
}

func (t *table[T]) reload(ctx context.Context) error {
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

// put stores a record, or deletes the name if record is nil.
func (t *table[T]) put(ctx context.Context, name string, record *T) (err error) {
	t.writing.Lock()
	defer t.writing.Unlock()
	write, records := store.Write{Key: t.prefix + name}, maps.Clone(t.current.Load().byName)
	if record == nil {
		delete(records, name)
	} else {
		records[name] = record
		if write.Value, err = codec.Marshal(record); err != nil {
			return err
		}
	}
	if err := t.store.Commit(ctx, store.Tx{Writes: []store.Write{write}}); err != nil {
		return err
	}
	t.publish(records)
	return nil
}

func (t *table[T]) publish(records map[string]*T) {
	next := &snapshot[T]{byName: records}
	for _, name := range slices.Sorted(maps.Keys(records)) {
		next.all = append(next.all, records[name])
	}
	next.current, next.outdate = context.WithCancel(context.Background())
	if last := t.current.Swap(next); last != nil {
		last.outdate()
	}
}

// list returns copies of the records.
func (t *table[T]) list(order func(a, b T) int) []T {
	records := []T{}
	for _, record := range t.current.Load().all {
		records = append(records, *record)
	}
	slices.SortStableFunc(records, order)
	return records
}

// find returns a record's name and a copy of it. It reads the store, since
// another replica may have just written the record.
func (t *table[T]) find(ctx context.Context, fits func(*T) bool, missing error) (name string, found T, err error) {
	if err := t.reload(ctx); err != nil {
		return "", found, err
	}
	for name, record := range t.current.Load().byName {
		if fits(record) {
			return name, *record, nil
		}
	}
	return "", found, missing
}
