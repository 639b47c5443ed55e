//go:build full

package stores_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"toolpin/config"
	"toolpin/e2e/postgrestest"
	"toolpin/e2e/valkeytest"
	"toolpin/internal/store"
	. "toolpin/internal/store/storetest"
)

var setups = []struct {
	name  string
	start func(testing.TB) *config.Store
}{
	{"postgres", func(t testing.TB) *config.Store { return postgrestest.Start(t).Config() }},
	{"pgbouncer", func(t testing.TB) *config.Store { return postgrestest.Start(t).Pooled() }},
	{"standby", func(t testing.TB) *config.Store {
		return postgrestest.StartGroup(t, postgrestest.Synchronous).Primary.Config()
	}},
	{"valkey", func(t testing.TB) *config.Store { return valkeytest.Start(t).Config() }},
	{"sentinel", func(t testing.TB) *config.Store { return valkeytest.StartGroup(t, 1).Config() }},
}

func BenchmarkStore(b *testing.B) {
	b.Run("embedded", func(b *testing.B) { Benchmark(b, Embedded(b)) })
	for _, setup := range setups {
		b.Run(setup.name, func(b *testing.B) {
			cfg := setup.start(b)
			db := first(b, cfg)
			Benchmark(b, db)
			b.Run("change", func(b *testing.B) { changeReachesReplica(b, db, replica(b, cfg)) })
		})
	}
}

// changeReachesReplica times a commit until another replica's watcher has read its key.
func changeReachesReplica(b *testing.B, writer, reader *store.DB) {
	arrived := make(chan error, 1)
	NewMirror(writer, "pin/")
	reader.Watch("pin/", func(ctx context.Context, _ []string) error {
		_, err := reader.Get(ctx, "pin/a")
		arrived <- err
		return nil
	})
	var worst, total time.Duration
	for b.Loop() {
		// A change may come at any point between two polls.
		time.Sleep(rand.N(40 * time.Millisecond))
		start := time.Now()
		Must(b, writer.Commit(b.Context(), Put("pin/a", "x")))
		Must(b, <-arrived)
		worst, total = max(worst, time.Since(start)), total+time.Since(start)
	}
	b.ReportMetric(float64(total)/float64(b.N), "ns/op")
	b.ReportMetric(worst.Seconds()*1000, "worst-ms")
}
