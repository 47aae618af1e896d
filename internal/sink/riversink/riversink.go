// Package riversink delivers as a job in another application's River. It only inserts, and migrates nothing.
package riversink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"

	"relay/internal/payload"
	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/sink/broker"
	"relay/internal/webhook"
)

// args are a job's arguments. River deduplicates a repeated attempt, but not a deliberate replay.
type args struct {
	Key    string          `json:"key" river:"unique"`
	Replay int             `json:"replay" river:"unique"`
	Body   json.RawMessage `json:"body"`
	kind   string
}

func (a args) Kind() string { return a.kind }

type riverSink struct {
	link  broker.Link[*client]
	batch broker.Batcher[river.InsertManyParams]
}

type client struct {
	*river.Client[pgx.Tx]
	pool *pgxpool.Pool
}

// New returns the sink of a destination that has river.
func New(to *rules.Destination) sink.Sink {
	s := &riverSink{}
	s.link.Dial = func(context.Context) (*client, error) { return newClient(to.River) }
	s.link.Hangup = func(c *client) { c.pool.Close() }
	s.batch = broker.Batcher[river.InsertManyParams]{Calls: 2, MaxItems: 500, MaxBytes: 1 << 20, Together: s.together, Alone: s.alone}
	return s
}

func newClient(to *rules.River) (*client, error) {
	config, err := pgxpool.ParseConfig(string(to.URL))
	if err != nil {
		return nil, err
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = broker.ConnectTimeout
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	inserter, err := river.NewClient(riverpgxv5.New(pool), &river.Config{Schema: to.Schema, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		pool.Close()
	}
	return &client{inserter, pool}, err
}

func (s *riverSink) Close() { s.link.Close() }

func (s *riverSink) Send(ctx context.Context, message *webhook.Message, to *rules.Destination, _ *rules.Source) sink.Result {
	return broker.Send(message, to, func(m *broker.Message) (string, error) {
		body := payload.Deferred(m.Header, func() []byte { return m.Body }).JSON()
		if body == nil {
			return "", &broker.Fault{Code: webhook.CodeUnfit, Detail: "a job's body must be JSON; transform: . makes JSON of a form or of text"}
		}
		receipt, err := s.batch.Send(ctx, river.InsertManyParams{
			Args:       args{Key: m.Key, Replay: m.Replays, Body: body, kind: to.River.Kind},
			InsertOpts: &river.InsertOpts{Queue: to.River.Queue, UniqueOpts: river.UniqueOpts{ByArgs: true}},
		}, len(body))
		return receipt, explain(err)
	})
}

// An application may let commits return before they are on disk. The relay must not call that delivered.
const beginDurably = `BEGIN; SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

func (s *riverSink) insert(ctx context.Context, jobs []river.InsertManyParams) ([]*rivertype.JobInsertResult, error) {
	c, err := s.link.Get(ctx)
	if err != nil {
		return nil, err
	}
	tx, err := c.pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: beginDurably})
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback(ctx) }() // does nothing after the commit
	results, err := c.InsertManyTx(ctx, tx, jobs)
	if err != nil {
		return nil, err
	}
	return results, tx.Commit(ctx)
}

func (s *riverSink) alone(ctx context.Context, job river.InsertManyParams) (string, error) {
	results, err := s.insert(ctx, []river.InsertManyParams{job})
	if err != nil {
		return "", err
	}
	return receipt(results[0]), nil
}

func (s *riverSink) together(ctx context.Context, jobs []river.InsertManyParams) []string {
	receipts := make([]string, len(jobs))
	// After an error each is sent alone, and gets its own.
	if results, err := s.insert(ctx, jobs); err == nil {
		for i, result := range results {
			receipts[i] = receipt(result)
		}
	}
	return receipts
}

func receipt(result *rivertype.JobInsertResult) string {
	if result.UniqueSkippedAsDuplicate {
		return fmt.Sprintf("job %d was there already", result.Job.ID)
	}
	return fmt.Sprintf("job %d", result.Job.ID)
}

// explain goes by SQLSTATE. It leaves out an error's detail, which may quote the body.
// Only the codes of jsonb's parser are final: their classes also hold trouble of the whole database, such as a spent sequence.
func explain(err error) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	fault := &broker.Fault{Code: webhook.CodeBroker, Detail: refusal.Message}
	switch code := refusal.Code; {
	case code == "22P05", code == "22P02", code == "22021", code == "22003": // \u0000, half a surrogate pair, bad UTF-8, a huge number
		fault.Code = webhook.CodeUnfit
	case code == "54001", code == "54000" && strings.Contains(refusal.Message, "jsonb"): // too deep, or too long
		fault.Code = webhook.CodeTooLarge
	case strings.HasPrefix(code, "28"), code == "42501":
		fault.Code = webhook.CodeDenied
	case strings.HasPrefix(code, "42"), code == "3F000":
		fault.Code = webhook.CodeUnroutable
		fault.Detail += "; check schema, and that River's migrations are up to date"
	}
	return fault
}
