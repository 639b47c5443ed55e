package store

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"strconv"
)

// scratch returns keys that nobody else uses, and a function that removes them.
func (v *valkeyStore) scratch(ctx context.Context) (keySet, func()) {
	keys := keysUnder("toolpin:scratch:" + rand.Text() + ":")
	return keys, func() {
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), v.timeout)
		defer cancel()
		v.client.Do(limited, v.client.B().Unlink().Key(keys[:]...).Build()) // If this fails, they expire.
	}
}

func (v *valkeyStore) dump(ctx context.Context, yield func(item) error) error {
	keys, remove := v.scratch(ctx)
	defer remove()
	a, err := v.run(ctx, call{script: copying, keys: keys, operation: "snapshot", extraTimeouts: 9})
	if err != nil {
		return err
	}
	seen := 0
	err = v.walk(ctx, keys, nil, "-", "+", func(r record) error {
		seen++
		switch {
		case r.version == 0:
			return nil
		case r.name[:1] == counterLetter:
			return yield(item{key: r.name[1:], isCounter: true, count: joinHalves(r.content), expires: r.expires})
		}
		return yield(item{key: r.name[1:], value: []byte(r.content), expires: r.expires})
	})
	if err == nil && strconv.Itoa(seen) != a.values[0] {
		return errors.New("the store lost its snapshot during the export; run it again")
	}
	return err
}

// restore builds the new data beside the old, and swaps them in one step.
func (v *valkeyStore) restore(ctx context.Context, items iter.Seq2[item, error], overwrite bool) error {
	keys, remove := v.scratch(ctx)
	defer remove()
	batches := 0
	err := inBatches(items, func(batch []item, size int) error {
		var args []string
		for _, it := range batch {
			content := string(it.value)
			if it.isCounter {
				content = splitHalves(it.count)
			}
			args = append(args, it.name(), itoa(it.expires), content)
		}
		batches++
		_, err := v.run(ctx, call{script: writing, keys: keys, operation: "stage", args: args, extraTimeouts: extraTimeouts(size, len(batch))})
		return err
	})
	if err != nil {
		return err
	}
	_, err = v.run(ctx, call{script: writing, keys: keys, operation: "swap", args: []string{strconv.Itoa(batches), flag(overwrite)}, durable: true, extraTimeouts: 9})
	return err
}
