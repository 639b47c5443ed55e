package pinning

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"toolpin/config"
	"toolpin/internal/codec"
	"toolpin/internal/fair"
	"toolpin/internal/resource"
	"toolpin/internal/store"
)

// textPrefix starts the store keys of the files' texts, which only reviews read. No decision depends on one.
const textPrefix = "text/"

// textGrace is how long a text stays that no pin here names, since another replica's may.
const textGrace = time.Hour

// A textIndex lists the texts that the store has of one server, by digest.
type textIndex map[string]heldText

type heldText struct {
	Size int       `json:"size"`
	At   time.Time `json:"at"`
}

// A shelf holds one server's texts in the store.
type shelf struct {
	// settled is the digests that need no write for now: those in the store, and those for which it has no room.
	settled atomic.Pointer[settledTexts]
}

type settledTexts struct {
	digests map[string]bool
	until   time.Time
}

func (s *shelf) lacks(digest string) bool {
	known := s.settled.Load()
	return known == nil || !known.digests[digest] || time.Now().After(known.until)
}

func (s *shelf) settle(index textIndex, offered resource.Texts) {
	next := &settledTexts{map[string]bool{}, time.Now().Add(textGrace)}
	for _, digest := range slices.AppendSeq(slices.Collect(maps.Keys(index)), maps.Keys(offered)) {
		next.digests[digest] = true
	}
	s.settled.Store(next)
}

func textKey(server, digest string) string { return textPrefix + server + "/" + digest }

// KeepTexts saves, for reviews, those texts that a server's pins name. Together they take up to half of
// limits.pinnedBytesPerServer. It waits for the store only with a text that is new, and as long as a listing would.
func (r *Registry) KeepTexts(ctx context.Context, server string, texts resource.Texts, limits *config.Limits) error {
	roster := r.roster(server)
	if roster.down.Load() || !slices.ContainsFunc(slices.Collect(maps.Keys(texts)), roster.shelf.lacks) {
		return nil
	}
	ctx, cancel := context.WithTimeout(fair.PaidBy(ctx, fair.Owner{Server: server}), limits.DecisionTimeout.Std()/2)
	defer cancel()
	for range maxAttempts {
		if err := roster.shelve(ctx, texts, int(limits.PinnedBytesPerServer)/2); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return store.ErrConflict
}

func (r *roster) shelve(ctx context.Context, texts resource.Texts, budget int) error {
	indexKey, index := textKey(r.server, "index"), textIndex{}
	stored, err := r.store.Get(ctx, indexKey)
	if err == nil && stored.Version != 0 {
		err = codec.Unmarshal(stored.Value, &index)
	}
	if err != nil {
		return fmt.Errorf("read the index of texts: %w", err)
	}
	var tx store.Tx
	named := r.namedFiles()
	for digest, held := range index {
		if named[digest] || time.Since(held.At) < textGrace {
			budget -= held.Size
		} else {
			delete(index, digest)
			tx.Writes = append(tx.Writes, store.Write{Key: textKey(r.server, digest)})
		}
	}
	wanted := resource.Texts{}
	for digest, text := range texts {
		if !named[digest] {
			continue
		}
		wanted[digest] = text
		if _, held := index[digest]; !held && text != "" && len(text) <= budget {
			index[digest], budget = heldText{len(text), now()}, budget-len(text)
			tx.Writes = append(tx.Writes, store.Write{Key: textKey(r.server, digest), Value: []byte(text)})
		}
	}
	if len(tx.Writes) > 0 && r.store.Room().Admit(ctx, tx.Size()) == nil {
		tx.Writes = append(tx.Writes, store.Write{Key: indexKey, Value: codec.MustMarshal(index), Conditional: true, Version: stored.Version})
		if err := r.store.Commit(ctx, tx); err != nil {
			return fmt.Errorf("save texts: %w", err)
		}
	}
	r.shelf.settle(index, wanted)
	return nil
}

// namedFiles returns the digests of the files of every version that is approved or awaits review.
func (r *roster) namedFiles() map[string]bool {
	named := map[string]bool{}
	pins, _ := r.pins()
	for _, pin := range pins {
		for _, v := range pin.Versions {
			if pin.Kind.HasFiles() && v.Definition != "" && (v.Ruling != Refused || v.Digest == pin.Served) {
				for _, f := range FilesOf(pin.Kind, v.Parse()) {
					named[f.Digest] = true
				}
			}
		}
	}
	return named
}

// Texts returns what toolpin has seen of the files of a pin's versions.
func (r *Registry) Texts(ctx context.Context, pin *Pin, versions ...Digest) (resource.Texts, error) {
	texts := resource.Texts{}
	for _, digest := range versions {
		v := pin.Version(digest)
		if v == nil || v.Definition == "" || !pin.Kind.HasFiles() {
			continue
		}
		for _, f := range FilesOf(pin.Kind, v.Parse()) {
			if _, known := texts[f.Digest]; known {
				continue
			}
			stored, err := r.store.Get(ctx, textKey(pin.Server, f.Digest))
			if err != nil {
				return texts, fmt.Errorf("read the text of a file: %w", err)
			}
			// A reviewer must see only the bytes that the digest stands for.
			if content := resource.NewContent(string(stored.Value)); content.Digest == f.Digest {
				texts.Add(content)
			}
		}
	}
	return texts, nil
}
