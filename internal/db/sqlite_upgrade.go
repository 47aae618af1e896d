package db

import (
	"context"
	"database/sql"
	"errors"
	"slices"
)

// restoreSQLiteRiver undoes what format 1 did to River's table. It may run any number of times.
const restoreSQLiteRiver = `DELETE FROM river_job WHERE ` + isFormat1Job + `;
	CREATE INDEX IF NOT EXISTS river_job_kind ON river_job (kind);
	CREATE UNIQUE INDEX IF NOT EXISTS river_job_unique_idx ON river_job (unique_key)
	WHERE unique_key IS NOT NULL AND unique_states IS NOT NULL AND CASE state
		WHEN 'available' THEN unique_states & (1 << 0) WHEN 'cancelled' THEN unique_states & (1 << 1)
		WHEN 'completed' THEN unique_states & (1 << 2) WHEN 'discarded' THEN unique_states & (1 << 3)
		WHEN 'pending' THEN unique_states & (1 << 4) WHEN 'retryable' THEN unique_states & (1 << 5)
		WHEN 'running' THEN unique_states & (1 << 6) WHEN 'scheduled' THEN unique_states & (1 << 7)
		ELSE 0 END >= 1`

// sqliteTables fails for a file that is another application's.
func sqliteTables(ctx context.Context, pool *sql.DB) (tables []string, err error) {
	err = Each(ctx, pool, Collect(&tables), `SELECT name FROM sqlite_schema WHERE type = 'table'`)
	if slices.Contains(tables, "river_job") && !slices.Contains(tables, migrationTable) {
		return nil, errors.New("it holds another application's River tables: give the relay a file of its own")
	}
	return tables, err
}

// prepareSQLite leaves a file that the migrators may work in.
func prepareSQLite(ctx context.Context, pool *sql.DB) error {
	if tables, err := sqliteTables(ctx, pool); err != nil || !slices.Contains(tables, "river_job") {
		return err
	}
	var isFormat1 bool
	if err := Each(ctx, pool, Into(&isFormat1), `SELECT coalesce(max(version_id), 0) = 1 FROM `+migrationTable); err != nil || !isFormat1 {
		return err
	}
	_, err := pool.ExecContext(ctx, restoreSQLiteRiver)
	return err
}
