package store

import (
	"context"
	"fmt"
	"iter"

	"github.com/jackc/pgx/v5"
)

// bulkTimeouts is the extra time of a statement that changes the schema or the whole table.
const bulkTimeouts = 9

// exec runs one statement with arguments, or several without.
func (l *loan) exec(ctx context.Context, extraTimeouts int, sql string, args ...any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return l.run(ctx, extraTimeouts, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql, args...)
		return postgresFailure(err)
	})
}

// inTransaction runs begin and then work on one connection, and rolls back unless work commits.
func (p *postgresStore) inTransaction(ctx context.Context, begin string, work func(*loan) error) error {
	l, err := p.borrow(ctx)
	if err != nil {
		return err
	}
	defer l.end()
	if err = l.exec(ctx, 0, begin); err == nil {
		err = work(l)
	}
	if isOpen := l.Conn.Conn().PgConn().TxStatus() != 'I'; isOpen && !l.spoilt {
		_ = l.exec(context.WithoutCancel(ctx), 0, "rollback") // If this fails, the connection is closed.
	}
	return err
}

const beginWriting = "begin isolation level read committed;"

func (p *postgresStore) createSchema(ctx context.Context) error {
	err := p.inTransaction(ctx, beginWriting, func(l *loan) error { return l.exec(ctx, bulkTimeouts, postgresSchema+"commit") })
	if err != nil {
		return fmt.Errorf("create the schema toolpin: %w", err)
	}
	return nil
}

func (p *postgresStore) dump(ctx context.Context, yield func(item) error) error {
	return p.inTransaction(ctx, "begin isolation level repeatable read, read only", func(l *loan) error {
		for found := (page{next: []byte(counterLetter)}); found.next != nil; {
			err := l.run(ctx, bulkTimeouts, func(ctx context.Context, conn *pgx.Conn) (err error) {
				found, err = p.readPage(ctx, conn, new(binding), found.next, []byte(pastPrefix(entryLetter)))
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
	const begin = beginWriting + "create temporary table toolpin_import (id bytea, long_name bytea, expires bigint, count bigint, value bytea) on commit drop"
	return p.inTransaction(ctx, begin, func(l *loan) error {
		bytes, records := 0, 0
		err := inBatches(items, func(batch []item, size int) error {
			bytes, records = bytes+size, records+len(batch)
			return l.stage(ctx, batch, size)
		})
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return l.run(ctx, bulkTimeouts+extraTimeouts(bytes, records), func(ctx context.Context, conn *pgx.Conn) error {
			// One message takes the lock and commits, so that a client that stalls holds up nobody.
			results, err := conn.PgConn().Exec(ctx, fmt.Sprintf("%s select toolpin.swap(%t); commit", postgresSchema, overwrite)).ReadAll()
			if err != nil {
				return postgresFailure(err)
			}
			return statusErrors[string(results[len(results)-2].Rows[0][0])]
		})
	})
}

func (l *loan) stage(ctx context.Context, batch []item, size int) error {
	var ids, longNames, values [][]byte
	var expiries, counts []int64
	for _, it := range batch {
		id, longName := identify(it.name())
		ids, longNames, values = append(ids, id), append(longNames, longName), append(values, it.value)
		expiries, counts = append(expiries, it.expires), append(counts, it.count)
	}
	return l.exec(ctx, extraTimeouts(size, len(batch)),
		"insert into pg_temp.toolpin_import select * from unnest($1::bytea[], $2::bytea[], $3::bigint[], $4::bigint[], $5::bytea[])",
		ids, longNames, expiries, counts, values)
}
