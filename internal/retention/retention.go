// Package retention removes what is old and finished, in steps small enough
// for live traffic to pass between them.
//
// IDs are times, so the front of the sweep follows the cutoff through events
// and requests, and looks at each row once. What it had to keep, and the tables
// that are not in order of time, are left to a round that comes far less often.
package retention

import (
	"context"
	"log/slog"
	"time"

	"relay/internal/backoff"
	"relay/internal/db"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/webhook"
)

const (
	// restPerKeptRow spaces the rounds so that, however much must be kept, looking at it again costs little.
	restPerKeptRow = 100 * time.Microsecond
	// batchSpread is more than the IDs of a request and of its events differ by.
	batchSpread = webhook.ID(100_000)
)

// Sweeper keeps one database within its retention. Every node may run one: the oldest does the work.
type Sweeper struct {
	Store *store.Store
	Rules func() *rules.Set
	// Keep is how long after its arrival a finished event stays. With 0, nothing is removed.
	Keep   time.Duration
	Logger *slog.Logger

	// swept is how far the front has come.
	swept webhook.ID
}

// Run sweeps until ctx ends.
func (s *Sweeper) Run(ctx context.Context) {
	if s.Keep == 0 {
		return
	}
	// A round is on its own goroutine, so that a long one does not hold up the front.
	fronts := make(chan webhook.ID)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for front := range fronts {
			kept, err := s.round(ctx, front, time.Now())
			if s.report(ctx, err); err == nil {
				backoff.Sleep(ctx, max(min(s.Keep/8, 24*time.Hour), time.Duration(kept)*restPerKeptRow))
			}
		}
	}()
	defer func() { close(fronts); <-ended }()

	for backoff.Sleep(ctx, min(max(s.Keep/32, 250*time.Millisecond), 10*time.Second)) {
		var oldest string
		var now time.Time // by the database's clock, which gave out the IDs
		err := read(ctx, s.Store, db.Into(&oldest, store.TimeInto(&now)), `SELECT name, seen_at FROM nodes ORDER BY started_at, name LIMIT 1`)
		if s.report(ctx, err); oldest != s.Store.DB().Node || s.Store.Ready() != nil {
			continue
		}
		s.report(ctx, s.advance(ctx, now))
		select {
		case fronts <- s.swept:
		default:
		}
	}
}

func (s *Sweeper) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && s.Store.Ready() == nil {
		s.Logger.Warn("retention was interrupted, and will go on", "error", err)
	}
}

// advance moves the front up to the cutoff, a stretch at a time so that requests follow their events closely.
func (s *Sweeper) advance(ctx context.Context, now time.Time) error {
	cutoff := webhook.IDAt(now.Add(-s.Keep))
	if err := read(ctx, s.Store, lowerTo(&cutoff), selectReplayed); err != nil {
		return err
	}
	for s.swept < cutoff {
		until := cutoff
		if err := read(ctx, s.Store, lowerTo(&until),
			`SELECT id FROM events WHERE id > $1 ORDER BY id LIMIT 1 OFFSET 20000`, int64(s.swept)); err != nil {
			return err
		}
		if _, err := s.sweepHistory(ctx, s.swept, until); err != nil {
			return err
		}
		s.swept = until
	}
	return nil
}

// round looks again at what the front has kept, and then at all the other tables. It returns how many rows stayed.
func (s *Sweeper) round(ctx context.Context, front webhook.ID, now time.Time) (kept int, err error) {
	for _, sweep := range []func() (int, error){
		func() (int, error) { return s.sweepHistory(ctx, 0, front) },
		func() (int, error) { return s.sweepClaims(ctx, now) },
		func() (int, error) { return s.sweepOrderKeys(ctx, now) },
		func() (int, error) { return s.sweepRulesets(ctx, front) },
		func() (int, error) { return s.sweepReplays(ctx, now) },
		func() (int, error) { return 0, s.sweepTallies(ctx, now) },
		func() (int, error) { return 0, s.sweepLeftovers(ctx, now) },
	} {
		stayed, err := sweep()
		if err != nil {
			return 0, err
		}
		kept += stayed
	}
	return kept, nil
}

// lowerTo returns a scan function that lowers limit to the ID in a row.
func lowerTo(limit *webhook.ID) func(db.Row) error {
	return func(row db.Row) error {
		var id int64
		err := row.Scan(&id)
		*limit = min(*limit, webhook.ID(id))
		return err
	}
}
