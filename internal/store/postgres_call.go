package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// patience is how long a statement runs before the server is asked to give it up.
// The rest of the timeout is for its answer, so that a missing standby is not taken for an outage.
func (p *postgresStore) patience(extraTimeouts int) time.Duration {
	return p.timeout*time.Duration(1+extraTimeouts) - p.timeout/4
}

// A loan is a connection from the pool.
type loan struct {
	*pgxpool.Conn
	store *postgresStore
	// spoilt says that a request to cancel may be on its way, or that the connection is broken.
	spoilt bool
}

func (p *postgresStore) borrow(ctx context.Context) (*loan, error) {
	limited, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	conn, err := p.pool.Acquire(limited)
	switch {
	case err == nil:
		return &loan{Conn: conn, store: p}, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, fmt.Errorf("%w, so %w: %w", ErrDown, errNotSent, err)
}

// run gives work its time, whether or not the caller stays: to cancel a commit could leave it on the primary alone.
func (l *loan) run(ctx context.Context, extraTimeouts int, work func(context.Context, *pgx.Conn) error) error {
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.store.patience(extraTimeouts))
	defer cancel()
	conn := l.Conn.Conn()
	err := work(limited, conn)
	l.spoilt = l.spoilt || limited.Err() != nil || conn.IsClosed()
	if _, cutShort := conn.PgConn().CustomData()[standbyWait]; cutShort {
		l.spoilt = true
		return fmt.Errorf("%w: no synchronous standby has it; bring one back", ErrUnconfirmed)
	}
	if errors.Is(err, ErrDown) {
		// The other connections may lead to a server that is no longer the primary.
		l.store.pool.Reset()
	}
	return err
}

// end frees the connection's place at once. The pool would first wait for a frozen server to say goodbye.
func (l *loan) end() {
	if !l.spoilt {
		l.Release()
		return
	}
	conn := l.Hijack()
	go conn.Close(context.Background())
}

// query runs work on any connection, and returns early if ctx ends.
func query[T any](ctx context.Context, p *postgresStore, extraTimeouts int, work func(context.Context, *pgx.Conn) (T, error)) (none T, err error) {
	l, err := p.borrow(ctx)
	if err != nil {
		return none, err
	}
	var result T
	done := make(chan error, 1)
	go func() {
		err := l.run(ctx, extraTimeouts, func(ctx context.Context, conn *pgx.Conn) (err error) {
			result, err = work(ctx, conn)
			return err
		})
		l.end()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// standbyWait is the server's routine that warns when a commit's wait for a standby is cancelled. The commit then reports success.
const standbyWait = "SyncRepWaitForLSN"

func noteWarning(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == standbyWait {
		conn.CustomData()[standbyWait] = true
	}
}

// The SQLSTATEs that have a meaning of their own.
const (
	connectionErrors = "08"
	noSuchSchema     = "3F000"
	noSuchTable      = "42P01"
	cancelled        = "57014"
)

// postgresFailure tells an outage from a server's refusal, which rolls the statement back.
func postgresFailure(err error) error {
	reply, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return nil
	// A pooler that loses its server answers with a connection error, and cannot know what ran.
	case !answered || reply.SeverityUnlocalized != "ERROR" || strings.HasPrefix(reply.Code, connectionErrors):
		return fmt.Errorf("%w: %w", ErrDown, err)
	case reply.Code == noSuchSchema || reply.Code == noSuchTable:
		return ErrNotInitialised
	case reply.Code == cancelled:
		return fmt.Errorf("%w: %w", ErrDown, errLate)
	}
	return refusedBy(err)
}
