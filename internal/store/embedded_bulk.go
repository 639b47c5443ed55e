package store

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"
)

// Nothing else can change the file while this process holds it, so it is checked once, when it is bound.

func (e *Embedded) check(context.Context) error   { return nil }
func (e *Embedded) confirm(context.Context) error { return nil }

func (e *Embedded) progress() progress { return progress{Version: e.commitCount.Load()} }

func (e *Embedded) bind(_ context.Context, _ uint64, since progress) error {
	if e.commitCount.Load() < since.Version {
		return ErrWentBack
	}
	return nil
}

func (e *Embedded) mark(ctx context.Context) (Entry, error) { return e.Get(ctx, markKey) }

func (e *Embedded) dump(_ context.Context, yield func(item) error) error {
	return e.db.View(func(tx *bbolt.Tx) error {
		if err := at(tx).dump(countersBucket, yield); err != nil {
			return err
		}
		return at(tx).dump(entriesBucket, yield)
	})
}

func (f file) dump(bucket []byte, yield func(item) error) error {
	return f.tx.Bucket(bucket).ForEach(func(key, stored []byte) error {
		entry := f.decode(string(key), stored)
		if entry.Version == 0 {
			return nil
		}
		it := item{key: entry.Key, value: entry.Value, expires: time.Unix(0, readInt(stored[8:])).UnixMilli()}
		if bytes.Equal(bucket, countersBucket) {
			it.isCounter, it.count, it.value = true, readInt(entry.Value), nil
		}
		return yield(it)
	})
}

// restore reads all items first, so that a slow file does not hold up commits.
func (e *Embedded) restore(ctx context.Context, items iter.Seq2[item, error], overwrite bool) error {
	var all []item
	for it, err := range items {
		if err != nil {
			return err
		}
		all = append(all, it)
	}
	return e.update(func(f file) error {
		if !overwrite && f.holdsData() {
			return ErrNotEmpty
		}
		if err := f.clear(); err != nil {
			return err
		}
		if err := f.putAll(all); err != nil {
			return err
		}
		return ctx.Err()
	})
}

func (f file) holdsData() bool {
	for _, bucket := range [][]byte{entriesBucket, countersBucket} {
		cursor := f.tx.Bucket(bucket).Cursor()
		for key, stored := cursor.First(); key != nil; key, stored = cursor.Next() {
			if !bytes.HasPrefix(key, []byte(ownPrefix)) && f.decode("", stored).Version != 0 {
				return true
			}
		}
	}
	return false
}

// clear empties the file. It keeps the sequences, so that no version comes twice.
func (f file) clear() error {
	*f.sum = 0
	for _, name := range dataBuckets {
		sequence := f.tx.Bucket(name).Sequence()
		if err := f.tx.DeleteBucket(name); err != nil {
			return err
		}
		bucket, err := f.tx.CreateBucket(name)
		if err != nil {
			return err
		}
		if err := bucket.SetSequence(sequence); err != nil {
			return err
		}
	}
	return nil
}

// putAll fills empty buckets, each in key order: bbolt splits pages only when
// a transaction ends, so any other order takes quadratic time.
func (f file) putAll(items []item) error {
	var expiring [][]byte
	slices.SortStableFunc(items, func(a, b item) int { return strings.Compare(a.key, b.key) })
	for _, it := range items {
		name, value, expires := entriesBucket, it.value, time.UnixMilli(it.expires).UnixNano()
		if it.isCounter {
			name, value = countersBucket, appendInt(nil, it.count)
		}
		if f.tx.Bucket(name).Get([]byte(it.key)) != nil {
			return fmt.Errorf("the backup is damaged: it holds %.100q twice", it.key)
		}
		if err := f.write(name, it.key, value, expires); err != nil {
			return err
		}
		if expires != 0 {
			expiring = append(expiring, expiryKey(expires, name, it.key))
		}
	}
	slices.SortFunc(expiring, bytes.Compare)
	for _, key := range expiring {
		if err := f.set(f.tx.Bucket(expiryBucket), key, nil); err != nil {
			return err
		}
	}
	return nil
}
