// Package retention removes what is old and finished, in steps small enough
// for live traffic to pass between them.
//
// It has two jobs. The frequent one, advance, removes the events and requests that have just passed the retention
// period. Since IDs are times, it looks at each row only once. The rare one, a round, looks again at the rows that
// had to be kept, such as events with a failed delivery, and sweeps the tables that are not in order of time.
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
	// restPerKeptRow delays the next round for each row that was kept, so that rounds stay cheap however many there are.
	restPerKeptRow = 100 * time.Microsecond
	// actionsKept is the least time that a finished action stays, so that the command which waits for it can read the result.
	actionsKept = time.Hour
	// incidentsKept is how long an incident that is over stays after its last alert. It is longer than any pause between alerts.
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
	// advancing guards swept, the ID up to which this node has swept events and requests.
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

// job wraps work so that Stop interrupts it, and so that it is skipped while the previous run on this node is still going.
func (s *Sweeper) job(busy *sync.Mutex, work func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if s.Keep == 0 || !busy.TryLock() {
			return nil
		}
		defer busy.Unlock()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.stopped, cancel)()
		// A stop or a database outage is not this job's failure: the store logs an outage, and the next job carries on.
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

// advance sweeps the events and requests that are older than Keep. It takes a range of IDs
// at a time, so that requests are removed soon after their events.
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

// round sweeps the events and requests up to swept again, and then all other tables. It returns how many rows had to be kept.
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
