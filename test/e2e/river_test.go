package e2e

import (
	"database/sql"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// riverJob is a row of river_job, as a user of River sees it.
type riverJob struct {
	ID                   int64
	State, Args          string
	Attempt, MaxAttempts int
	Errors               []struct{ Error string }
}

type riverPipeline struct {
	pipeline
	t    *testing.T
	sql  *sql.DB
	json string
}

func eachRiverPipeline(t *testing.T, rule string, test func(*testing.T, riverPipeline)) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		service := relaytest.NewService(t)
		relay := relaytest.Start(t, relaytest.Options{DB: dsn, Rules: pipelineRules(service.URL, "", rule)})
		asJSON := map[db.Dialect]string{db.SQLite: `json(args), json(errors)`, db.Postgres: `args::text, to_json(errors)::text`}
		test(t, riverPipeline{pipeline{relay, service}, t, testenv.SQL(t, dsn), asJSON[db.DialectOf(dsn)]})
	})
}

func (p riverPipeline) jobs() (jobs []riverJob) {
	require.NoError(p.t, db.Each(p.t.Context(), p.sql, func(row db.Row) error {
		var job riverJob
		var errors sql.NullString
		err := row.Scan(&job.ID, &job.State, &job.Attempt, &job.MaxAttempts, &job.Args, &errors)
		if err == nil && errors.Valid {
			err = json.Unmarshal([]byte(errors.String), &job.Errors)
		}
		jobs = append(jobs, job)
		return err
	}, `SELECT id, state, attempt, max_attempts, `+p.json+` FROM river_job WHERE kind = 'deliver' ORDER BY id`))
	return jobs
}

func (p riverPipeline) awaitJob(number int, state string) riverJob {
	relaytest.Until(p.t, "a job to be "+state, func() bool { jobs := p.jobs(); return len(jobs) >= number && jobs[number-1].State == state })
	require.Len(p.t, p.jobs(), number)
	return p.jobs()[number-1]
}

func TestRiverMakesTheRetriesOfOneJobUntilItIsDiscarded(t *testing.T) {
	eachRiverPipeline(t, "retries: 4, backoff: [300ms]", func(t *testing.T, p riverPipeline) {
		p.push("succeeds", `{}`)
		p.AwaitDeliveries("delivered", 1)
		require.Empty(t, p.jobs(), "a first attempt needs no job")

		p.service.Handle(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "private \x00 words", http.StatusInternalServerError)
		})
		p.push("fails", `{}`)
		job, failed := p.awaitJob(1, "discarded"), p.AwaitDeliveries("failed", 1)[0]
		require.Equal(t, [3]int{4, 4, 4}, [3]int{job.Attempt, job.MaxAttempts, len(job.Errors)})
		for _, failure := range job.Errors {
			require.Equal(t, "status_500", failure.Error)
		}
		require.Contains(t, job.Args, failed.ID)
		require.Equal(t, 5, failed.Attempts)
		require.Len(t, p.service.Hits(), 6)
		for _, hit := range p.service.Hits()[1:] {
			require.Equal(t, failed.ID, hit.Key())
		}
	})
}

func TestAJobEndsWithItsDelivery(t *testing.T) {
	eachRiverPipeline(t, "retries: 4", func(t *testing.T, p riverPipeline) {
		p.service.AnswerWith(http.StatusInternalServerError)
		p.push("1", `{}`)
		p.awaitJob(1, "scheduled")

		p.Run("replay", "1")
		require.Equal(t, 3, p.awaitJob(2, "scheduled").MaxAttempts, "a hurried retry keeps its count")
		p.Run("discard", "1")
		p.awaitJob(2, "cancelled")
		require.Equal(t, "cancelled", p.jobs()[0].State)
	})
}

func TestARuleThatGainsRetriesGetsAnotherJob(t *testing.T) {
	eachRiverPipeline(t, "retries: 1, backoff: [1s]", func(t *testing.T, p riverPipeline) {
		p.service.Handle(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Relay-Attempt") == "1" {
				p.Run("pause", "service")
			}
			w.WriteHeader(http.StatusInternalServerError)
		})
		p.push("1", `{}`)
		require.Contains(t, p.awaitJob(1, "cancelled").Errors[0].Error, "joined_destination_queue")
		p.Reload(pipelineRules(p.service.URL, "", "retries: 3, backoff: [300ms]"))
		p.Run("resume", "service")
		require.Equal(t, 2, p.awaitJob(2, "discarded").Attempt)
		require.Equal(t, 4, p.AwaitDeliveries("failed", 1)[0].Attempts)
	})
}

func TestARetryOutlivesItsJob(t *testing.T) {
	eachRiverPipeline(t, "retries: 1", func(t *testing.T, p riverPipeline) {
		p.service.AnswerWith(http.StatusInternalServerError)
		p.push("1", `{}`)
		p.awaitJob(1, "scheduled")
		p.Stop()
		// As if the job had been deleted, and its time were long past.
		_, err := p.sql.ExecContext(t.Context(), `DELETE FROM river_job; UPDATE pending SET due_at = id - 60000000; UPDATE destinations SET next_retrying = 1`)
		require.NoError(t, err)
		p.service.AnswerWith(http.StatusOK)
		p.Restart()
		p.AwaitDeliveries("delivered", 1)
	})
}
