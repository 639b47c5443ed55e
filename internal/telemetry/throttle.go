package telemetry

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// Each warning or error may be logged lineBurst times about one server, and then once in lineInterval.
	lineBurst    = 100
	lineInterval = time.Minute
	// maxTopics bounds the memory. Past it, further servers share a limit.
	maxTopics = 10_000
)

// Throttled returns a log that no server or caller can flood. The line after a gap says how many like it were left out.
func Throttled(log *slog.Logger) *slog.Logger {
	return slog.New(throttle{Handler: log.Handler(), topics: &topics{limits: map[topic]*lineLimit{}}})
}

type throttle struct {
	slog.Handler
	topics *topics
	server string
}

type topic struct{ message, server string }

type topics struct {
	mu     sync.Mutex
	limits map[topic]*lineLimit
}

type lineLimit struct {
	*rate.Limiter
	omitted int
}

func (t throttle) Handle(ctx context.Context, line slog.Record) error {
	if line.Level < slog.LevelWarn {
		return t.Handler.Handle(ctx, line)
	}
	for attr := range line.Attrs {
		t.note(attr)
	}
	omitted, allowed := t.topics.allow(topic{line.Message, t.server}, line.Time)
	if !allowed {
		return nil
	}
	if omitted > 0 {
		line = line.Clone()
		line.AddAttrs(slog.Int("omitted", omitted))
	}
	return t.Handler.Handle(ctx, line)
}

func (t *throttle) note(attr slog.Attr) {
	if attr.Key == "server" {
		t.server = attr.Value.String()
	}
}

func (t throttle) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		t.note(attr)
	}
	t.Handler = t.Handler.WithAttrs(attrs)
	return t
}

func (t throttle) WithGroup(name string) slog.Handler {
	t.Handler = t.Handler.WithGroup(name)
	return t
}

func (t *topics) allow(about topic, now time.Time) (omitted int, allowed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.limits[about] == nil && len(t.limits) >= maxTopics {
		about.server = ""
	}
	limit := t.limits[about]
	if limit == nil {
		limit = &lineLimit{Limiter: rate.NewLimiter(rate.Every(lineInterval), lineBurst)}
		t.limits[about] = limit
	}
	if !limit.AllowN(now, 1) {
		limit.omitted++
		return 0, false
	}
	omitted, limit.omitted = limit.omitted, 0
	return omitted, true
}
