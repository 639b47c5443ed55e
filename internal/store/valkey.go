package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/valkey-io/valkey-go"
)

// valkeyStore is the backend on Valkey or Redis. valkey.lua describes what it stores.
type valkeyStore struct {
	*remote
	client valkey.Client
	// replicas is how many of the server's replicas must hold a durable commit.
	replicas int
}

func (v *valkeyStore) bind(ctx context.Context, mark uint64, since progress) error {
	return v.rebind(ctx, v, mark, since)
}

func (v *valkeyStore) Close() error {
	v.client.Close()
	return nil
}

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
	err = v.walk(ctx, liveKeys, v.binding.Load(), "["+entryLetter+prefix, "("+pastPrefix(entryLetter+prefix), func(r record) error {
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
