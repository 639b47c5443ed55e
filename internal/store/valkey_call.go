package store

import (
	"context"
	"crypto/sha1" //nolint:gosec // Valkey names scripts by SHA-1.
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/valkey-io/valkey-go"
)

//go:embed valkey.lua
var scriptBody string

type script struct{ source, sha string }

// The flags make a server that is full or read-only refuse a script before its first write, not halfway.
var (
	writing = withFlags("")
	reading = withFlags(" flags=no-writes")
	// copying lets a full store be backed up.
	copying = withFlags(" flags=allow-oom")
)

func withFlags(flags string) script {
	source := "#!lua" + flags + "\n" + scriptBody
	return script{source, fmt.Sprintf("%x", sha1.Sum([]byte(source)))} //nolint:gosec // Valkey names scripts by SHA-1.
}

// A keySet names the script's data, index and expiry keys.
type keySet [3]string

func keysUnder(prefix string) keySet {
	return keySet{prefix + "data", prefix + "index", prefix + "expiry"}
}

var liveKeys = keysUnder("toolpin:")

// A call is one run of the script.
type call struct {
	script    script
	keys      keySet
	operation string
	args      []string
	// fence is nil where any store will do.
	fence *binding
	// durable waits for the disk and the replicas, in the same round trip.
	durable bool
	// extraTimeouts lengthens the wait for a call that moves much data.
	extraTimeouts int
}

// An answer is the script's reply.
type answer struct {
	status string
	// now is the server's time in Unix milliseconds.
	now    int64
	values []string
}

func itoa(n int64) string { return strconv.FormatInt(n, 10) }

func flag(set bool) string {
	if set {
		return "1"
	}
	return "0"
}

func (v *valkeyStore) run(ctx context.Context, c call) (answer, error) {
	limited, cancel := context.WithTimeout(ctx, v.timeout*time.Duration(1+c.extraTimeouts))
	defer cancel()
	a, err := v.attempt(ctx, limited, c)
	if errors.Is(err, errLate) && limited.Err() == nil {
		// Nothing ran, and the reply has corrected this client's idea of the server's clock.
		return v.attempt(ctx, limited, c)
	}
	return a, err
}

// attempt runs a call within limited, which is the caller's ctx with the timeout.
func (v *valkeyStore) attempt(ctx, limited context.Context, c call) (a answer, err error) {
	args := append(v.preamble(limited, c), c.args...)
	b := v.client.B()
	replies := v.send(limited, c, b.Evalsha().Sha1(c.script.sha).Numkeys(3).Key(c.keys[:]...).Arg(args...).Build())
	if refusal, ok := valkey.IsValkeyErr(replies[0].Error()); ok && refusal.IsNoScript() {
		// This reply proves that nothing ran.
		replies = v.send(limited, c, b.Eval().Script(c.script.source).Numkeys(3).Key(c.keys[:]...).Arg(args...).Build())
	}
	values, err := replies[0].AsStrSlice()
	if err != nil {
		return a, failure(ctx, err)
	}
	a.status, a.values = values[0], values[2:]
	a.now, _ = strconv.ParseInt(values[1], 10, 64)
	v.setClock(a.now)
	if a.status == "ok" && c.durable {
		return a, v.confirmed(ctx, replies[1:])
	}
	return a, statusErrors[a.status]
}

// preamble returns the arguments that every operation starts with.
func (v *valkeyStore) preamble(ctx context.Context, c call) []string {
	var mark, acknowledged uint64
	var witness string
	if c.fence != nil {
		mark, witness, acknowledged = c.fence.mark, c.fence.witness, c.fence.acknowledged.Load()
	}
	var deadline int64
	if c.script.sha != reading.sha {
		deadline = v.deadline(ctx)
	}
	return append(make([]string, 0, 5+len(c.args)),
		c.operation, strconv.FormatUint(mark, 10), witness, strconv.FormatUint(acknowledged, 10), itoa(deadline))
}

func (v *valkeyStore) send(ctx context.Context, c call, eval valkey.Completed) []valkey.ValkeyResult {
	if !c.durable {
		return v.client.DoMulti(ctx, eval)
	}
	// The server gives up first, so that a missing replica is not taken for an outage.
	b, patience := v.client.B(), max(v.timeout.Milliseconds()*int64(1+c.extraTimeouts)*3/4, 1)
	commands := []valkey.Completed{eval, b.Waitaof().Numlocal(1).Numreplicas(0).Timeout(patience).Build()}
	if v.replicas > 0 {
		// WAITAOF would wait for a replica's report on its disk, which can take a second.
		commands = append(commands, b.Wait().Numreplicas(int64(v.replicas)).Timeout(patience).Build())
	}
	return v.client.DoMulti(ctx, commands...)
}

func (v *valkeyStore) confirmed(ctx context.Context, waits []valkey.ValkeyResult) error {
	synced, err := waits[0].AsIntSlice()
	if err != nil {
		return unconfirmed(ctx, err)
	}
	if synced[0] < 1 {
		return fmt.Errorf("%w: it is not on disk in time; set `appendfsync always` and `no-appendfsync-on-rewrite no`", ErrUnconfirmed)
	}
	if v.replicas == 0 {
		return nil
	}
	reached, err := waits[1].AsInt64()
	if err != nil {
		return unconfirmed(ctx, err)
	}
	if reached < int64(v.replicas) {
		return fmt.Errorf("%w: it reached %d of %d replicas (store.sentinel.replicas); bring a replica back", ErrUnconfirmed, reached, v.replicas)
	}
	return nil
}

func unconfirmed(ctx context.Context, err error) error {
	if _, refused := valkey.IsValkeyErr(err); refused {
		return fmt.Errorf("%w: %w", ErrUnconfirmed, err)
	}
	return failure(ctx, err)
}

// failure tells an outage from a server's refusal, and from a caller that gave up.
func failure(ctx context.Context, err error) error {
	if _, refused := valkey.IsValkeyErr(err); refused {
		return refusedBy(err)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w: %w", ErrDown, err)
}
