package replay

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"relay/internal/audit"
	"relay/internal/history"
	"relay/internal/jobs"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/throttle"
	"relay/internal/webhook"
)

const (
	// listedJobs is how many finished jobs are listed.
	listedJobs     = 200
	maxDifferences = 10
	firstSteps     = 50 * time.Millisecond
)

// Service previews, starts and runs actions. It is safe for concurrent use.
type Service struct {
	store      *store.Store
	archive    store.Archive
	actions    store.ActionReader
	selections store.Selections
	rules      *rules.Live
	history    *history.Reader
	logger     *slog.Logger
	maxBody    int64
	jobs       *jobs.Resumable[actionArgs]
}

// New adds a worker to the store's River client, which must not have started. maxBody is the server's --max-body.
func New(s *store.Store, rules *rules.Live, maxBody int64, logger *slog.Logger) *Service {
	service := &Service{
		store: s, archive: store.ReadArchive(s), actions: store.ReadActions(s), selections: store.SelectionsOf(s),
		rules: rules, history: history.New(s, rules),
		logger: logger, maxBody: maxBody,
	}
	service.jobs = jobs.NewResumable(s.Jobs(), worker{service})
	return service
}

// Preview is what an action would do.
type Preview struct {
	Counts Counts `json:"counts"`
	// Differences show the first few changed results.
	Differences []history.Reshaping `json:"differences"`
	// Through, given to the action, keeps it to what this preview counted.
	Through int64 `json:"through"`

	selection store.Selection
	entries   []store.SelectionEntry
	// claims has the event IDs that earlier steps would claim, and duplicates the requests that they would erase.
	claims     *store.ClaimPreview
	duplicates map[webhook.ID]bool
}

// Preview counts what an action would do, and stores that unless it is a dry run. It reads all that the action would, so it may take long.
func (s *Service) Preview(ctx context.Context, by Caller, action Action) (Preview, error) {
	t, err := s.newTask(ctx, by, action)
	if err != nil {
		return Preview{}, err
	}
	p := Preview{Counts: Counts{}, Differences: []history.Reshaping{}, claims: store.PreviewClaims(s.store), duplicates: map[webhook.ID]bool{}}
	rulesHash := s.rules.Current().Hash
	for next, err := range s.steps(ctx, t, position{}) {
		for _, row := range next.rows {
			p.entries = append(p.entries, store.SelectionEntry{Row: row})
		}
		if err == nil {
			err = cmp.Or(next.work.preview(ctx, &p), throttle.Yield(ctx))
		}
		if err != nil {
			return Preview{}, err
		}
	}
	if p.seal(t.Verb, rulesHash); t.DryRun {
		return p, nil
	}
	return p, s.selections.Save(ctx, p.selection, p.entries)
}

// Start stores an action as a job, which goes on without the caller.
func (s *Service) Start(ctx context.Context, by Caller, action Action) (Job, error) {
	if action.DryRun {
		return Job{}, history.Invalid("dry_run is for a preview, and starts no job")
	}
	newTask := s.newTask
	if action.Filter.Unredacted {
		newTask = s.withoutCondition
	}
	t, err := newTask(ctx, by, action)
	if err != nil {
		return Job{}, err
	}
	// A bad filter shows in the first page.
	for _, err := range s.walk(ctx, t, position{}) {
		if err != nil {
			return Job{}, err
		}
		break
	}
	started := row{progress: progress{Verb: t.Verb, Summary: t.spelled, Sources: t.sources(), StartedBy: t.Actor, Rejected: t.Rejected, Counts: Counts{}}}
	encoded := encode(t)
	if err := s.store.Write(ctx, func(tx *store.Tx) error {
		started.id = tx.NewID()
		started.progress.AuditEntry = tx.Audit(t.auditEntry(by.Entry, jobID(started.id)))
		created, err := store.WriteActions(tx).Create(started.id, encoded, encode(started.progress), t.Selection, stallAfter)
		if err == nil && !created {
			return ErrPreviewExpired
		}
		return err
	}); err != nil {
		return Job{}, err
	}
	s.logger.Info("started a job", "job", jobID(started.id), "action", started.progress.Summary, "actor", t.Actor)
	// River may take a poll to fetch the job, so the first steps are taken here. After an error the job takes them.
	_ = (&run{Service: s, row: started, task: *t}).selectAll(ctx, time.Now().Add(firstSteps))
	s.jobs.Start(context.WithoutCancel(ctx), actionArgs{started.id})
	return started.job(), nil
}

// Jobs returns the unfinished jobs and the latest finished ones, newest first.
func (s *Service) Jobs(ctx context.Context) ([]Job, error) {
	stored, err := s.actions.List(ctx, listedJobs)
	if err != nil {
		return nil, err
	}
	listed := []Job{}
	for _, action := range stored {
		r, err := decodeRow(action)
		if err != nil {
			return nil, err
		}
		listed = append(listed, r.job())
	}
	return listed, nil
}

// Job returns one job, or a [history.NotFoundError].
func (s *Service) Job(ctx context.Context, id string) (Job, error) {
	stored, err := s.actions.Get(ctx, parseJobID(id))
	if err != nil {
		return Job{}, err
	}
	if stored.ID == 0 {
		return Job{}, NoJob(id)
	}
	r, err := decodeRow(stored)
	return r.job(), err
}

// NoJob returns the error for an ID that names no job.
func NoJob(id string) error { return history.NotFound("no job has the ID %q: see 'relay jobs'", id) }

// Cancel stops a job, and takes back the deliveries that it
// queued and that still wait. The job is [Cancelled] once that is done.
// What has been sent, discarded or erased stays so.
func (s *Service) Cancel(ctx context.Context, by Caller, id string) (Job, error) {
	if err := s.store.Write(ctx, func(tx *store.Tx) error {
		stored, err := store.WriteActions(tx).Unfinished(parseJobID(id))
		if err != nil || stored.ID == 0 {
			return err
		}
		r, err := decodeRow(stored)
		if err != nil || r.progress.Cancelled {
			return err
		}
		r.progress.Cancelled, r.progress.CancelledBy = true, by.Entry.Actor
		entry := by.Entry
		entry.Action, entry.Target, entry.Detail = audit.CancelJob, jobID(r.id), r.progress.Summary
		entry.Counts = map[string]int64{"queued": r.progress.Queued, "ended": r.progress.Ended.Total()}
		tx.Audit(entry)
		store.WriteActions(tx).CancelExpansions(r.id)
		store.WriteActions(tx).Save(r.id, encode(r.progress), keepNothing, stallAfter)
		return nil
	}); err != nil {
		return Job{}, err
	}
	job, err := s.Job(ctx, id)
	if job.State == Cancelling {
		s.jobs.Start(ctx, actionArgs{parseJobID(id)})
	}
	return job, err
}
