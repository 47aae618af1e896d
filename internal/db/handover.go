package db

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"
)

// maxHandedOver is how many claimed jobs may wait for River. More than a few mean that its workers are all taken.
const maxHandedOver = 64

// handover passes River the jobs that this node claimed as it inserted them,
// in place of a notification and a fetch. River's own notifications are
// rate-limited, polled on SQLite, and on PostgreSQL wake every node for a job
// whose payloads only one of them has at hand.
//
// Package riverdriver is outside River's compatibility promise: the tests of Queue pin what this relies on.
type handover struct {
	jobs chan *rivertype.JobRow
	// again has River ask for jobs again, so that it is always waiting for the next.
	again chan struct{}
	// poll says when to fetch from the database, which finds the jobs that nobody claimed.
	poll         *time.Timer
	pollInterval time.Duration

	open    atomic.Bool
	stopped chan struct{}
}

func newHandover(pollInterval time.Duration) *handover {
	return &handover{
		jobs: make(chan *rivertype.JobRow, maxHandedOver), again: make(chan struct{}, 1),
		poll: time.NewTimer(0), pollInterval: pollInterval, stopped: make(chan struct{}),
	}
}

// hasRoom holds until the caller's next put, since only one transaction is open at a time.
func (h *handover) hasRoom() bool { return h.open.Load() && len(h.jobs) < cap(h.jobs) }

func (h *handover) put(job *rivertype.JobRow) { h.jobs <- job }

func (h *handover) stop() {
	if h.open.Swap(false) {
		close(h.stopped)
	}
}

// take waits for up to limit jobs, or says that it is time to ask the database.
func (h *handover) take(ctx context.Context, limit int) (jobs []*rivertype.JobRow, poll bool) {
	select {
	case first := <-h.jobs:
		for jobs = append(jobs, first); len(jobs) < limit && len(h.jobs) > 0; {
			jobs = append(jobs, <-h.jobs)
		}
	case <-h.poll.C:
		h.poll.Reset(h.pollInterval)
		poll = true
	case <-ctx.Done():
	case <-h.stopped:
		return nil, false
	}
	select {
	case h.again <- struct{}{}:
	default:
	}
	return jobs, poll
}

// handoverDriver is one of River's drivers, with a handover before its fetch.
type handoverDriver[Tx any] struct {
	riverdriver.Driver[Tx]
	handover *handover
}

func (handoverDriver[Tx]) SupportsListener() bool     { return true }
func (handoverDriver[Tx]) SupportsListenNotify() bool { return false }

func (d handoverDriver[Tx]) GetListener(*riverdriver.GetListenenerParams) riverdriver.Listener {
	return listener{d.handover.again}
}

func (d handoverDriver[Tx]) GetExecutor() riverdriver.Executor {
	return handoverExecutor{d.Driver.GetExecutor(), d.handover}
}

type handoverExecutor struct {
	riverdriver.Executor
	handover *handover
}

func (e handoverExecutor) JobGetAvailable(ctx context.Context, params *riverdriver.JobGetAvailableParams) (*riverdriver.JobGetAvailableResult, error) {
	jobs, poll := e.handover.take(ctx, params.MaxToLock)
	if poll {
		return e.Executor.JobGetAvailable(ctx, params)
	}
	return &riverdriver.JobGetAvailableResult{Jobs: jobs}, nil
}

type listener struct{ wake chan struct{} }

var jobInserted = &riverdriver.Notification{Topic: "river_insert", Payload: `{"queue":"` + river.QueueDefault + `"}`}

func (l listener) WaitForNotification(ctx context.Context) (*riverdriver.Notification, error) {
	select {
	case <-l.wake:
		return jobInserted, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (listener) Close(context.Context) error            { return nil }
func (listener) Connect(context.Context) error          { return nil }
func (listener) Listen(context.Context, string) error   { return nil }
func (listener) Ping(context.Context) error             { return nil }
func (listener) Schema() string                         { return "" }
func (listener) SetAfterConnectExec(string)             {}
func (listener) Unlisten(context.Context, string) error { return nil }
