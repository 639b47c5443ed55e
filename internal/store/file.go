package store

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"
)

// format is the version of the stored data.
const format = "1"

// A value in the entries or counters bucket is its version, its expiry in Unix
// nanoseconds (0 for none) and its content, the numbers as 8 big-endian bytes.
// A key in the expiry bucket is an expiry, a bucket's first letter and a key.
var (
	metaBucket     = []byte("meta")
	entriesBucket  = []byte("entries")
	countersBucket = []byte("counters")
	expiryBucket   = []byte("expiry")
	dataBuckets    = [][]byte{entriesBucket, countersBucket, expiryBucket}

	formatKey = []byte("format")
)

const headerSize = 16

// firstCommit is the number that bbolt gives a file to which nothing was written.
const firstCommit = 1

// manyEntries is the size from which a read or a write is one in bulk, such as that of a server's pins.
const manyEntries = 1000

// file is the bbolt file at one instant.
type file struct {
	tx  *bbolt.Tx
	now int64
	// sum is the seal's, in a transaction that writes.
	sum *int64
}

func at(tx *bbolt.Tx) file { return file{tx: tx, now: time.Now().UnixNano()} }

func appendInt(dst []byte, n int64) []byte { return binary.BigEndian.AppendUint64(dst, uint64(n)) } //nolint:gosec // Two's complement round-trips.
func readInt(src []byte) int64             { return int64(binary.BigEndian.Uint64(src)) }           //nolint:gosec // Two's complement round-trips.

func (f file) get(bucket []byte, key string) Entry {
	return f.decode(key, f.tx.Bucket(bucket).Get([]byte(key)))
}

func (f file) decode(key string, stored []byte) Entry {
	if stored == nil {
		return Entry{Key: key}
	}
	if expires := readInt(stored[8:]); expires != 0 && expires <= f.now {
		return Entry{Key: key}
	}
	return Entry{Key: key, Value: bytes.Clone(stored[headerSize:]), Version: binary.BigEndian.Uint64(stored)}
}

type total struct {
	value int64
	ttl   time.Duration
}

// check tests the conditions of tx, and returns the next values of its durable counters.
func (f file) check(tx Tx) (map[string]total, error) {
	for _, w := range tx.Writes {
		if w.Conditional && f.get(entriesBucket, w.Key).Version != w.Version {
			return nil, ErrConflict
		}
	}
	totals := map[string]total{}
	for i, add := range tx.Adds {
		if !add.Durable {
			continue
		}
		current, seen := totals[add.Key]
		if stored := f.get(countersBucket, add.Key); !seen && stored.Version != 0 {
			current.value = readInt(stored.Value)
		}
		next, err := add.apply(current.value, i)
		if err != nil {
			return nil, err
		}
		totals[add.Key] = total{next, add.TTL}
	}
	return totals, nil
}

// apply writes in key order, for the reason given at [file.putAll].
func (f file) apply(writes []Write, totals map[string]total) error {
	writes = slices.Clone(writes)
	slices.SortStableFunc(writes, func(a, b Write) int { return strings.Compare(a.Key, b.Key) })
	if len(writes) > manyEntries {
		// Half-full pages leave room for later keys, but would double what one large write takes.
		f.tx.Bucket(entriesBucket).FillPercent = 0.9
	}
	for _, w := range writes {
		if err := f.put(entriesBucket, w.Key, w.Value, expiry(f.now, w.TTL)); err != nil {
			return err
		}
	}
	for key, t := range totals {
		if err := f.put(countersBucket, key, appendInt(nil, t.value), expiry(f.now, t.ttl)); err != nil {
			return err
		}
	}
	return nil
}

func (f file) put(name []byte, key string, value []byte, expires int64) error {
	bucket, index := f.tx.Bucket(name), f.tx.Bucket(expiryBucket)
	if old := bucket.Get([]byte(key)); old != nil {
		if was := readInt(old[8:]); was != 0 {
			if err := f.unset(index, expiryKey(was, name, key), nil); err != nil {
				return err
			}
		}
		if value == nil {
			return f.unset(bucket, []byte(key), old)
		}
		*f.sum -= checksum([]byte(key), old)
	}
	if value == nil {
		return nil
	}
	if expires != 0 {
		if err := f.set(index, expiryKey(expires, name, key), nil); err != nil {
			return err
		}
	}
	return f.write(name, key, value, expires)
}

func expiryKey(expires int64, bucket []byte, key string) []byte {
	return append(append(appendInt(nil, expires), bucket[0]), key...)
}

// write stores a value under the next version, and leaves the expiry bucket to the caller.
func (f file) write(name []byte, key string, value []byte, expires int64) error {
	bucket := f.tx.Bucket(name)
	version, err := bucket.NextSequence()
	if err != nil {
		return err
	}
	stored := binary.BigEndian.AppendUint64(make([]byte, 0, headerSize+len(value)), version)
	return f.set(bucket, []byte(key), append(appendInt(stored, expires), value...))
}

// dropExpired deletes a bounded number of expired entries, so that commits do not wait long.
func (f file) dropExpired() error {
	var due []string
	cursor := f.tx.Bucket(expiryBucket).Cursor()
	for key, _ := cursor.First(); key != nil && readInt(key) <= f.now && len(due) < 10_000; key, _ = cursor.Next() {
		due = append(due, string(key[8:]))
	}
	if len(due) == 0 {
		return errNothingToWrite
	}
	for _, key := range due {
		bucket := entriesBucket
		if key[0] == countersBucket[0] {
			bucket = countersBucket
		}
		if err := f.put(bucket, key[1:], nil, 0); err != nil {
			return err
		}
	}
	return nil
}
