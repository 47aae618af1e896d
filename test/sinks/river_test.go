package sinks_test

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/stretchr/testify/require"

	"relay/internal/webhook"
	"relay/test/chaos/fault"
	"relay/test/sinks/servers"
)

// application has a stock River, on a server that loses in a crash every commit that did not ask to be flushed.
type application struct {
	t      testing.TB
	server *fault.Postgres
}

func newApplication(t testing.TB) *application {
	dir, err := os.MkdirTemp("", "relay-river") // PostgreSQL's user could not enter the test's own
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	a := &application{t, fault.NewPostgres(t, &fault.Disk{Dir: dir})}
	servers.MigrateRiver(t, a.server.DSN)
	a.execute("CHECKPOINT")
	return a
}

func (a *application) connect() *pgxpool.Pool {
	pool, err := pgxpool.New(a.t.Context(), a.server.DSN)
	require.NoError(a.t, err)
	return pool
}

func (a *application) execute(statement string) {
	pool := a.connect()
	defer pool.Close()
	_, err := pool.Exec(a.t.Context(), statement)
	require.NoError(a.t, err)
}

func (a *application) Keys() string { return servers.RiverKeys(a.server.DSN) }
func (a *application) Kill()        { a.server.Crash() }
func (a *application) Restart()     { a.server.Start() }

func (a *application) received() (messages []message) {
	pool := a.connect()
	defer pool.Close()
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{})
	require.NoError(a.t, err)
	list, err := client.JobList(a.t.Context(), river.NewJobListParams().Kinds("shop_event").Queues("hooks").First(10_000))
	require.NoError(a.t, err)
	for _, job := range list.Jobs {
		var args struct {
			Key  string
			Body json.RawMessage
		}
		require.NoError(a.t, json.Unmarshal(job.EncodedArgs, &args))
		messages = append(messages, message{header: http.Header{"Idempotency-Key": {args.Key}}, body: string(args.Body)})
	}
	return messages
}

func (a *application) refusals(t *testing.T) {
	requireOutage(t, strings.Replace(a.Keys(), "queue:", "schema: absent, queue:", 1), webhook.CodeUnroutable)
	requireOutage(t, strings.Replace(a.Keys(), "postgres://postgres:", "postgres://postgres:wrong-password", 1), webhook.CodeDenied)
	send := servers.Sender(t, a.Keys())
	for _, body := range []string{"a=1", `["\u0000"]`, `["\ud800"]`, `[1e999999]`} {
		result := send(servers.NewMessage(body))
		require.Equal(t, webhook.CodeUnfit, result.Attempt.Code, "%s: %s", body, result.Attempt.Problem)
		require.True(t, result.NoRetry)
	}

	// Trouble of the whole database is no fault of the message, though its SQLSTATE is of the same class.
	requireOutage(t, strings.Replace(a.Keys(), "sslmode=disable", "sslmode=disable&timezone=Nowhere", 1), webhook.CodeBroker)
	a.execute("SELECT setval('river_job_id_seq', 9223372036854775807)")
	requireOutage(t, a.Keys(), webhook.CodeBroker)
}
