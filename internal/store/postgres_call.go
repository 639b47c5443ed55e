package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

func (p *postgresStore) borrow(ctx context.Context) (*pgxpool.Conn, error) {
	limited, cancel := context.WithTimeout(context.WithValue(ctx, borrowing{}, true), p.timeout)
	defer cancel()
	conn, err := p.pool.Acquire(limited)
	switch {
	case err == nil:
		return conn, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, connectFailure{err}
}

// A connectFailure is an outage in which nothing was sent.
type connectFailure struct{ cause error }

func (f connectFailure) Unwrap() []error { return []error{ErrDown, errNotSent, f.cause} }

// attempts is how pgx reports its tries at each address, with TLS and without.
type attempts interface {
	error
	Unwrap() []error
}

// Error takes one line. If the server answered, as to a wrong password, the other attempts would only mislead.
func (f connectFailure) Error() string {
	tried := []error{f.cause}
	if all, ok := errors.AsType[attempts](f.cause); ok {
		tried = all.Unwrap()
	}
	var failures, answers []string
	for _, err := range tried {
		failures = append(failures, err.Error())
		if reply, answered := errors.AsType[*pgconn.PgError](err); answered {
			answers = append(answers, reply.Error())
		}
	}
	if answers != nil {
		return "the store refused the connection: " + strings.Join(slices.Compact(answers), "; ")
	}
	return fmt.Sprintf("%v, so %v: %s", ErrDown, errNotSent, strings.Join(slices.Compact(failures), "; "))
}

// run gives work its time whether or not the caller stays, since to interrupt it costs the connection.
func (p *postgresStore) run(ctx context.Context, conn *pgx.Conn, extraTimeouts int, work func(context.Context) error) error {
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.timeout*time.Duration(1+extraTimeouts))
	defer cancel()
	err := work(limited)
	if notes := conn.PgConn().CustomData(); notes[standbyWait] != nil {
		delete(notes, standbyWait)
		return fmt.Errorf("%w: no synchronous standby has it; bring one back", ErrUnconfirmed)
	}
	if conn.IsClosed() {
		// The other connections may lead to a server that is no longer the primary.
		p.pool.Reset()
	}
	return err
}

// query runs work on any connection, and returns early if ctx ends.
func query[T any](ctx context.Context, p *postgresStore, extraTimeouts int, work func(context.Context, *pgx.Conn) (T, error)) (none T, err error) {
	loan, err := p.borrow(ctx)
	if err != nil {
		return none, err
	}
	var result T
	done := make(chan error, 1)
	go func() {
		err := p.run(ctx, loan.Conn(), extraTimeouts, func(ctx context.Context) (err error) {
			result, err = work(ctx, loan.Conn())
			return err
		})
		loan.Release()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// stopWaiting ends a commit's wait for a standby, which has no timeout and holds its locks.
func (p *postgresStore) stopWaiting() {
	// If this fails, the commit times out as in an outage.
	_, _ = query(context.Background(), p, 0, func(ctx context.Context, conn *pgx.Conn) (pgconn.CommandTag, error) {
		return conn.Exec(ctx, `select pg_cancel_backend(pid) from pg_stat_activity
			where wait_event = 'SyncRep' and datname = current_database() and query like 'select * from toolpin.apply(%'`)
	})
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
	lockTimeout      = "55P03"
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
	case reply.Code == lockTimeout || reply.Code == cancelled:
		return fmt.Errorf("%w: %w", ErrDown, errLate)
	}
	return refusedBy(err)
}
