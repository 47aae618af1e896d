package service

import (
	"context"
	"slices"
	"time"

	"relay/internal/audit"
	"relay/internal/auth"
	"relay/internal/db"
	"relay/internal/history"
	"relay/internal/replay"
	"relay/internal/rules"
)

// PermissionTo returns what it takes to preview, start or cancel an action.
func PermissionTo(verb replay.Verb) auth.Permission {
	if verb == replay.Erase {
		return auth.Erase
	}
	return auth.Replay
}

func callerOf(actor auth.Actor) replay.Caller {
	return replay.Caller{Access: accessOf(actor), Entry: actor.Did("", "")}
}

func (s *Service) authorizeAction(ctx context.Context, action replay.Action) (auth.Actor, error) {
	needs := PermissionTo(action.Verb)
	if _, err := s.Authorize(ctx, needs, "jobs"); err != nil {
		return auth.Actor{}, err
	}
	return s.authorizeFilter(ctx, needs, action.Filter)
}

// Preview counts what a replay, a discard or an erasure would do.
func (s *Service) Preview(ctx context.Context, action replay.Action) (replay.Preview, error) {
	actor, err := s.authorizeAction(ctx, action)
	if err != nil {
		return replay.Preview{}, err
	}
	s.recordUnredacted(ctx, actor, action.Filter)
	return throttled(ctx, s.throttles.searches, actor, func(ctx context.Context) (replay.Preview, error) {
		return s.replay.Preview(ctx, callerOf(actor), action)
	})
}

// StartJob starts a replay, a discard or an erasure, which goes on without the caller.
func (s *Service) StartJob(ctx context.Context, action replay.Action) (replay.Job, error) {
	actor, err := s.authorizeAction(ctx, action)
	if err != nil {
		return replay.Job{}, err
	}
	job, err := s.replay.Start(ctx, callerOf(actor), action)
	if err != nil {
		// There is no job to record, but the error may tell whether the condition still picks what a preview did.
		s.recordUnredacted(ctx, actor, action.Filter)
	}
	return job, err
}

// seesJob holds for a job that touches only the actor's sources.
func seesJob(actor auth.Actor, job replay.Job) bool {
	return !actor.Limited() || len(job.Sources) > 0 && !slices.ContainsFunc(job.Sources, func(source string) bool { return !actor.Sees(source) })
}

// Jobs returns the unfinished jobs and the latest finished ones, newest first.
func (s *Service) Jobs(ctx context.Context) ([]replay.Job, error) {
	actor, err := s.Authorize(ctx, auth.Read, "jobs")
	if err != nil {
		return nil, err
	}
	jobs, err := throttled(ctx, s.throttles.reads, actor, s.replay.Jobs)
	return slices.DeleteFunc(jobs, func(job replay.Job) bool { return !seesJob(actor, job) }), err
}

// Job returns one job's progress.
func (s *Service) Job(ctx context.Context, id string) (replay.Job, error) {
	actor, err := s.Authorize(ctx, auth.Read, "jobs")
	if err != nil {
		return replay.Job{}, err
	}
	job, err := s.replay.Job(ctx, id)
	if err == nil && !seesJob(actor, job) {
		return replay.Job{}, replay.NoJob(id)
	}
	return job, err
}

// CancelJob stops a job, and takes back what it has not sent. It takes the role that starting the job does.
func (s *Service) CancelJob(ctx context.Context, id string) (replay.Job, error) {
	job, err := s.Job(ctx, id)
	if err != nil {
		return job, err
	}
	actor, err := s.Authorize(ctx, PermissionTo(job.Verb), job.ID)
	if err != nil {
		return replay.Job{}, err
	}
	return s.replay.Cancel(ctx, callerOf(actor), id)
}

// Draft is an edited set of rules. Its variables and secret files are not read.
type Draft struct {
	// Rules is the content of a rules file.
	Rules []byte `json:"rules,omitempty"`
	// Files are those of a folder of rules, in place of Rules.
	Files []rules.File `json:"files,omitempty"`
	// Since is the start of the traffic to try it on.
	Since time.Time `json:"since"`
}

// CompareRules tells what a rules file would change on recorded traffic.
func (s *Service) CompareRules(ctx context.Context, draft Draft) (replay.Comparison, error) {
	actor, err := s.Authorize(ctx, auth.Read, "rules")
	if err != nil {
		return replay.Comparison{}, err
	}
	if len(draft.Files) == 0 {
		draft.Files = []rules.File{{Name: "rules.yaml", Content: draft.Rules}}
	} else if draft.Rules != nil {
		return replay.Comparison{}, history.Invalid("give rules or files, not both")
	}
	return throttled(ctx, s.throttles.searches, actor, func(ctx context.Context) (replay.Comparison, error) {
		edited, err := rules.ParseFiles(draft.Files, rules.Options{NoSecrets: true})
		if err != nil {
			return replay.Comparison{}, history.Invalid("%w", err)
		}
		return s.replay.Compare(ctx, accessOf(actor), edited, draft.Since)
	})
}

// Backup opens a consistent copy of the SQLite database, which holds the audit entry of its own making. The caller closes it.
func (s *Service) Backup(ctx context.Context) (*db.Snapshot, error) {
	actor, err := s.Authorize(ctx, auth.Backup, "database")
	if err != nil {
		return nil, err
	}
	if !s.store.DB().Shared() {
		s.record(ctx, actor.Did(audit.Backup, "database"))
	}
	return s.store.DB().Snapshot(ctx)
}
