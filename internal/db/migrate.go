package db

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"regexp"
	"strings"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"

	"relay/migrations"
)

// migrationTable records the format of a relay's tables.
const migrationTable = "relay_migration"

// isFormat1Job tells the rows that format 1 put in river_job from any other application's.
const isFormat1Job = `kind = 'deliver' AND max_attempts = 1 AND args -> 'starts' IS NOT NULL`

// migrate applies our migrations, then River's. It changes nothing in a database from a newer version.
func migrate[Tx any](ctx context.Context, dialect Dialect, pool *sql.DB, driver riverdriver.Driver[Tx], schema string) error {
	if dialect == SQLite {
		if err := prepareSQLite(ctx, pool); err != nil {
			return err
		}
	}
	var steps []*goose.Migration
	for i, script := range migrationScripts(dialect) {
		steps = append(steps, goose.NewGoMigration(int64(i+1), &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, script)
			return err
		}}, nil))
	}
	gooseDialect := map[Dialect]goose.Dialect{SQLite: goose.DialectSQLite3, Postgres: goose.DialectPostgres}[dialect]
	ours, err := goose.NewProvider(gooseDialect, pool, nil,
		goose.WithGoMigrations(steps...), goose.WithTableName(migrationTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	stored, known, err := ours.GetVersions(ctx)
	if err != nil {
		return err
	}
	if err := refuseNewer(stored, known); err != nil {
		return err
	}
	rivers, err := rivermigrate.New(driver, &rivermigrate.Config{Schema: schema, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if _, err := rivers.ExistingVersions(ctx); err != nil {
		return fmt.Errorf("its queue tables cannot be read, and may be from a newer relay: run the newer version (%w)", err)
	}
	if _, err := ours.Up(ctx); err != nil {
		return err
	}
	_, err = rivers.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}

func refuseNewer(stored, known int64) error {
	if stored > known {
		return fmt.Errorf("it has format %d, from a newer relay, and this one reads up to %d: run the newer version", stored, known)
	}
	return nil
}

// migrationScripts returns the SQL of each migration. The first makes format 1, the second format 2, and so on.
func migrationScripts(dialect Dialect) []string {
	files, _ := migrations.Files.ReadDir(".") // embedded files can always be read
	scripts := make([]string, len(files))
	for i, file := range files {
		script, _ := migrations.Files.ReadFile(file.Name())
		scripts[i] = inDialect(dialect, string(script))
	}
	return scripts
}

// tablesMadeBy returns the names that scripts give to tables.
func tablesMadeBy(scripts ...string) []string {
	var tables []string
	for _, match := range regexp.MustCompile(`(?:CREATE TABLE|RENAME TO) (\w+)`).FindAllStringSubmatch(strings.Join(scripts, "\n"), -1) {
		tables = append(tables, match[1])
	}
	return tables
}

// inDialect uncomments each /* dialect: … */ of a migration.
func inDialect(dialect Dialect, script string) string {
	if dialect == SQLite {
		// Only this spelling makes the key SQLite's rowid, which saves an index.
		script = strings.ReplaceAll(script, "bigint PRIMARY KEY", "INTEGER PRIMARY KEY")
	} else {
		// Comparing bytes, as SQLite does, is far quicker in an index than the server's collation is.
		script = regexp.MustCompile(`(?m)(^ +|ADD COLUMN )\w+ +text\b`).ReplaceAllString(script, `$0 COLLATE "C"`)
	}
	return regexp.MustCompile(`(?s)/\* `+string(dialect)+`: (.*?) \*/`).ReplaceAllString(script, "$1")
}
