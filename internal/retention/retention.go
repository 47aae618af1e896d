// Package retention removes what is old and finished, in steps small enough
// for live traffic to pass between them.
//
// IDs are times, so a frequent job follows the cutoff through events and requests, and looks at each row once.
// What it had to keep, and the tables that are not in order of time, are left to a round that comes far less often.
package retention

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"relay/internal/jobs"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/webhook"
)

const (
	// restPerKeptRow spaces the rounds so that, however much must be kept, looking at it again costs little.
	restPerKeptRow = 100 * time.Microsecond
	// actionsKept is the least time that a finished action stays, for the command that follows it to read the result.
	actionsKept = time.Hour
	// incidentsKept is how long an incident that is over stays after its last alert. It outlasts every pause between alerts.
	incidentsKept = 7 * 24 * time.Hour
	// The counts for charts stay this long.
	minuteTalliesKept = 26 * time.Hour
	hourTalliesKept   = 35 * 24 * time.Hour
)

// Sweeper keeps one database within its retention, as periodic River jobs.
type Sweeper struct {
	Store *store.Store
	Rules func() *rules.Set
	// Keep is how long after its arrival a finished event stays. With 0, nothing is removed.
	Keep time.Duration

	stopped context.Context
	stop    context.CancelFunc
	// advancing guards swept, which is how far this node has followed the cutoff.
	advancing sync.Mutex
	swept     webhook.ID
	// inRound guards nextRound.
	inRound   sync.Mutex
	nextRound time.Time
}

type (
	advanceArgs struct{}
	roundArgs   struct{}
)

func (advanceArgs) Kind() string { return "retention" }
func (roundArgs) Kind() string   { return "retention_round" }

// Schedule adds the jobs to the store's River client, which must not have started.
func (s *Sweeper) Schedule() {
	s.stopped, s.stop = context.WithCancel(context.Background())
	keep := cmp.Or(s.Keep, math.MaxInt64)
	jobs.Every(s.Store.Jobs(), min(max(keep/32, time.Second), 10*time.Second), advanceArgs{}, s.job(&s.advancing, func(ctx context.Context) error {
		return s.advance(ctx, s.Store.Now())
	}))
	jobs.Every(s.Store.Jobs(), min(max(keep/8, time.Second), 24*time.Hour), roundArgs{}, s.job(&s.inRound, s.roundIfRested))
}

// Stop interrupts this node's jobs. Call it before stopping the River client, which would wait for them.
func (s *Sweeper) Stop() { s.stop() }

// job skips its work while the last job of its kind is still at it on this node.
func (s *Sweeper) job(busy *sync.Mutex, work func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if s.Keep == 0 || !busy.TryLock() {
			return nil
		}
		defer busy.Unlock()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.stopped, cancel)()
		// The store reports the database's own trouble, and the next job goes on.
		if err := work(ctx); ctx.Err() == nil && s.Store.Ready() == nil {
			return err
		}
		return nil
	}
}

func (s *Sweeper) roundIfRested(ctx context.Context) error {
	if time.Now().Before(s.nextRound) {
		return nil
	}
	s.advancing.Lock()
	err := s.advance(ctx, s.Store.Now())
	swept := s.swept
	s.advancing.Unlock()
	if err != nil {
		return err
	}
	kept, err := s.round(ctx, swept, s.Store.Now())
	s.nextRound = time.Now().Add(time.Duration(kept) * restPerKeptRow)
	return err
}

// advance sweeps the history that has passed the cutoff, a part at a time so that requests follow their events closely.
func (s *Sweeper) advance(ctx context.Context, now time.Time) error {
	sweeps := store.SweepsOf(s.Store)
	for {
		until, err := sweeps.HistoryEnd(ctx, s.swept, webhook.IDAt(now.Add(-s.Keep)))
		if err != nil || until <= s.swept {
			return err
		}
		if _, err := s.sweep(ctx, sweeps.Events(s.swept, until), sweeps.Requests(s.swept, until)); err != nil {
			return err
		}
		s.swept = until
	}
}

// round looks again at the history that was kept up to swept, and then at all the other tables. It returns how many rows stayed.
func (s *Sweeper) round(ctx context.Context, swept webhook.ID, now time.Time) (kept int, err error) {
	sweeps := store.SweepsOf(s.Store)
	kept, err = s.sweep(ctx,
		sweeps.Events(0, swept), sweeps.Requests(0, swept), sweeps.Claims(now), sweeps.OrderKeys(now), sweeps.Rulesets(swept),
		sweeps.AuditTrail(now.Add(-s.Keep).AddDate(-1, 0, 0)), sweeps.Actions(now.Add(-max(s.Keep, actionsKept))),
		sweeps.Tallies(time.Minute, now.Add(-minuteTalliesKept)), sweeps.Tallies(time.Hour, now.Add(-hourTalliesKept)))
	if err != nil {
		return 0, err
	}
	set := s.Rules()
	if err := sweeps.RemoveUnusedNames(ctx,
		func(name string) bool { return set.Sources[name] != nil },
		func(name string) bool { return set.Destinations[name] != nil }); err != nil {
		return 0, err
	}
	return kept, sweeps.RemoveExpired(ctx, now.Add(-incidentsKept))
}
