package history

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/payload"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/storetest"
	"relay/internal/webhook"
)

// A fixture is a real store whose attempts the test answers itself.
type fixture struct {
	*Reader
	t    testing.TB
	file string
}

func each(t *testing.T, rulesText string, test func(*testing.T, *fixture)) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) { test(t, setup(t, dsn, rulesText)) })
}

func setup(t testing.TB, dsn, rulesText string) *fixture {
	f := &fixture{t: t, file: filepath.Join(t.TempDir(), "rules.yaml")}
	require.NoError(t, os.WriteFile(f.file, []byte(rulesText), 0o600))
	live, err := rules.NewLive(f.file, rules.Options{})
	require.NoError(t, err)
	stored := storetest.Open(t, dsn, store.Config{
		ProbeInterval: time.Hour,
		Limits: func(name string) (store.Limits, bool) {
			if d := live.Current().Destinations[name]; d != nil {
				return store.Limits{Concurrency: d.Concurrency, Spacing: d.Spacing, Outage: d.Outage}, true
			}
			return store.Limits{}, false
		},
	})
	f.Reader = New(stored.Store, live)
	f.useRules(rulesText)
	return f
}

func (f *fixture) useRules(text string) {
	require.NoError(f.t, os.WriteFile(f.file, []byte(text), 0o600))
	require.NoError(f.t, f.rules.Reload())
	set := f.rules.Current()
	require.NoError(f.t, f.store.UseRules(f.t.Context(), store.Ruleset{ID: set.Ruleset, Hash: set.Hash, Conditions: set.Conditions()}))
}

// post stores an accepted request, and returns its ID. Headers are names and values in turn.
func (f *fixture) post(source, body string, headers ...string) string {
	return f.receive(webhook.Accepted, source, body, headers...)
}

func (f *fixture) receive(status webhook.RequestStatus, source, body string, headers ...string) string {
	req := &webhook.Request{
		Source: source, Status: status, ReceivedAt: time.Now(), RemoteIP: "192.0.2.1",
		Method: http.MethodPost, Header: http.Header{}, Body: []byte(body),
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	var plans []webhook.Plan
	switch status {
	case webhook.Accepted:
		p, err := payload.Of(req)
		require.NoError(f.t, err)
		plans = f.rules.Current().Plan(f.t.Context(), req, p)
	case webhook.Rejected:
		req.Reason, req.Proof = "the signature does not match", []byte("proof")
	}
	require.NoError(f.t, f.store.Receive(f.t.Context(), req, plans))
	return req.ID.Request()
}

// answer ends the running attempt of a delivery. A Pending one is retried in an hour.
func (f *fixture) answer(key string, status webhook.DeliveryStatus, code int, body string) {
	found, err := f.inquire(f.t.Context()).find(key)
	require.NoError(f.t, err)
	d := found[0].delivery
	require.Equal(f.t, webhook.Running, d.Stage)
	attempt := &webhook.Attempt{StartedAt: time.Now(), Duration: 1500 * time.Microsecond, StatusCode: code, Answer: []byte(body)}
	if status != webhook.Delivered {
		attempt.Problem = "answered " + http.StatusText(code)
	}
	require.NoError(f.t, f.store.Finish(f.t.Context(), &store.Outcome{
		Start: db.Start{Delivery: d.ID, Generation: d.Generation}, Attempt: attempt,
		Status: status, Reason: attempt.Problem, Wait: time.Hour, Unreachable: code == http.StatusBadGateway,
	}))
}

func (f *fixture) story(id string) Story {
	story, err := f.Story(f.t.Context(), id)
	require.NoError(f.t, err)
	return story
}

// delivery returns the first delivery of an event.
func (f *fixture) delivery(eventID string) DeliveryStory {
	return f.story(eventID).Events[0].Deliveries[0]
}

// all reads a list to its end.
func all[Row any](t testing.TB, list func(context.Context, Query) (Page[Row], error), query Query) []Row {
	var rows []Row
	for {
		page, err := list(t.Context(), query)
		require.NoError(t, err)
		if rows, query.Cursor = append(rows, page.Items...), page.Next; !page.More {
			return rows
		}
	}
}

func pluck[Row, Field any](rows []Row, field func(Row) Field) []Field {
	fields := []Field{}
	for _, row := range rows {
		fields = append(fields, field(row))
	}
	return fields
}

func eventID(e Event) string { return e.EventID }
