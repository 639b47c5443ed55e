package store

import (
	"context"
	"fmt"
	"iter"

	"github.com/jackc/pgx/v5"
)

// bulkTimeouts is the extra time of a statement that changes the schema or the whole table.
const bulkTimeouts = 9

// A transaction keeps one connection for several statements.
type transaction struct {
	store *postgresStore
	conn  *pgx.Conn
}

// exec runs one statement with arguments, or several without.
func (t transaction) exec(ctx context.Context, extraTimeouts int, sql string, args ...any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return t.store.run(ctx, t.conn, extraTimeouts, func(ctx context.Context) error {
		_, err := t.conn.Exec(ctx, sql, args...)
		return postgresFailure(err)
	})
}

// transact rolls back unless work commits.
func (p *postgresStore) transact(ctx context.Context, isolation string, work func(transaction) error) error {
	loan, err := p.borrow(ctx)
	if err != nil {
		return err
	}
	defer loan.Release()
	t := transaction{p, loan.Conn()}
	// What has timed out must not run once it gets a lock.
	err = t.exec(ctx, 0, fmt.Sprintf("begin isolation level %s; set local lock_timeout = %d", isolation, p.timeout.Milliseconds()*bulkTimeouts/2))
	if err == nil {
		err = work(t)
	}
	if isOpen := t.conn.PgConn().TxStatus() != 'I'; isOpen && !t.conn.IsClosed() {
		_ = t.exec(context.WithoutCancel(ctx), 0, "rollback") // If this fails, the pool closes the connection.
	}
	return err
}

func (p *postgresStore) createSchema(ctx context.Context) error {
	err := p.transact(ctx, "read committed", func(t transaction) error { return t.exec(ctx, bulkTimeouts, postgresSchema+"commit") })
	if err != nil {
		return fmt.Errorf("create the schema toolpin: %w", err)
	}
	return nil
}

func (p *postgresStore) dump(ctx context.Context, yield func(item) error) error {
	return p.transact(ctx, "repeatable read, read only", func(t transaction) error {
		for found := (page{next: []byte(counterLetter)}); found.next != nil; {
			err := p.run(ctx, t.conn, bulkTimeouts, func(ctx context.Context) (err error) {
				found, err = p.readPage(ctx, t.conn, new(binding), found.next, []byte(pastPrefix(entryLetter)))
				return err
			})
			for i := 0; i < len(found.rows) && err == nil; i++ {
				err = yield(found.rows[i].item)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// restore stages the items first, so that a slow file does not hold up commits.
func (p *postgresStore) restore(ctx context.Context, items iter.Seq2[item, error], overwrite bool) error {
	const create = "create temporary table toolpin_import (id bytea, long_name bytea, expires bigint, count bigint, value bytea) on commit drop"
	return p.transact(ctx, "read committed", func(t transaction) error {
		if err := t.exec(ctx, 0, create); err != nil {
			return err
		}
		bytes, records := 0, 0
		err := inBatches(items, func(batch []item, size int) error {
			bytes, records = bytes+size, records+len(batch)
			return t.stage(ctx, batch, size)
		})
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return p.run(ctx, t.conn, bulkTimeouts+extraTimeouts(bytes, records), func(ctx context.Context) error {
			// One message takes the lock and commits, so that a client that stalls holds up nobody.
			results, err := t.conn.PgConn().Exec(ctx, fmt.Sprintf("%s select toolpin.swap(%t); commit", postgresSchema, overwrite)).ReadAll()
			if err != nil {
				return postgresFailure(err)
			}
			return statusErrors[string(results[len(results)-2].Rows[0][0])]
		})
	})
}

func (t transaction) stage(ctx context.Context, batch []item, size int) error {
	var ids, longNames, values [][]byte
	var expiries, counts []int64
	for _, it := range batch {
		id, longName := identify(it.name())
		ids, longNames, values = append(ids, id), append(longNames, longName), append(values, it.value)
		expiries, counts = append(expiries, it.expires), append(counts, it.count)
	}
	return t.exec(ctx, extraTimeouts(size, len(batch)),
		"insert into pg_temp.toolpin_import select * from unnest($1::bytea[], $2::bytea[], $3::bigint[], $4::bigint[], $5::bytea[])",
		ids, longNames, expiries, counts, values)
}
