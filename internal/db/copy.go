package db

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Copy puts all of an SQLite file that no relay is using into a PostgreSQL schema that
// no relay has used, in one transaction. It returns the number of rows of each table.
func Copy(ctx context.Context, sqliteFile, postgresURL, schema string) (map[string]int64, error) {
	if _, err := os.Stat(sqliteFile); err != nil {
		return nil, fmt.Errorf("find the SQLite database: %w", err)
	}
	source, err := Open(ctx, sqliteFile, "")
	if errors.Is(err, errInUse) {
		return nil, fmt.Errorf("a relay is using %s: stop it first, or the copy would miss what arrives meanwhile", sqliteFile)
	} else if err != nil {
		return nil, err
	}
	defer source.Close()
	target, err := Open(ctx, postgresURL, schema)
	if err != nil {
		return nil, fmt.Errorf("open the target: %w", err)
	}
	defer target.Close()
	server := target.backend.(*postgresBackend)
	conn, err := connectUnprepared(ctx, server.config)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, searchPath(server.schema)+`SET statement_timeout = 0; SET synchronous_commit = on; BEGIN`); err != nil {
		return nil, err
	}
	copied, err := copyTables(ctx, source, conn)
	if err == nil {
		_, err = conn.Exec(ctx, forgetNodesAndJobs+`; COMMIT`)
	}
	return copied, err
}

// forgetNodesAndJobs has running attempts taken over as after a crash. Retries wait without a job, since River's tables are not copied.
const forgetNodesAndJobs = `DELETE FROM nodes; UPDATE id_ranges SET node = 0;
	UPDATE pending SET job = 0, stage = CASE WHEN stage <> 5 THEN stage WHEN (SELECT bulk FROM deliveries WHERE id = pending.id) THEN 2 ELSE 1 END WHERE job <> 0;
	UPDATE destinations SET next_ready = 1, next_bulk = 1 WHERE next_retrying > 0`

func copyTables(ctx context.Context, source *DB, target *pgx.Conn) (map[string]int64, error) {
	var tables []string
	if err := Each(ctx, source.Read, Collect(&tables), `SELECT name FROM sqlite_schema WHERE type = 'table' AND name = ANY($1) ORDER BY rowid`,
		tablesMadeBy(migrationScripts(SQLite)...)); err != nil {
		return nil, err
	}
	// The check runs twice. The second holds locks that keep a starting relay out, and the first avoids blocking a running one with them.
	for _, lock := range []string{``, `LOCK TABLE ` + strings.Join(tables, ", ")} {
		if _, err := target.Exec(ctx, lock); err != nil {
			return nil, err
		}
		// Every node raises an ID as it starts, so without one the schema has only what its migrations put there.
		var used bool
		if err := target.QueryRow(ctx, `SELECT max(last_id) > 0 FROM id_ranges`).Scan(&used); err != nil {
			return nil, err
		} else if used {
			return nil, errors.New("the target is not empty: a relay has used it, or a copy was made already. Give a new database, or a new --db-schema")
		}
	}
	copied := map[string]int64{}
	for _, table := range tables {
		rows, err := copyTable(ctx, source, target, table)
		if err == nil {
			_, err = target.Exec(ctx, `ANALYZE `+quoted(table))
		}
		if err != nil {
			return nil, fmt.Errorf("copy %s: %w", table, err)
		}
		copied[table] = rows
	}
	return copied, nil
}

func copyTable(ctx context.Context, source *DB, target *pgx.Conn, table string) (int64, error) {
	name := pgx.Identifier{table}
	if _, err := target.Exec(ctx, `DELETE FROM `+name.Sanitize()); err != nil {
		return 0, err
	}
	var names, types []string
	if err := Each(ctx, source.Read, func(row Row) error {
		names, types = append(names, ""), append(types, "")
		return row.Scan(&names[len(names)-1], &types[len(types)-1])
	}, `SELECT name, lower(type) FROM pragma_table_info($1) ORDER BY cid`, table); err != nil {
		return 0, err
	}
	rows, err := source.Read.QueryContext(ctx, `SELECT * FROM `+name.Sanitize())
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	values, into := make([]any, len(names)), make([]any, len(names))
	for i := range values {
		into[i] = &values[i]
	}
	return target.CopyFrom(ctx, name, names, pgx.CopyFromFunc(func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		err := rows.Scan(into...)
		for i, value := range values {
			values[i] = forPostgres(value, types[i])
		}
		return values, err
	}))
}

func forPostgres(value any, declared string) any {
	switch value := value.(type) {
	case int64:
		if declared == "boolean" {
			return value != 0
		}
	case []byte:
		if value == nil {
			return []byte{} // the driver's spelling of an empty value, which is not NULL
		}
	}
	return value
}
