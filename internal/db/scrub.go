package db

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// ErrNeedsVacuum means that [DB.Scrub] has done all that it can without stopping the relay.
var ErrNeedsVacuum = errors.New("the file is too large, or has auto_vacuum: only a VACUUM removes the last traces")

// Scrub removes the last traces of deleted data from an SQLite database's
// files. On PostgreSQL, where that takes a VACUUM FULL, it does nothing.
func (db *DB) Scrub(ctx context.Context) error {
	b, ok := db.backend.(*sqliteBackend)
	if !ok {
		return nil
	}
	// Emptying the log first makes a reader that holds it fail the call before the long part.
	if err := b.emptyLog(ctx); err != nil {
		return err
	}
	if err := b.clearGaps(ctx, db.Read); err != nil {
		return fmt.Errorf("clear unused space: %w", err)
	}
	return b.emptyLog(ctx)
}

const (
	// scrubPages is how many pages are read, and at most written, at a time.
	scrubPages = 256
	// Below this many pages, no page number starts with a byte that could be taken for a b-tree page's type.
	maxScrubbedPages = 1 << 25

	selectPages = `SELECT pgno, data FROM json_each($1) JOIN sqlite_dbpage ON pgno = value`
)

// clearGaps zeroes the unused middle of each b-tree page. secure_delete zeroes
// a row where it is, but not the copy that it left there when it last changed pages.
func (b *sqliteBackend) clearGaps(ctx context.Context, read *sql.DB) error {
	var count int64
	if err := read.QueryRowContext(ctx, `PRAGMA page_count`).Scan(&count); err != nil {
		return err
	}
	// Page 1 has the file's header, and only the schema besides.
	for first := int64(2); first <= count; first += scrubPages {
		var numbers []int64
		for number := first; number < first+scrubPages && number <= count; number++ {
			numbers = append(numbers, number)
		}
		dirty, err := clearedPages(ctx, read, numbers)
		if err == nil && len(dirty) > 0 {
			err = b.rewrite(ctx, slices.Sorted(maps.Keys(dirty)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rewrite reads pages again within its transaction, since they may have changed.
func (b *sqliteBackend) rewrite(ctx context.Context, numbers []int64) error {
	tx, err := b.write.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // of no effect after the commit
	// The pointer maps of auto_vacuum would look like b-tree pages too.
	var recognisable bool
	if err := tx.QueryRow(`SELECT page_count < $1 AND auto_vacuum = 0 FROM pragma_page_count, pragma_auto_vacuum`, maxScrubbedPages).Scan(&recognisable); err != nil {
		return err
	}
	if !recognisable {
		return ErrNeedsVacuum
	}
	pages, err := clearedPages(context.WithoutCancel(ctx), tx, numbers)
	if err != nil {
		return err
	}
	for number, page := range pages {
		if _, err := tx.Exec(`UPDATE sqlite_dbpage SET data = $2 WHERE pgno = $1`, number, page); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// clearedPages returns those of the pages that had anything in their gap, without it.
func clearedPages(ctx context.Context, from Querier, numbers []int64) (map[int64][]byte, error) {
	pages := map[int64][]byte{}
	list, _ := json.Marshal(numbers) // numbers always encode
	return pages, Each(ctx, from, func(row Row) error {
		var number int64
		var page []byte
		err := row.Scan(&number, &page)
		if gap := gapOf(page); bytes.Count(gap, []byte{0}) < len(gap) {
			clear(gap)
			pages[number] = page
		}
		return err
	}, selectPages, string(list))
}

// gapOf returns the bytes between a b-tree page's cell pointers and its cells,
// and none of any other page. See sqlite.org/fileformat.html, section 1.6.
func gapOf(page []byte) []byte {
	const interiorIndex, interiorTable, leafIndex, leafTable = 2, 5, 10, 13
	header := 0
	switch {
	case len(page) == 0:
		return nil
	case page[0] == interiorIndex || page[0] == interiorTable:
		header = 12
	case page[0] == leafIndex || page[0] == leafTable:
		header = 8
	default:
		return nil
	}
	start, end := header+2*int(binary.BigEndian.Uint16(page[3:])), int(binary.BigEndian.Uint16(page[5:]))
	if start > end || end > len(page) {
		return nil
	}
	return page[start:end]
}

// emptyLog copies the write-ahead log, which holds earlier versions of pages, into the file and truncates it.
func (b *sqliteBackend) emptyLog(ctx context.Context) error {
	conn, err := b.write.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Every write waits meanwhile, so a long read, such as a backup, is not waited for.
	var timeout, busy, frames, copied int
	if err := conn.QueryRowContext(ctx, `PRAGMA busy_timeout`).Scan(&timeout); err != nil {
		return err
	}
	if _, err := conn.ExecContext(ctx, `PRAGMA busy_timeout = 100`); err != nil {
		return err
	}
	err = conn.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &copied)
	if err == nil && busy != 0 {
		err = errors.New("a reader, such as a backup, still holds the write-ahead log")
	}
	_, restoreErr := conn.ExecContext(context.WithoutCancel(ctx), fmt.Sprintf(`PRAGMA busy_timeout = %d`, timeout))
	return errors.Join(err, restoreErr)
}
