package pinning

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"toolpin/internal/store"
)

// maxGets is the most keys of one server and kind that are read one by one.
const maxGets = 16

// A mark is what a registry knows of a store entry. The zero mark is that of an absent one.
type mark struct {
	// version is as last read, since a commit does not return one.
	version uint64
	// sum tells whether the value changed. Versions cannot: a store that lost data can repeat them.
	sum [sha256.Size]byte
}

func markOf(version uint64, value []byte) mark {
	if value == nil {
		return mark{}
	}
	return mark{version, sha256.Sum256(value)}
}

func (r *roster) fetch(ctx context.Context, keys []string) error {
	folders := map[string][]string{}
	for _, key := range keys {
		if _, ours := serverOf(key); ours {
			folder := key[:strings.LastIndexByte(key, '/')+1]
			folders[folder] = append(folders[folder], key)
		}
	}
	var crowded []string
	var entries []store.Entry
	for folder, keys := range folders {
		if len(keys) > maxGets {
			crowded = append(crowded, folder)
			continue
		}
		for _, key := range keys {
			e, err := r.store.Get(ctx, key)
			if r.note(err) != nil {
				return fmt.Errorf("load pins: %w", err)
			}
			e.Key = key
			entries = append(entries, e)
		}
	}
	return errors.Join(r.absorb(entries), r.scan(ctx, crowded...))
}

func (r *roster) scan(ctx context.Context, prefixes ...string) error {
	var entries []store.Entry
	for _, prefix := range prefixes {
		found, err := r.store.Scan(ctx, prefix)
		if r.note(err) != nil {
			return fmt.Errorf("load pins: %w", err)
		}
		entries = append(entries, found...)
		present := make(map[string]bool, len(found))
		for _, e := range found {
			present[e.Key] = true
		}
		for key := range r.marks {
			if strings.HasPrefix(key, prefix) && !present[key] {
				entries = append(entries, store.Entry{Key: key})
			}
		}
	}
	return r.absorb(entries)
}

// note records whether the store answered, and returns err.
func (r *roster) note(err error) error {
	r.down.Store(err != nil && !errors.Is(err, store.ErrConflict))
	return err
}

// absorb puts entries from the store in force together. One that is damaged does not hold up the others.
func (r *roster) absorb(entries []store.Entry) (failure error) {
	var pins []*Pin
	var baselines []baseline
	present := map[string]bool{}
	for _, e := range entries {
		var err error
		next := markOf(e.Version, e.Value)
		switch {
		case next.sum == r.marks[e.Key].sum:
			r.mark(e.Key, next)
			continue
		case strings.HasPrefix(e.Key, ListedPrefix):
			r.attendance.absorb(e)
			r.mark(e.Key, next)
			continue
		case e.Version == 0:
		case strings.HasPrefix(e.Key, PinPrefix):
			var pin *Pin
			if pin, err = decodePin(e); err == nil {
				pins = append(pins, pin)
			}
		default:
			var b baseline
			if b, err = decodeBaseline(e); err == nil {
				baselines = append(baselines, b)
			}
		}
		if err != nil {
			failure = fmt.Errorf("load %s: %w", e.Key, err)
			continue
		}
		r.mark(e.Key, next)
		present[e.Key] = e.Version != 0
	}
	if len(present) > 0 {
		r.install(pins, baselines, present, nil)
	}
	return failure
}

func (r *roster) mark(key string, m mark) {
	r.marks[key] = m
	if m == (mark{}) {
		delete(r.marks, key)
	}
}
