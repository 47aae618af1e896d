package db

import (
	"context"
	"database/sql"
)

// Querier is a pool, a connection or a transaction of database/sql.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Each runs a query and calls scan for each of its rows.
func Each(ctx context.Context, from Querier, scan func(Row) error, query string, args ...any) error {
	rows, err := from.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Into returns a scan function that reads a row into dest.
func Into(dest ...any) func(Row) error {
	return func(row Row) error { return row.Scan(dest...) }
}

// Collect returns a scan function that appends a row's one value to list.
func Collect[T any](list *[]T) func(Row) error {
	return func(row Row) error {
		var value T
		err := row.Scan(&value)
		*list = append(*list, value)
		return err
	}
}
