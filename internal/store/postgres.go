package store

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// postgresSchema makes whatever is missing. Any number of clients may run it at once.
//
//go:embed postgres.sql
var postgresSchema string

// postgresStore is the backend on PostgreSQL. postgres.sql describes what it stores.
type postgresStore struct {
	*remote
	pool *pgxpool.Pool
	// Commits that wait for the disk have a lane of their own, so that rate limits do not wait behind them.
	durable, volatile chan *queued
	closing           chan struct{}
	stop              sync.Once
	senders           sync.WaitGroup
	// renewed is the second in which wrong settings last had the connections replaced.
	renewed atomic.Int64
}

func (p *postgresStore) Close() error {
	p.stop.Do(func() { close(p.closing) })
	p.senders.Wait()
	p.pool.Close()
	return nil
}

func (p *postgresStore) bind(ctx context.Context, mark uint64, since progress) error {
	return p.rebind(ctx, p, mark, since)
}

// The first letters of the names that are neither entries nor durable counters.
const (
	volatileLetter = "m"
	witnessLetter  = "w"
)

// maxPlainID keeps an id well within the 2,704 bytes that an index takes.
const maxPlainID = 1024

// identify returns a name's id, and the name itself where the id does not spell it.
func identify(name string) (id, longName []byte) {
	if len(name) <= maxPlainID {
		return []byte(name), nil
	}
	sum := sha256.Sum256([]byte(name))
	return append([]byte(name[:maxPlainID]), sum[:]...), []byte(name)
}

// idAfter returns the first id after a name's.
func idAfter(name string) []byte {
	id, _ := identify(name)
	return append(id, 0)
}

// arguments returns what toolpin.fence takes.
func (b *binding) arguments(more ...any) []any {
	return append([]any{b.mark, []byte(witnessLetter + b.witness), b.acknowledged.Load()}, more...)
}

// A row is a live entry or durable counter.
type row struct {
	item
	version uint64
}

func (r row) entry() Entry { return Entry{Key: r.key, Value: r.value, Version: r.version} }

// A page is the result of toolpin.read.
type page struct {
	rows []row
	// next is where the following page starts, or nil.
	next []byte
}

func (p *postgresStore) readPage(ctx context.Context, conn *pgx.Conn, fence *binding, first, past []byte) (found page, err error) {
	var (
		status           string
		clock            int64
		more             bool
		names, values    [][]byte
		versions         []uint64
		expiries, counts []int64
	)
	sql := "select * from toolpin.read($1, $2, $3, $4, $5)"
	if fence.mark == 0 {
		// The table is named first, so that a store counts as empty if that is missing, and not for want of a function.
		sql = "with needed as (select from toolpin.records) " + sql
	}
	err = conn.QueryRow(ctx, sql, fence.arguments(first, past)...).
		Scan(&status, &clock, &more, &names, &versions, &expiries, &counts, &values)
	if err != nil {
		return found, postgresFailure(err)
	}
	p.setClock(clock)
	for i, name := range names {
		it := item{key: string(name[1:]), isCounter: string(name[:1]) == counterLetter, value: values[i], count: counts[i], expires: expiries[i]}
		found.rows = append(found.rows, row{it, versions[i]})
	}
	if more {
		found.next = idAfter(string(names[len(names)-1]))
	}
	return found, statusErrors[status]
}

// read returns the rows whose ids are from first to before past.
func (p *postgresStore) read(ctx context.Context, fence *binding, first, past []byte) (rows []row, err error) {
	for first != nil {
		found, err := query(ctx, p, 0, func(ctx context.Context, conn *pgx.Conn) (page, error) {
			return p.readPage(ctx, conn, fence, first, past)
		})
		if errors.Is(err, ErrNotInitialised) && fence.mark == 0 {
			return nil, nil // A database without the schema is an empty store.
		}
		if err != nil {
			return nil, err
		}
		rows, first = append(rows, found.rows...), found.next
	}
	return rows, nil
}

func (p *postgresStore) Get(ctx context.Context, key string) (Entry, error) {
	return p.get(ctx, key, p.binding.Load())
}

func (p *postgresStore) mark(ctx context.Context) (Entry, error) {
	return p.get(ctx, markKey, new(binding))
}

func (p *postgresStore) get(ctx context.Context, key string, fence *binding) (Entry, error) {
	id, _ := identify(entryLetter + key)
	rows, err := p.read(ctx, fence, id, idAfter(entryLetter+key))
	if len(rows) == 0 {
		return Entry{Key: key}, err
	}
	return rows[0].entry(), nil
}

// Scan reads a page at a time, so a long scan may see only part of a commit made meanwhile.
func (p *postgresStore) Scan(ctx context.Context, prefix string) (entries []Entry, err error) {
	// Ids neither show nor order what lies past maxPlainID.
	start := entryLetter + prefix
	start = start[:min(len(start), maxPlainID)]
	rows, err := p.read(ctx, p.binding.Load(), []byte(start), []byte(pastPrefix(start)))
	for _, r := range rows {
		if strings.HasPrefix(r.key, prefix) {
			entries = append(entries, r.entry())
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries, err
}
