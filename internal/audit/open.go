package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"syscall"
	"time"

	"toolpin/internal/fair"
	"toolpin/internal/keyring"
)

// closeTimeout bounds how long Close waits for the mirror, and then for the anchor.
const closeTimeout = 3 * time.Second

// Options configures a [Log].
type Options struct {
	// Keyring is required. Its newest key authenticates new records.
	Keyring *keyring.Keyring
	// Retention is how long records are kept. Zero keeps them for ever.
	Retention time.Duration
	// FileSize is the size at which the next file is begun. Zero means 64 MiB.
	FileSize int64
	// Mirror gets each line at least once, after it is in the file. So does an
	// OTLP collector, if the standard variables ask for logs.
	Mirror io.Writer
	// Anchor stores the chain's head elsewhere, under the chain's id. It is called
	// about once a second while the log grows, and at Close.
	Anchor func(ctx context.Context, chain string, head []byte) error
	// Anchored returns what Anchor last stored for the chain, or nil. It is required with Anchor.
	Anchored func(ctx context.Context, chain string) ([]byte, error)
	// Log is told about damage, and about failures that deny no call.
	Log *slog.Logger

	// measure stands in for the disk.
	measure func(dir string) (fair.Space, error)
}

// Open continues the log in dir, or starts one. Only one process at a time can have it open.
func Open(dir string, o Options) (*Log, error) {
	if o.Keyring == nil || (o.Anchor == nil) != (o.Anchored == nil) {
		return nil, errors.New("open the audit log: it needs Keyring, and Anchor and Anchored together")
	}
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	lock, err := lockDir(dir)
	if err != nil {
		return nil, fmt.Errorf("open the audit log: %w", err)
	}
	l := &Log{
		dir: dir, options: o, lock: lock, turn: make(chan struct{}, 1),
		writer: writer{
			dir: dir, fileSize: cmp.Or(o.FileSize, 64<<20),
			records: newSigner(o.Keyring, recordPurpose), heads: newSigner(o.Keyring, headPurpose),
		},
	}
	if err := l.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("open the audit log: %w", err), l.writer.close(), lock.Close())
	}
	return l, nil
}

func lockDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s (does another toolpin use this state folder?): %w", dir, err), folder.Close())
	}
	return folder, nil
}

func (l *Log) start() error {
	w := &l.writer
	notes, err := w.resume()
	if err != nil {
		return err
	}
	l.chain, l.activity.earlier = w.head.last.chain, w.end()
	for _, note := range notes {
		l.options.Log.Warn("the audit log was "+note.Action, "detail", note.Detail)
		note.Time = time.Now().UTC()
		l.queue.push(&note)
	}
	// The notes go first, because the new head hides what they are about. On a full disk they wait for retention.
	if w.write(l.queue.bodies, true) == nil {
		l.queue.bodies = nil
	}
	notes, _ = l.removeExpired() // The chore tries again, and says what is wrong.
	for _, note := range notes {
		note.Time = time.Now().UTC()
		l.queue.push(&note)
	}
	if err := w.write(l.queue.bodies, true); err != nil {
		return err
	}
	if err := w.sync(true); err != nil {
		return err
	}
	l.queue.bodies, l.written, l.mirrored, l.sealed = nil, w.end(), w.head.Mirrored, w.sealed
	if l.collector, err = collectorFromEnv(l.chain, l.options.Log); err != nil {
		return err
	}
	if err := l.resumeBudget(); err != nil {
		return err
	}
	l.startChores()
	return nil
}

func (l *Log) startChores() {
	if l.collector != nil || l.options.Mirror != nil {
		l.mirroring = newChore("mirror the audit log", 0, l.options.Log, l.mirror)
	}
	if l.options.Anchor != nil {
		l.anchoring = newChore("anchor the audit log", syncInterval, l.options.Log, l.anchor)
	}
	if l.options.Retention > 0 {
		l.expiring = newChore("remove expired audit files", time.Minute, l.options.Log, l.expire)
		l.expiring.every = 24 * time.Hour
	}
	for _, c := range []*chore{l.mirroring, l.anchoring, l.expiring} {
		c.start()
	}
}

// Chain returns the id of this log's chain.
func (l *Log) Chain() string { return l.chain }

// Close writes what is queued, lets the mirror and the anchor catch up, and closes the files.
func (l *Log) Close() error {
	l.closing.Do(func() {
		l.expiring.stop()
		l.closeAccounts()
		_ = l.Commit() // The flush below tries again.
		l.mirroring.stop()
		l.anchoring.stop()

		l.turn <- struct{}{}
		l.flush(true)
		l.mu.Lock()
		l.closeErr, l.failure = l.failure, ErrClosed
		l.mu.Unlock()
		// A child process that is just starting shares the lock, so closing alone would not free it.
		l.closeErr = errors.Join(l.closeErr, l.writer.sync(true), l.writer.close(), syscall.Flock(int(l.lock.Fd()), syscall.LOCK_UN), l.lock.Close())
		<-l.turn
		l.collector.close()
	})
	return l.closeErr
}
