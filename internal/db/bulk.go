package db

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Bulk is a write of many rows: one statement over arrays on PostgreSQL, and
// cached statements for fixed numbers of rows on SQLite.
//
// Its columns are listed as in "id bigint, name text". A value must be an
// int64, string, bool or []byte, for a bigint, text, boolean or bytea.
type Bulk struct {
	types []string
	// postgresRow is for one row, as an idle relay writes them, and takes its values as they are.
	postgresArrays, postgresRow string
	// sqlite has the statement for the most rows first, and that for one row last.
	sqlite []sqliteStep

	// table, names and suffix are those of an INSERT.
	table, suffix string
	names         []string
	// brief, if set, is the same INSERT with literals for the columns that have a value in usual.
	brief *Bulk
	usual []any
}

type sqliteStep struct {
	rows int
	sql  string
}

// Insert describes an INSERT. The suffix may be an ON CONFLICT clause.
func Insert(table, columns, suffix string) *Bulk {
	names, types := splitColumns(columns)
	return newInsert(table, names, types, "", suffix)
}

// newInsert takes more names than types if literals is set. That lists the values of the remaining columns, as in ", 0, NULL".
func newInsert(table string, names, types []string, literals, suffix string) *Bulk {
	into := fmt.Sprintf("INTO %s (%s)", table, strings.Join(names, ", "))
	b := &Bulk{
		table: table, suffix: suffix, names: names, types: types,
		postgresArrays: fmt.Sprintf("INSERT %s %s %s", into, selectArrays(types, literals), suffix),
		postgresRow:    fmt.Sprintf("INSERT %s %s %s", into, selectRow(types, literals), suffix),
	}
	// Any error ends the transaction, so FAIL spares SQLite a journal for undoing the statement alone.
	b.sqlite = inSteps("INSERT OR FAIL "+into+" VALUES ", "(?"+strings.Repeat(", ?", len(types)-1)+literals+")", " "+suffix)
	return b
}

func inSteps(before, row, after string) (steps []sqliteStep) {
	for _, rows := range []int{16, 4, 1} {
		steps = append(steps, sqliteStep{rows, before + row + strings.Repeat(", "+row, rows-1) + after})
	}
	return steps
}

// Usually names the values that most rows of an INSERT have, as in "tries = 0, item = NULL".
// If all the rows of a write have them, they are sent as literals, which is quicker than as parameters.
func (b *Bulk) Usually(values string) *Bulk {
	b.usual = make([]any, len(b.names))
	var fixed []string
	var literals strings.Builder
	for pair := range strings.SplitSeq(values, ",") {
		name, literal, _ := strings.Cut(strings.TrimSpace(pair), " = ")
		b.usual[slices.Index(b.names, name)], fixed = parseLiteral(literal), append(fixed, name)
		literals.WriteString(", " + literal)
	}
	var names, types []string
	for i, usual := range b.usual {
		if usual == nil {
			names, types = append(names, b.names[i]), append(types, b.types[i])
		}
	}
	b.brief = newInsert(b.table, append(names, fixed...), types, literals.String(), b.suffix)
	return b
}

// null stands for a nil []byte where values are compared.
type null struct{}

func parseLiteral(literal string) any {
	if number, err := strconv.ParseInt(literal, 10, 64); err == nil {
		return number
	}
	switch literal {
	case "NULL":
		return null{}
	case "true", "false":
		return literal == "true"
	}
	return strings.Trim(literal, "'")
}

// shorten returns b.brief and its values if every row has the usual ones. It then overwrites values.
func (b *Bulk) shorten(values []any) (*Bulk, []any) {
	if b.brief == nil {
		return b, values
	}
	for row := range slices.Chunk(values, len(b.usual)) {
		for i, value := range row {
			if bytes, isBytes := value.([]byte); isBytes && bytes == nil {
				value = null{}
			}
			if b.usual[i] != nil && b.usual[i] != value {
				return b, values
			}
		}
	}
	kept := values[:0]
	for row := range slices.Chunk(values, len(b.usual)) {
		for i, value := range row {
			if b.usual[i] == nil {
				kept = append(kept, value)
			}
		}
	}
	return b.brief, kept
}

// Upsert describes an INSERT that overwrites the row with the same first column.
func Upsert(table, columns string) *Bulk {
	names, _ := splitColumns(columns)
	return Insert(table, columns, fmt.Sprintf("ON CONFLICT (%s) DO UPDATE SET %s",
		names[0], eachColumn(names[1:], "%[1]s = excluded.%[1]s")))
}

// Update describes an UPDATE of the rows that the last column identifies.
func Update(table, columns string) *Bulk {
	names, types := splitColumns(columns)
	changed, key := names[:len(names)-1], names[len(names)-1]
	from := func(rows string) string {
		return fmt.Sprintf("UPDATE %[1]s SET %[2]s FROM (%[3]s) AS given (%[4]s) WHERE %[1]s.%[5]s = given.%[5]s",
			table, eachColumn(changed, "%[1]s = given.%[1]s"), rows, strings.Join(names, ", "), key)
	}
	return &Bulk{
		types: types, postgresArrays: from(selectArrays(types, "")), postgresRow: from(selectRow(types, "")),
		sqlite: []sqliteStep{{1, fmt.Sprintf("UPDATE %s SET %s WHERE %s = ?", table, eachColumn(changed, "%s = ?"), key)}},
	}
}

// Delete describes a DELETE of the rows that a bigint column identifies.
func Delete(table, key string) *Bulk {
	return &Bulk{
		types:          []string{"bigint"},
		postgresArrays: fmt.Sprintf("DELETE FROM %s WHERE %s AND %s = ANY($1::bigint[])", table, assumptionHolds, key),
		postgresRow:    fmt.Sprintf("DELETE FROM %s WHERE %s AND %s = $1", table, assumptionHolds, key),
		sqlite:         inSteps(fmt.Sprintf("DELETE FROM %s WHERE %s IN (", table, key), "?", ")"),
	}
}

// Values returns an empty list with room for the values of that many rows.
func (b *Bulk) Values(rows int) []any { return make([]any, 0, rows*len(b.types)) }

// ColumnNames turns a Bulk's columns into a list to SELECT, each name behind prefix.
func ColumnNames(prefix, columns string) string { return EachColumn(prefix+"%s", columns) }

// EachColumn turns a Bulk's columns into a list, each name in format.
func EachColumn(format, columns string) string {
	names, _ := splitColumns(columns)
	return eachColumn(names, format)
}

func splitColumns(columns string) (names, types []string) {
	for column := range strings.SplitSeq(columns, ",") {
		words := strings.Fields(column)
		names, types = append(names, words[0]), append(types, words[1])
	}
	return names, types
}

func eachColumn(names []string, format string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = fmt.Sprintf(format, name)
	}
	return strings.Join(parts, ", ")
}

// In FROM, unnest would copy each array into a store of its own, at a cost that dwarfs a small write.
func selectArrays(types []string, literals string) string {
	return selectEach(types, "unnest($%d::%s[])", literals)
}

func selectRow(types []string, literals string) string { return selectEach(types, "$%d::%s", literals) }

func selectEach(types []string, format, literals string) string {
	parameters := make([]string, len(types))
	for i, name := range types {
		parameters[i] = fmt.Sprintf(format, i+1, name)
	}
	return "SELECT " + strings.Join(parameters, ", ") + literals + " WHERE " + assumptionHolds
}
