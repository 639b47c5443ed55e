package service

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"

	"toolpin/config"
	"toolpin/internal/audit"
	"toolpin/internal/guard"
	"toolpin/internal/journal"
	"toolpin/internal/keyring"
	"toolpin/internal/notify"
	"toolpin/internal/store"
	"toolpin/internal/telemetry"
)

// Offline runs use with a guard that has a config, and no state or traffic.
func Offline(ctx context.Context, cfg *config.Config, use func(*guard.Guard) error) error {
	return scratch(ctx, cfg, true, func(c *Core) error { return use(c.Guard) })
}

// Scratch runs use with a core whose state starts empty, and is thrown away.
func Scratch(ctx context.Context, cfg *config.Config, use func(*Core) error) error {
	return scratch(ctx, cfg, false, use)
}

func scratch(ctx context.Context, cfg *config.Config, assumeApproved bool, use func(*Core) error) (err error) {
	keys := keyring.Generate()
	snapshot, err := guard.Compile(cfg, keys)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "toolpin")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	closing := func(c io.Closer) { err = errors.Join(err, c.Close()) }

	embedded, err := store.Open(ctx, nil, State(dir).Store(), cfg.Limits.Counters, fingerprints(keys))
	if err != nil {
		return err
	}
	defer closing(embedded)
	log := slog.New(slog.DiscardHandler)
	j := &journal.Journal{Log: log, Notifier: notify.New(log), Telemetry: telemetry.Local()}
	if j.Audit, err = audit.Open(State(dir).Audit(), audit.Options{Keyring: keys, Log: log}); err != nil {
		return err
	}
	defer closing(j.Audit)
	c, err := NewCore(ctx, snapshot, embedded, j, assumeApproved)
	if err != nil {
		return err
	}
	return use(c)
}
