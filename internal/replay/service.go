package replay

import (
	"context"
	"log/slog"

	"relay/internal/db"
	"relay/internal/history"
	"relay/internal/rules"
	"relay/internal/store"
)

const (
	// listedJobs is how many finished jobs are listed.
	listedJobs     = 200
	maxDifferences = 10
)

// Service previews, starts and runs actions. It is safe for concurrent use.
type Service struct {
	store   *store.Store
	read    db.Querier
	rules   *rules.Live
	history *history.Reader
	logger  *slog.Logger
	maxBody int64
	// wake tells Run to look for work.
	wake chan struct{}
}

// New returns a Service, whose jobs wait until [Service.Run] is called. maxBody is the server's --max-body.
func New(store *store.Store, rules *rules.Live, maxBody int64, logger *slog.Logger) *Service {
	return &Service{
		store: store, read: store.DB().Read, rules: rules, history: history.New(store, rules),
		logger: logger, maxBody: maxBody, wake: make(chan struct{}, 1),
	}
}

// Preview is what an action would do.
type Preview struct {
	Counts Counts `json:"counts"`
	// Differences show the first few changed results.
	Differences []history.Reshaping `json:"differences"`
	// Through, given to the action, keeps it to what was stored when it was previewed.
	Through int64 `json:"through"`

	// claimed has the event IDs that earlier steps would claim, and copies the duplicates that they would erase.
	claimed map[claim]bool
	copies  map[int64]bool
}

// Preview changes nothing. It reads all that the action would, so it may take long.
func (s *Service) Preview(ctx context.Context, action Action) (Preview, error) {
	t, err := s.newTask(ctx, action)
	if err != nil {
		return Preview{}, err
	}
	p := Preview{Counts: Counts{}, Differences: []history.Reshaping{}, Through: t.Through, claimed: map[claim]bool{}, copies: map[int64]bool{}}
	for next, err := range s.steps(ctx, t, position{}) {
		if err == nil {
			err = next.work.preview(ctx, &p)
		}
		if err != nil {
			return Preview{}, err
		}
	}
	return p, nil
}

// Start stores an action as a job, which goes on without the caller.
func (s *Service) Start(ctx context.Context, action Action) (Job, error) {
	t, err := s.newTask(ctx, action)
	if err != nil {
		return Job{}, err
	}
	// A bad filter shows in the first stretch.
	for _, err := range s.walk(ctx, t, position{}) {
		if err != nil {
			return Job{}, err
		}
		break
	}
	started := row{progress: progress{Verb: t.Verb, Summary: t.summary(), Counts: Counts{}}}
	encoded := encode(t)
	if err := s.store.Write(ctx, func(tx *store.Tx) error {
		started.id = tx.NewID()
		tx.Exec(`INSERT INTO replays (id, node, revision, first_event, finished_at, task, progress) VALUES ($1, $2, 0, 0, 0, $3, $4)`,
			int64(started.id), s.store.DB().Node, encoded, encode(started.progress))
		tx.AfterCommit(s.rouse)
		return nil
	}); err != nil {
		return Job{}, err
	}
	s.logger.Info("started a job", "job", jobID(started.id), "action", started.progress.Summary)
	return started.job(), nil
}

// Jobs returns the unfinished jobs and the latest finished ones, newest first.
func (s *Service) Jobs(ctx context.Context) ([]Job, error) {
	jobs := []Job{}
	err := db.Each(ctx, s.read, func(from db.Row) error {
		var r row
		err := r.scan(from)
		jobs = append(jobs, r.job())
		return err
	}, selectRows+`WHERE finished_at = 0 OR id IN (SELECT id FROM replays ORDER BY id DESC LIMIT $1) ORDER BY id DESC`, int64(listedJobs))
	return jobs, err
}

// Job returns one job, or a [history.NotFoundError].
func (s *Service) Job(ctx context.Context, id string) (Job, error) {
	var r row
	if err := db.Each(ctx, s.read, r.scan, selectRows+`WHERE id = $1`, parseJobID(id)); err != nil {
		return Job{}, err
	}
	if r.id == 0 {
		return Job{}, history.NotFound("no job has the ID %q: see 'relay jobs'", id)
	}
	return r.job(), nil
}

// Cancel stops a job, and has this node take back the deliveries that it
// queued and that still wait. The job is [Cancelled] once that is done.
// What has been sent, discarded or erased stays so.
func (s *Service) Cancel(ctx context.Context, id string) (Job, error) {
	if err := s.store.Write(ctx, func(tx *store.Tx) error {
		var r row
		tx.Query(r.scan, selectRows+`WHERE id = $1 AND finished_at = 0`, parseJobID(id))
		if err := tx.Flush(); err != nil || r.id == 0 {
			return err
		}
		r.progress.Cancelled = true
		tx.Exec(`UPDATE replays SET node = $2, revision = revision + 1, progress = $3 WHERE id = $1`, int64(r.id), s.store.DB().Node, encode(r.progress))
		tx.AfterCommit(s.rouse)
		return nil
	}); err != nil {
		return Job{}, err
	}
	return s.Job(ctx, id)
}

func (s *Service) rouse() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}
