package db

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Format 1 kept its tables wherever the connection's search path led, and used the River tables that it found there.
// The upgrade leaves the old relay_migration behind, at format 2 and with a column upgraded_to.
// The first keeps an old binary from starting, and the second leads the same --db to the tables.

// format1MigrationLock is the pair of numbers that a starting node of format 1 locks.
const format1LockClass, format1MigrationLock = 0x72656c61, 1

// formatRecord is what a relay_migration table says. Its zero value means that there is none.
type formatRecord struct {
	schema, upgradedTo string
	format             int
}

// readFormat reads the relay_migration that a name leads to.
func readFormat(ctx context.Context, conn *pgx.Conn, table string) (formatRecord, error) {
	var record formatRecord
	var err error
	if record.schema, err = schemaOf(ctx, conn, table); err != nil || record.schema == "" {
		return record, err
	}
	err = conn.QueryRow(ctx, `SELECT coalesce(max(version_id), 0), coalesce(max(to_jsonb(m) ->> 'upgraded_to'), '') FROM `+
		quoted(record.schema, migrationTable)+` m`).Scan(&record.format, &record.upgradedTo)
	return record, err
}

// schemaOf returns the schema of the table that a name leads to, or "".
func schemaOf(ctx context.Context, conn *pgx.Conn, table string) (schema string, err error) {
	err = conn.QueryRow(ctx, `SELECT coalesce((SELECT nspname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.oid = to_regclass($1)), '')`, table).Scan(&schema)
	return schema, err
}

func forbidden(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == "42501"
}

// resolveDefaultSchema returns DefaultSchema, unless a relay of format 1 had to stay where it was.
// named says that the user gave that schema with --db-schema.
func resolveDefaultSchema(ctx context.Context, conn *pgx.Conn, named bool) (string, error) {
	target, err := inspectSchema(ctx, conn, DefaultSchema)
	if err != nil || named && target.holdsRelay() {
		return DefaultSchema, err
	}
	record, err := readFormat(ctx, conn, migrationTable)
	switch {
	case forbidden(err) && (named || target.holdsRelay()):
		return DefaultSchema, nil
	case forbidden(err):
		return "", fmt.Errorf("schema %s holds a relay that the role %s may not read: connect as its owner, or start a separate relay with --db-schema",
			quoted(record.schema), quoted(target.role))
	case err != nil || record.upgradedTo != "":
		return record.upgradedTo, err
	case record.format != 1 || record.schema == DefaultSchema:
		return DefaultSchema, nil
	case target.holdsRelay():
		return "", fmt.Errorf("the database holds two relays, one in schema %s and an older one in schema %s: choose one with --db-schema",
			quoted(DefaultSchema), quoted(record.schema))
	case target.checkUsable() == nil:
		return DefaultSchema, nil
	}
	old, err := inspectFormat1(ctx, conn, record.schema)
	if err != nil || old.riverIsShared {
		return DefaultSchema, err // migrating then says what the schema lacks
	}
	return record.schema, nil
}

// oldRelay is a relay that waits for its upgrade.
type oldRelay struct {
	schema string
	// riverSchema has the River tables that it used, if it got as far as that.
	riverSchema   string
	riverIsShared bool
}

// findFormat1 returns the relay that is to be upgraded into target, or nil.
func findFormat1(ctx context.Context, conn *pgx.Conn, target schemaFacts) (*oldRelay, error) {
	table := migrationTable
	if target.holdsRelay() {
		table = quoted(target.name, migrationTable)
	} else if target.name != DefaultSchema {
		return nil, nil
	}
	record, err := readFormat(ctx, conn, table)
	if forbidden(err) && !target.holdsRelay() || err == nil && record.format != 1 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return inspectFormat1(ctx, conn, record.schema)
}

func inspectFormat1(ctx context.Context, conn *pgx.Conn, schema string) (*oldRelay, error) {
	old := &oldRelay{schema: schema}
	var err error
	if old.riverSchema, err = schemaOf(ctx, conn, quoted(schema, "river_job")); err == nil && old.riverSchema == "" {
		old.riverSchema, err = schemaOf(ctx, conn, "river_job")
	}
	if err != nil || old.riverSchema == "" {
		return old, err
	}
	// Format 1 gave its jobs their IDs, had one kind and one queue, elected no leader, and ran River's migrations after its own.
	err = conn.QueryRow(ctx, fmt.Sprintf(`
		SELECT (SELECT is_called FROM %[1]s.river_job_id_seq)
			OR EXISTS (SELECT FROM %[1]s.river_job WHERE NOT (%[3]s))
			OR EXISTS (SELECT FROM %[1]s.river_queue WHERE name <> 'default')
			OR EXISTS (SELECT FROM %[1]s.river_leader)
			OR (SELECT min(created_at) FROM %[1]s.river_migration) < (SELECT min(tstamp) FROM %[2]s)`,
		quoted(old.riverSchema), quoted(schema, migrationTable), isFormat1Job)).Scan(&old.riverIsShared)
	return old, err
}

// upgrade brings the relay to format 2 in target. It is one transaction, so a crash leaves format 1 whole.
func (old *oldRelay) upgrade(ctx context.Context, conn *pgx.Conn, target schemaFacts) error {
	if err := old.checkUpgradable(ctx, conn, target); err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock($1::int, $2::int)`, format1LockClass, format1MigrationLock); err != nil {
		return nameLockHolder(ctx, conn, format1LockClass<<32|format1MigrationLock, err)
	}
	for deadline := time.Now().Add(setupTimeout); ; time.Sleep(100 * time.Millisecond) {
		err := old.checkStopped(ctx, conn)
		if err == nil {
			break
		} else if ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
	err := pgx.BeginFunc(ctx, conn, func(pgx.Tx) error {
		// Every write of format 1 reads this table first, so no node can join after the second look.
		if _, err := conn.Exec(ctx, `LOCK TABLE `+quoted(old.schema, "writer")); err != nil {
			return err
		}
		if err := old.checkStopped(ctx, conn); err != nil {
			return err
		}
		if err := target.create(ctx, conn); err != nil {
			return err
		}
		if _, err := conn.Exec(ctx, old.script(target.name)); err != nil {
			return err
		}
		return old.restoreRiver(ctx, conn)
	})
	if err != nil {
		return fmt.Errorf("upgrade from format 1, which is left as it was: %w", err)
	}
	return nil
}

func (old *oldRelay) tables() []string { return tablesMadeBy(migrationScripts(Postgres)[0]) }

func (old *oldRelay) checkUpgradable(ctx context.Context, conn *pgx.Conn, target schemaFacts) error {
	var owner string
	var isOwner bool
	if err := conn.QueryRow(ctx, `SELECT pg_get_userbyid(relowner)::text, pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass($1)`,
		quoted(old.schema, migrationTable)).Scan(&owner, &isOwner); err != nil {
		return err
	}
	switch schema := quoted(old.schema); {
	case !isOwner:
		return fmt.Errorf("only the owner of the tables can upgrade them: start once as the role %s, or have an administrator run: GRANT %[1]s TO %s;",
			quoted(owner), quoted(target.role))
	case old.riverIsShared && old.riverSchema == target.name && target.name == DefaultSchema:
		return fmt.Errorf("the relay shares the River tables in schema %s with another application, and needs a schema of its own: "+
			"rename that schema for the application, put its new name in the search path, and start again", schema)
	case old.riverIsShared && old.riverSchema == target.name:
		return fmt.Errorf("the relay shares the River tables in schema %s with another application: start without --db-schema, and it moves to schema %s",
			schema, quoted(DefaultSchema))
	}
	harmless := old.tables()
	if !old.riverIsShared {
		harmless = append(harmless, "river_job")
	}
	return target.checkHidesNothing(ctx, conn, harmless)
}

// checkStopped fails while a node of format 1 has a connection, or had one so lately that it may be about to reconnect.
func (old *oldRelay) checkStopped(ctx context.Context, conn *pgx.Conn) error {
	// A transaction would otherwise keep seeing the sessions that it saw first.
	if _, err := conn.Exec(ctx, `SELECT pg_stat_clear_snapshot()`); err != nil {
		return err
	}
	rows, _ := conn.Query(ctx, `SELECT name FROM `+quoted(old.schema, "nodes")+`
		WHERE abs(extract(epoch FROM clock_timestamp()) - seen_at / 1e6) < 3
			OR EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'relay ' || name)
		ORDER BY name`)
	running, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil || len(running) == 0 {
		return err
	}
	return fmt.Errorf("an older relay is still running, as node %s: stop every old node, and start again. If its machine is gone, run: "+
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'relay %s';",
		strings.Join(running, " and "), strings.ReplaceAll(running[0], "'", "''"))
}

// script moves the tables to a schema, which may be their own, and applies migration 2.
func (old *oldRelay) script(schema string) string {
	record := quoted(old.schema, migrationTable)
	statements := []string{`SET LOCAL search_path = ` + quoted(schema), `INSERT INTO ` + record + ` (version_id, is_applied) VALUES (2, true)`}
	if schema != old.schema {
		for _, table := range old.tables() {
			statements = append(statements, `ALTER TABLE `+quoted(old.schema, table)+` SET SCHEMA `+quoted(schema))
		}
		statements = append(statements,
			`CREATE TABLE `+migrationTable+` (LIKE `+record+` INCLUDING ALL)`,
			`INSERT INTO `+migrationTable+` (version_id, is_applied, tstamp) SELECT version_id, is_applied, tstamp FROM `+record+` ORDER BY id`)
	}
	return strings.Join(append(statements,
		`ALTER TABLE `+record+` ADD COLUMN upgraded_to text NOT NULL DEFAULT '`+strings.ReplaceAll(schema, "'", "''")+`'`,
		migrationScripts(Postgres)[1]), ";\n")
}

// riverParts are the indexes and checks of River's that format 1 dropped from river_job.
var riverParts = [][2]string{
	{"river_job_kind", `CREATE INDEX %s ON river_job (kind)`},
	{"river_job_args_index", `CREATE INDEX %s ON river_job USING gin (args)`},
	{"river_job_metadata_index", `CREATE INDEX %s ON river_job USING gin (metadata)`},
	{"river_job_unique_idx", `CREATE UNIQUE INDEX %s ON river_job (unique_key)
		WHERE unique_key IS NOT NULL AND unique_states IS NOT NULL AND river_job_state_in_bitmask(unique_states, state)`},
	{"finalized_or_finalized_at_null", addRiverCheck + `(finalized_at IS NULL AND state NOT IN ` + endedStates + ` OR finalized_at IS NOT NULL AND state IN ` + endedStates + `)`},
	{"kind_length", addRiverCheck + `(char_length(kind) > 0 AND char_length(kind) < 128)`},
	{"queue_length", addRiverCheck + `(char_length(queue) > 0 AND char_length(queue) < 128)`},
	{"max_attempts_is_positive", addRiverCheck + `(max_attempts > 0)`},
	{"priority_in_range", addRiverCheck + `(priority >= 1 AND priority <= 4)`},
}

const (
	addRiverCheck = `ALTER TABLE river_job ADD CONSTRAINT %s CHECK `
	endedStates   = `('cancelled', 'completed', 'discarded')`
)

// restoreRiver undoes what format 1 did to the River tables that it used. They are never dropped,
// since an application that has yet to insert its first job leaves no trace in them.
func (old *oldRelay) restoreRiver(ctx context.Context, conn *pgx.Conn) error {
	if old.riverSchema == "" {
		return nil
	}
	if _, err := conn.Exec(ctx, `SET LOCAL search_path = `+quoted(old.riverSchema)+`; DELETE FROM river_job WHERE `+isFormat1Job); err != nil {
		return err
	}
	rows, _ := conn.Query(ctx, `SELECT conname::text FROM pg_constraint WHERE conrelid = 'river_job'::regclass
		UNION SELECT indexname::text FROM pg_indexes WHERE schemaname = current_schema() AND tablename = 'river_job'`)
	present, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	for _, part := range riverParts {
		if name, statement := part[0], part[1]; !slices.Contains(present, name) {
			if _, err := conn.Exec(ctx, fmt.Sprintf(statement, name)); err != nil {
				return fmt.Errorf("put %s back on %s: %w", name, quoted(old.riverSchema, "river_job"), err)
			}
		}
	}
	return nil
}
