package pinning

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"toolpin/internal/codec"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
)

// The prefixes of the store keys that a registry owns.
const (
	PinPrefix      = "pin/"
	BaselinePrefix = "baseline/"
	ListedPrefix   = "listed/"
)

const storedFormat = 1

type storedPin struct {
	Format int `json:"format"`
	// HasSetups is false where the pin lists only the images that it was approved for.
	HasSetups bool `json:"hasSetups,omitempty"`
	Pin
}

type storedBaseline struct {
	Format int `json:"format"`
	baseline
}

// heldLimits leaves room above the ceiling for a lock file's nesting and for canonical numbers, which can be longer.
var heldLimits = strictjson.Limits{
	Depth: strictjson.Ceiling.Depth + 8, NumberLength: strictjson.Ceiling.NumberLength + 32, ExponentDigits: strictjson.Ceiling.ExponentDigits + 1,
}

func (k Key) storeKey() string {
	return serverPrefix(k.Server) + string(k.Kind) + "/" + store.Hash(k.Name)
}

func serverPrefix(server string) string { return PinPrefix + server + "/" }

func decodePin(e store.Entry) (*Pin, error) {
	var stored storedPin
	err := codec.Unmarshal(e.Value, &stored)
	if err = checkStored(e, stored.Format, stored.storeKey(), err); err != nil {
		return nil, err
	}
	// The decoder leaves spare capacity, which thousands of pins would keep.
	stored.Versions, stored.History = slices.Clone(stored.Versions), slices.Clone(stored.History)
	if !stored.HasSetups {
		stored.deriveSetups()
	}
	return &stored.Pin, stored.rehash()
}

func decodeBaseline(e store.Entry) (baseline, error) {
	var stored storedBaseline
	err := codec.Unmarshal(e.Value, &stored)
	return stored.baseline, checkStored(e, stored.Format, stored.storeKey(), err)
}

func checkStored(e store.Entry, format int, key string, err error) error {
	switch {
	case format > storedFormat:
		return fmt.Errorf("it has format %d, and this toolpin reads up to %d; upgrade toolpin", format, storedFormat)
	case err == nil && key != e.Key:
		return errors.New("it is damaged: its content belongs to another key")
	default:
		return err
	}
}

// rehash derives each digest of another formula from the stored definition, so
// that a new formula carries over what was approved instead of trusting what is served.
func (p *Pin) rehash() error {
	renamed := map[Digest]Digest{}
	for _, v := range p.Versions {
		if v.Flag != "" {
			continue
		}
		definition, err := strictjson.ParseString(v.Definition, heldLimits)
		if err != nil {
			return fmt.Errorf("the definition of %q is damaged: %w", p.Name, err)
		}
		if !strings.HasPrefix(string(v.Digest), formula) {
			renamed[v.Digest] = DigestOf(p.Kind, definition)
		}
	}
	if len(renamed) > 0 {
		p.rename(renamed)
	}
	return nil
}

// rename replaces digests. Where two versions become one, a rejection outranks an approval, and that outranks the rest.
func (p *Pin) rename(renamed map[Digest]Digest) {
	rename := func(d *Digest) {
		if next, ok := renamed[*d]; ok {
			*d = next
		}
	}
	stored := p.Versions
	p.Versions = nil
	rename(&p.Served)
	for _, v := range stored {
		rename(&v.Digest)
		rename(&v.Basis)
		if twin := p.Version(v.Digest); twin == nil || v.Ruling == Refused || v.isReviewed() && twin.Ruling != Refused {
			p.put(v)
		}
	}
}
