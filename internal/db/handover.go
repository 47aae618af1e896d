package db

import (
	"context"
	"sync"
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
	wake chan struct{}
	// poll is the time between fetches from the database, which find the jobs that nobody claimed.
	poll time.Duration

	mu       sync.Mutex
	open     bool
	jobs     []*rivertype.JobRow
	polledAt time.Time
}

func (h *handover) setOpen(open bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open = open
}

func (h *handover) hasRoom() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.open && len(h.jobs) < maxHandedOver
}

func (h *handover) put(job *rivertype.JobRow) {
	h.mu.Lock()
	h.jobs = append(h.jobs, job)
	h.mu.Unlock()
	h.wakeRiver()
}

func (h *handover) wakeRiver() {
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// take returns up to limit jobs, or says that it is time to ask the database.
// Jobs that are at hand put that off, but not for ever.
func (h *handover) take(limit int) (jobs []*rivertype.JobRow, poll bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.jobs) == 0 || time.Since(h.polledAt) > 2*h.poll {
		if h.polledAt = time.Now(); len(h.jobs) > 0 {
			h.wakeRiver()
		}
		return nil, true
	}
	count := min(limit, len(h.jobs))
	jobs, h.jobs = h.jobs[:count], h.jobs[count:]
	return jobs, false
}

// handoverDriver is one of River's drivers, with a handover before its fetch.
type handoverDriver[Tx any] struct {
	riverdriver.Driver[Tx]
	handover *handover
}

func (handoverDriver[Tx]) SupportsListener() bool     { return true }
func (handoverDriver[Tx]) SupportsListenNotify() bool { return false }

func (d handoverDriver[Tx]) GetListener(*riverdriver.GetListenenerParams) riverdriver.Listener {
	return listener{d.handover.wake}
}

func (d handoverDriver[Tx]) GetExecutor() riverdriver.Executor {
	return handoverExecutor{d.Driver.GetExecutor(), d.handover}
}

type handoverExecutor struct {
	riverdriver.Executor
	handover *handover
}

func (e handoverExecutor) JobGetAvailable(ctx context.Context, params *riverdriver.JobGetAvailableParams) (*riverdriver.JobGetAvailableResult, error) {
	jobs, poll := e.handover.take(params.MaxToLock)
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
