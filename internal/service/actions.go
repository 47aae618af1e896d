package service

import (
	"context"
	"time"

	"relay/internal/db"
	"relay/internal/history"
	"relay/internal/replay"
	"relay/internal/rules"
)

// Preview counts what a replay, a discard or an erasure would do.
func (s *Service) Preview(ctx context.Context, action replay.Action) (replay.Preview, error) {
	return s.replay.Preview(ctx, action)
}

// StartJob starts a replay, a discard or an erasure, which goes on without the caller.
func (s *Service) StartJob(ctx context.Context, action replay.Action) (replay.Job, error) {
	return s.replay.Start(ctx, action)
}

// Jobs returns the unfinished jobs and the latest finished ones, newest first.
func (s *Service) Jobs(ctx context.Context) ([]replay.Job, error) { return s.replay.Jobs(ctx) }

// Job returns one job's progress.
func (s *Service) Job(ctx context.Context, id string) (replay.Job, error) {
	return s.replay.Job(ctx, id)
}

// CancelJob stops a job, and takes back what it has not sent.
func (s *Service) CancelJob(ctx context.Context, id string) (replay.Job, error) {
	return s.replay.Cancel(ctx, id)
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
	if len(draft.Files) == 0 {
		draft.Files = []rules.File{{Name: "rules.yaml", Content: draft.Rules}}
	} else if draft.Rules != nil {
		return replay.Comparison{}, history.Invalid("give rules or files, not both")
	}
	edited, err := rules.ParseFiles(draft.Files, rules.Options{NoSecrets: true})
	if err != nil {
		return replay.Comparison{}, history.Invalid("%w", err)
	}
	return s.replay.Compare(ctx, edited, draft.Since)
}

// Backup opens a consistent copy of the SQLite database. The caller closes it.
func (s *Service) Backup(ctx context.Context) (*db.Snapshot, error) {
	return s.store.DB().Snapshot(ctx)
}
