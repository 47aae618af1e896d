package db

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"relay/internal/clock"
)

// Nodes never talk to each other. This file has all that they learn of each other from
// PostgreSQL outside its tables. SQLite has one node, so there it does nothing.

// ReadClock asks for the database's time.
func (db *DB) ReadClock(ctx context.Context) (clock.Reading, error) {
	if !db.Shared() {
		now := time.Now()
		return clock.Reading{Time: now.Round(0), Asked: now, Answered: now}, nil
	}
	// The wait for a connection is no part of the round trip.
	conn, err := db.Read.Conn(ctx)
	if err != nil {
		return clock.Reading{}, err
	}
	defer conn.Close()
	r := clock.Reading{Asked: time.Now()}
	err = conn.QueryRowContext(ctx, `SELECT clock_timestamp()`, pgx.QueryExecModeExec).Scan(&r.Time)
	r.Answered = time.Now()
	return r, err
}

// Connected returns those of the named nodes that have a connection to the database.
func (db *DB) Connected(ctx context.Context, nodes []string) (connected []string, err error) {
	err = Each(ctx, db.Read, Collect(&connected), `SELECT name FROM unnest($2::text[]) AS name
		WHERE EXISTS (SELECT FROM pg_stat_activity WHERE application_name = $1 || name)`, applicationName(""), nodes)
	return connected, err
}

// BreakFrozen ends the transactions in which the database has long waited for one of the named nodes, and reports
// whether there was one. The server's own idle timeout would miss a node that froze halfway through sending a statement.
func (db *DB) BreakFrozen(ctx context.Context, nodes []string) (broken bool, err error) {
	err = Each(ctx, db.Read, Into(&broken), `SELECT pg_terminate_backend(pid) FROM pg_stat_activity, unnest($2::text[]) AS name
		WHERE application_name = $1 || name AND xact_start IS NOT NULL AND wait_event_type = 'Client'
		AND state_change NOT BETWEEN clock_timestamp() - interval '2 seconds' AND clock_timestamp() + interval '2 seconds'`, applicationName(""), nodes)
	return broken, err
}

// AwaitSerial returns once the serial transaction that is open on a Shared database, if any, has ended.
func (db *DB) AwaitSerial(ctx context.Context) error {
	b, shared := db.backend.(*postgresBackend)
	if !shared {
		return nil
	}
	_, err := db.Read.ExecContext(ctx, `SELECT pg_advisory_xact_lock_shared($1)`, b.lockKey(serialLock))
	return err
}

// listenerIdleTimeout is how long a listener hears nothing before it tests its connection.
const listenerIdleTimeout = 5 * time.Second

// Listen calls heard with each topic that a node announces on a Shared database, until ctx ends or the connection fails.
func (db *DB) Listen(ctx context.Context, heard func(topic string)) error {
	b := db.backend.(*postgresBackend)
	conn, err := pgx.ConnectConfig(ctx, b.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for {
		// Listening again changes nothing, and so serves as the test.
		asking, cancel := context.WithTimeout(ctx, listenerIdleTimeout)
		_, err := conn.Exec(asking, "LISTEN "+b.channel())
		if cancel(); err != nil {
			return err
		}
		waiting, cancel := context.WithTimeout(ctx, listenerIdleTimeout)
		for err == nil {
			var notification *pgconn.Notification
			if notification, err = conn.WaitForNotification(waiting); err == nil {
				heard(notification.Payload)
			}
		}
		cancel()
	}
}

func (b *postgresBackend) channel() string { return fmt.Sprintf("relay_%x", uint64(b.lockKey(0))) }
