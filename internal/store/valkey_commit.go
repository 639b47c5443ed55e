package store

import (
	"context"
	"math"
	"strconv"
	"strings"
)

func (v *valkeyStore) Commit(ctx context.Context, tx Tx) error {
	if err := tx.checkKeys(); err != nil {
		return err
	}
	return v.commit(ctx, tx, tx.durable())
}

func (v *valkeyStore) confirm(ctx context.Context) error { return v.commit(ctx, Tx{}, true) }

func (v *valkeyStore) commit(ctx context.Context, tx Tx, durable bool) error {
	c := call{script: writing, keys: liveKeys, operation: "commit", durable: durable, args: commitArgs(tx, durable)}
	if durable {
		c.fence, c.extraTimeouts = v.binding.Load(), extraTimeouts(tx.Size(), len(tx.Writes))
	}
	a, err := v.run(ctx, c)
	switch {
	case err != nil:
		return err
	case a.status == "refused":
		index, _ := strconv.Atoi(a.values[0])
		return tx.refusal(index, joinHalves(a.values[1]))
	case durable:
		version, _ := strconv.ParseUint(a.values[0], 10, 64)
		c.fence.acknowledge(version)
	}
	return nil
}

func commitArgs(tx Tx, durable bool) []string {
	args := append(make([]string, 0, 3+5*len(tx.Writes)+10*len(tx.Adds)), flag(durable), strconv.Itoa(len(tx.Writes)))
	for _, w := range tx.Writes {
		expected := "-1"
		if w.Conditional {
			expected = strconv.FormatUint(w.Version, 10)
		}
		args = append(args, w.Key, expected, flag(w.Value == nil), itoa(millis(w.TTL)), string(w.Value))
	}
	args = append(args, strconv.Itoa(len(tx.Adds)))
	for i, a := range tx.durableFirst {
		args = append(args, strconv.Itoa(i), counterKind(a), a.Key, itoa(millis(a.TTL)))
		for _, n := range []int64{a.Floor, a.Delta, a.Ceiling} {
			args = append(args, itoa(n>>32), itoa(n&math.MaxUint32))
		}
	}
	return args
}

// counterKind spares rate limits the disk. Their floor is the time, so an old value
// that a restart brings back is harmless, where an old count of slots would stay for good.
func counterKind(a Add) string {
	switch {
	case a.Durable:
		return "d"
	case a.Floor > math.MaxUint32:
		return "r"
	}
	return "m"
}

func splitHalves(n int64) string { return itoa(n>>32) + " " + itoa(n&math.MaxUint32) }

func joinHalves(text string) int64 {
	first, second, _ := strings.Cut(text, " ")
	high, _ := strconv.ParseInt(first, 10, 64)
	low, _ := strconv.ParseInt(second, 10, 64)
	return high<<32 | low
}
