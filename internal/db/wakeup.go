package db

import (
	"context"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
)

// wakingDriver replaces River's notifications with a wake-up inside the
// process. River's own are rate-limited, polled on SQLite, and on PostgreSQL
// wake every node for a job whose payloads only one of them has at hand.
//
// Package riverdriver is outside River's compatibility promise: the tests of Queue pin what this relies on.
type wakingDriver[Tx any] struct {
	riverdriver.Driver[Tx]
	wakeups *listener
}

func (wakingDriver[Tx]) SupportsListener() bool     { return true }
func (wakingDriver[Tx]) SupportsListenNotify() bool { return false }

func (d wakingDriver[Tx]) GetListener(*riverdriver.GetListenenerParams) riverdriver.Listener {
	return d.wakeups
}

type listener struct{ inserted chan struct{} }

var jobInserted = &riverdriver.Notification{Topic: "river_insert", Payload: `{"queue":"` + river.QueueDefault + `"}`}

func (l *listener) WaitForNotification(ctx context.Context) (*riverdriver.Notification, error) {
	select {
	case <-l.inserted:
		return jobInserted, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (*listener) Close(context.Context) error            { return nil }
func (*listener) Connect(context.Context) error          { return nil }
func (*listener) Listen(context.Context, string) error   { return nil }
func (*listener) Ping(context.Context) error             { return nil }
func (*listener) Schema() string                         { return "" }
func (*listener) SetAfterConnectExec(string)             {}
func (*listener) Unlisten(context.Context, string) error { return nil }
