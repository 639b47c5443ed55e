package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"

	"toolpin/internal/fair"
)

// valkeyStore is the backend that replicas share. valkey.lua describes what it stores.
type valkeyStore struct {
	client  valkey.Client
	timeout time.Duration
	// replicas is how many of the server's replicas must hold a durable commit.
	replicas int
	// witness names the record that each of this client's durable commits advances, unless it is bound to an earlier process's.
	witness string
	binding atomic.Pointer[binding]
	started time.Time
	// clock is what the server's clock read at started, in Unix milliseconds.
	clock atomic.Int64
	room  fair.Room
}

func (v *valkeyStore) Room() *fair.Room { return &v.room }

// A binding is what the store must still hold for this client to trust it.
type binding struct {
	mark    uint64
	witness string
	// acknowledged is the newest version that the store confirmed to this client.
	// A failover that loses only unconfirmed commits keeps the witness at or above it.
	acknowledged atomic.Uint64
}

func (b *binding) acknowledge(version uint64) {
	for old := b.acknowledged.Load(); old < version && !b.acknowledged.CompareAndSwap(old, version); {
		old = b.acknowledged.Load()
	}
}

func (v *valkeyStore) bind(ctx context.Context, mark uint64, since progress) error {
	b := &binding{mark: mark, witness: cmp.Or(since.Client, v.witness)}
	b.acknowledged.Store(since.Version)
	v.binding.Store(b)
	_, err := v.Get(ctx, markKey)
	if errors.Is(err, ErrWentBack) {
		_ = v.confirm(ctx) // It fails in the same way, and flags the store for the other replicas.
	}
	return err
}

func (v *valkeyStore) progress() progress {
	b := v.binding.Load()
	return progress{b.witness, b.acknowledged.Load()}
}

func (v *valkeyStore) Close() error {
	v.client.Close()
	return nil
}

// The first letter of a record's name.
const (
	entryLetter   = "e"
	counterLetter = "c"
)

// A record is one field of the script's data hash.
type record struct {
	name, content string
	// version is 0 if the record is absent or has expired.
	version uint64
	expires int64
}

func parseRecord(name, stored string, now int64) (r record, err error) {
	if stored == "" {
		return record{name: name}, nil
	}
	version, rest, _ := strings.Cut(stored, " ")
	expires, content, _ := strings.Cut(rest, " ")
	r = record{name: name, content: content}
	if r.version, err = strconv.ParseUint(version, 10, 64); err == nil {
		r.expires, err = strconv.ParseInt(expires, 10, 64)
	}
	if err != nil {
		return r, fmt.Errorf("the stored record %q is damaged", name)
	}
	if r.expires != 0 && r.expires <= now {
		return record{name: name}, nil
	}
	return r, nil
}

func (r record) entry() Entry {
	if r.version == 0 {
		return Entry{Key: r.name[1:]}
	}
	return Entry{Key: r.name[1:], Value: []byte(r.content), Version: r.version}
}

func (v *valkeyStore) Get(ctx context.Context, key string) (Entry, error) {
	return v.get(ctx, key, v.binding.Load())
}

func (v *valkeyStore) mark(ctx context.Context) (Entry, error) { return v.get(ctx, markKey, nil) }

func (v *valkeyStore) get(ctx context.Context, key string, fence *binding) (Entry, error) {
	a, err := v.run(ctx, call{script: reading, keys: liveKeys, operation: "get", args: []string{entryLetter + key}, fence: fence})
	if err != nil {
		return Entry{}, err
	}
	r, err := parseRecord(entryLetter+key, a.values[0], a.now)
	return r.entry(), err
}

// Scan reads a page at a time, so a long scan may see only part of a commit made meanwhile.
func (v *valkeyStore) Scan(ctx context.Context, prefix string) (entries []Entry, err error) {
	// The first name past the prefix. Its first letter is never 0xff.
	end := []byte(entryLetter + prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	err = v.walk(ctx, liveKeys, v.binding.Load(), "["+entryLetter+prefix, "("+string(end), func(r record) error {
		if r.version != 0 {
			entries = append(entries, r.entry())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

// walk visits the records between two bounds, which are written as ZRANGE BYLEX takes them.
func (v *valkeyStore) walk(ctx context.Context, keys keySet, fence *binding, from, to string, visit func(record) error) error {
	for {
		a, err := v.run(ctx, call{script: reading, keys: keys, operation: "scan", args: []string{from, to}, fence: fence})
		if err != nil {
			return err
		}
		for page := a.values[1:]; len(page) > 0; page = page[2:] {
			r, err := parseRecord(page[0], page[1], a.now)
			if err == nil {
				err = visit(r)
			}
			if err != nil {
				return err
			}
			from = "(" + r.name
		}
		if a.values[0] != "more" {
			return nil
		}
	}
}
