package store

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"relay/internal/db"
	"relay/internal/encryption"
)

const (
	// A page of a rekey ends at the first of these. It holds one row at least, however large.
	rekeyRows  = 200
	rekeyBytes = 1 << 20
	// comparedBytes of a stored value tell whether it has been written since, as they cover its key and its nonce.
	comparedBytes = 64
)

// RekeyCursor is a place in the walk over all sealed values. Its zero value is the start.
//
// A table is walked in rounds, each up to the row that was last when it began, so that new rows cannot keep it going for ever.
// They are under the right key already, but for the copies that a replay makes. So the last round is one that changes nothing.
type RekeyCursor struct {
	// Table counts those that are finished.
	Table int
	// After is the key of the last row that was found in order. First and Last bound the round, by the key's first column.
	After       []string
	First, Last string
	InRound     bool
	Changed     bool
}

// Done reports whether the walk has ended.
func (c RekeyCursor) Done() bool { return c.Table >= len(sealedTables) }

// Position returns the table that the cursor is in, and roughly how many percent of it lie behind.
func (c RekeyCursor) Position() (table string, percent int) {
	if c.Done() {
		return "", 0
	}
	if len(c.After) > 0 {
		first, _ := strconv.ParseFloat(c.First, 64)
		last, _ := strconv.ParseFloat(c.Last, 64)
		if at, err := strconv.ParseFloat(c.After[0], 64); err == nil && last > first {
			percent = int(100 * (at - first) / (last - first))
		}
	}
	return sealedTables[c.Table].name, percent
}

// RekeyPage is one step of the walk, worked out before its transaction.
type RekeyPage struct {
	// Next stays before a page that has rows to rewrite. It is then read again, which finds
	// the rows that another writer held, and any copy that was made before the rewrite.
	Next RekeyCursor
	// Checked counts the rows that Next has passed, and Unreadable those of them with a value that no key opens.
	Checked, Unreadable int64

	rewrites []rewrite
}

// Rewrites reports whether the page has anything to store.
func (p *RekeyPage) Rewrites() bool { return len(p.rewrites) > 0 }

type rewrite struct {
	sql  string
	args []any
}

// NextPage reads the rows after a cursor, and seals those anew that are not under the key that is written with.
func (r Rekeys) NextPage(ctx context.Context, at RekeyCursor) (*RekeyPage, error) {
	table, read := sealedTables[at.Table], r.store.DB().Read
	page := &RekeyPage{Next: at}
	if !at.InRound {
		return page, table.beginRound(ctx, read, &page.Next)
	}
	rows, err := table.readPage(ctx, read, at)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", table.name, err)
	}
	var unreadable int64
	for _, row := range rows {
		change, whole := table.rewrite(r.store.codec, row)
		if change.sql != "" {
			page.rewrites = append(page.rewrites, change)
		}
		if !whole {
			unreadable++
		}
	}
	switch {
	case page.Rewrites():
		page.Next.Changed = true
	case len(rows) > 0:
		page.Next.After, page.Checked, page.Unreadable = rows[len(rows)-1].key, int64(len(rows)), unreadable
	case at.Changed:
		page.Next.InRound, page.Next.Changed = false, false
	default:
		page.Next = RekeyCursor{Table: at.Table + 1}
	}
	return page, nil
}

func (t sealedTable) keyNames() []string { return strings.Split(db.ColumnNames("", t.key), ", ") }

// keyArgs gives each part of a key the type of its column.
func (t sealedTable) keyArgs(key ...string) (args []any) {
	for i, column := range strings.Split(t.key, ",")[:len(key)] {
		if strings.HasSuffix(column, " bigint") {
			number, _ := strconv.ParseInt(key[i], 10, 64) // it was read from that column
			args = append(args, number)
		} else {
			args = append(args, key[i])
		}
	}
	return args
}

func (t sealedTable) beginRound(ctx context.Context, read db.Querier, at *RekeyCursor) error {
	var first, last *string
	err := db.Each(ctx, read, db.Into(&first, &last), fmt.Sprintf(`SELECT (SELECT min(%s) FROM %s), (SELECT max(%[1]s) FROM %[2]s)`, t.keyNames()[0], t.name))
	if first == nil || last == nil {
		*at = RekeyCursor{Table: at.Table + 1}
	} else {
		at.First, at.Last, at.InRound = *first, *last, true
	}
	return err
}

// sealedRow has a row's key, and its sealed columns as they are stored.
type sealedRow struct {
	key    []string
	values [][]byte
}

// readPage asks for the sizes first, so that it never holds much more than rekeyBytes.
func (t sealedTable) readPage(ctx context.Context, read db.Querier, at RekeyCursor) (rows []sealedRow, err error) {
	keys := strings.Join(t.keyNames(), ", ")
	args := append(t.keyArgs(at.Last), t.keyArgs(at.After...)...)
	from := fmt.Sprintf(` FROM %s WHERE %s <= $1`, t.name, t.keyNames()[0])
	if len(at.After) > 0 {
		var after []string
		for i := range at.After {
			after = append(after, "$"+strconv.Itoa(i+2))
		}
		from += fmt.Sprintf(` AND (%s) > (%s)`, keys, strings.Join(after, ", "))
	}
	from += fmt.Sprintf(` ORDER BY %s LIMIT $%d`, keys, len(args)+1)
	var names, lengths []string
	for _, column := range t.columns {
		names, lengths = append(names, column.name), append(lengths, "coalesce(length("+column.name+"), 0)")
	}
	var sizes []int64
	if err := db.Each(ctx, read, db.Collect(&sizes), `SELECT `+strings.Join(lengths, " + ")+from, append(args, int64(rekeyRows))...); err != nil {
		return nil, err
	}
	count := 0
	for total := int64(0); count < len(sizes) && (count == 0 || total+sizes[count] <= rekeyBytes); count++ {
		total += sizes[count]
	}
	err = db.Each(ctx, read, func(stored db.Row) error {
		row := sealedRow{make([]string, len(t.keyNames())), make([][]byte, len(names))}
		var fields []any
		for i := range row.key {
			fields = append(fields, &row.key[i])
		}
		for i := range row.values {
			fields = append(fields, &row.values[i])
		}
		rows = append(rows, row)
		return stored.Scan(fields...)
	}, `SELECT `+keys+`, `+strings.Join(names, ", ")+from, append(args, int64(count))...)
	return rows, err
}

// rewrite returns the statement that brings a row under the key that is written with, or none if it needs none.
// The statement waits for no lock, and does nothing if the row has changed since it was read.
func (t sealedTable) rewrite(codec *Codec, row sealedRow) (change rewrite, whole bool) {
	bind := func(value any) string {
		change.args = append(change.args, value)
		return "$" + strconv.Itoa(len(change.args))
	}
	var sets, unchanged, isRow []string
	whole = true
	for i, column := range t.columns {
		stored := row.values[i]
		sealed, current := codec.reseal(column.kind, stored)
		switch {
		case bytes.Equal(sealed, stored):
			whole = whole && current
		case column.kind == sealedBytes:
			sets = append(sets, column.name+" = "+bind(sealed))
			unchanged = append(unchanged, fmt.Sprintf("substr(%s, 1, %d) = %s", column.name, comparedBytes, bind(slices.Clone(stored[:min(len(stored), comparedBytes)]))))
		default:
			sets, unchanged = append(sets, column.name+" = "+bind(string(sealed))), append(unchanged, column.name+" = "+bind(string(stored)))
		}
	}
	if sets == nil {
		return rewrite{}, whole
	}
	for i, value := range t.keyArgs(row.key...) {
		isRow = append(isRow, t.keyNames()[i]+" = "+bind(value))
	}
	change.sql = fmt.Sprintf(`UPDATE %s SET %s WHERE %s AND %s AND (SELECT 1 FROM %[1]s WHERE %[3]s FOR UPDATE SKIP LOCKED) IS NOT NULL`,
		t.name, strings.Join(sets, ", "), strings.Join(isRow, " AND "), strings.Join(unchanged, " AND "))
	return change, whole
}

// reseal returns a stored value under the key that is written with. current is false for one that it cannot read, which it returns as it is.
func (c *Codec) reseal(kind sealedKind, stored []byte) (sealed []byte, current bool) {
	var id encryption.ID
	var wasSealed bool
	if kind == sealedBytes {
		id, wasSealed = sealedBy(stored)
	} else {
		id, _, wasSealed = parseSealed(string(stored))
	}
	if len(stored) == 0 || wasSealed && id == c.writingKey().ID() {
		return stored, true
	}
	if kind == sealedBytes {
		sealed = c.seal(stored)
		return sealed, !bytes.Equal(sealed, stored)
	}
	open, seal := c.openText, c.sealText
	switch kind {
	case sealedReason:
		seal = c.sealReason
	case sealedOrderKey:
		open, seal = c.openOrderKey, c.sealOrderKey
	}
	text := open(string(stored))
	if wasSealed && text == string(stored) {
		return stored, false
	}
	return []byte(seal(text)), true
}
