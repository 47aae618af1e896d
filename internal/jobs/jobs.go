// Package jobs sets up the relay's River client. River retries deliveries, and runs housekeeping and bulk actions.
//
// River stores a job's arguments and errors as JSON, where neither erasure nor encryption
// reaches. So arguments hold only IDs and names, and errors only a [webhook.Code].
package jobs

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"relay/internal/db"
	"relay/internal/webhook"
)

// The queues. Each polls by itself, so there are few.
const (
	// Retries has the jobs of kind "deliver".
	Retries = "retries"
	// Background has all others.
	Background = river.QueueDefault
)

var queues = map[string]river.QueueConfig{Retries: {MaxWorkers: 1000}, Background: {MaxWorkers: 32}}

const (
	// PollInterval is how late a job may start.
	PollInterval = 250 * time.Millisecond
	// endedJobsKept is short because history is in the relay's own tables.
	endedJobsKept = 10 * time.Minute
	// jobTimeout outlasts the longest timeout that a destination can have.
	jobTimeout = 70 * time.Minute
)

// Client is one node's River. Add workers and periodic jobs before Start.
type Client struct {
	db.River
	workers *river.Workers
}

// New sets River up. Stop gives running jobs the grace period before it cancels them.
func New(database *db.DB, logger *slog.Logger, grace time.Duration) (*Client, error) {
	c := &Client{workers: river.NewWorkers()}
	var err error
	c.River, err = database.NewRiver(&river.Config{
		Logger:     slog.New(warningsOnly{logger.Handler()}),
		Workers:    c.workers,
		Queues:     queues,
		Middleware: []rivertype.Middleware{onlyCodes(logger)},
		// A due retry sends no notification, so polling is needed anyway, and listening would only add load.
		PollOnly:            true,
		FetchPollInterval:   PollInterval,
		FetchCooldown:       20 * time.Millisecond,
		JobTimeout:          jobTimeout,
		SoftStopTimeout:     grace,
		SkipUnknownJobCheck: true,

		CancelledJobRetentionPeriod: endedJobsKept,
		CompletedJobRetentionPeriod: endedJobsKept,
		DiscardedJobRetentionPeriod: endedJobsKept,
	})
	return c, err
}

// AddWorker has worker do the jobs of one kind.
func AddWorker[Args river.JobArgs](c *Client, worker river.Worker[Args]) {
	river.AddWorker(c.workers, worker)
}

// Every has River's leader insert a job at intervals, and as soon as it is elected. The job gets one attempt,
// since the next is never far. Two may overlap, and one that a crash cuts short stays "running" for long, so work must allow for both.
func Every[Args river.JobArgs](c *Client, interval time.Duration, args Args, work func(context.Context) error) {
	AddWorker(c, river.WorkFunc(func(ctx context.Context, _ *river.Job[Args]) error { return work(ctx) }))
	c.PeriodicJobs().Add(river.NewPeriodicJob(river.PeriodicInterval(interval),
		func() (river.JobArgs, *river.InsertOpts) { return args, &river.InsertOpts{MaxAttempts: 1} },
		&river.PeriodicJobOpts{RunOnStart: true}))
}

// WorkWhile has this node fetch jobs only while fit reports true, until ctx ends. Call it after Start.
func (c *Client) WorkWhile(ctx context.Context, fit func() bool) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for working := true; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if fit() == working {
			continue
		}
		working = !working
		// Either call fails only while the client is stopping.
		for name, config := range queues {
			if working {
				_ = c.Queues().Add(name, config)
			} else {
				_ = c.Queues().Remove(ctx, name)
			}
		}
	}
}

// Failure is an error that River may store.
type Failure webhook.Code

func (f Failure) Error() string { return string(f) }

// onlyCodes logs the text of any other error or panic, and keeps it from River.
// It may quote a payload, and on PostgreSQL one NUL in it would stop all jobs from completing.
func onlyCodes(logger *slog.Logger) river.WorkerMiddlewareFunc {
	return func(ctx context.Context, job *rivertype.JobRow, work func(context.Context) error) (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				logger.Error("panic in a job", "kind", job.Kind, "cause", cause, "stack", string(debug.Stack()))
				err = Failure(webhook.CodeInternal)
			}
		}()
		err = work(ctx)
		_, coded := errors.AsType[Failure](err)
		_, snoozed := errors.AsType[*river.JobSnoozeError](err)
		switch {
		case err == nil || coded || snoozed:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		}
		logger.Warn("a background job was interrupted", "kind", job.Kind, "error", err)
		if _, cancelled := errors.AsType[*river.JobCancelError](err); cancelled {
			return river.JobCancel(Failure(webhook.CodeOther))
		}
		return Failure(webhook.CodeOther)
	}
}

// warningsOnly keeps River's routine messages out of the log.
type warningsOnly struct{ slog.Handler }

func (warningsOnly) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
