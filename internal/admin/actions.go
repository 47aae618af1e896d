package admin

import (
	"net/http"
	"time"

	"relay/internal/replay"
	"relay/internal/rules"
)

func init() {
	handleBody("POST /jobs/preview", "Count what a replay, a discard or an erasure would do.",
		func(a *api, r *http.Request, action replay.Action) (replay.Preview, error) {
			return a.Replay.Preview(r.Context(), action)
		})
	handleBody("POST /jobs", "Start a replay, a discard or an erasure.", func(a *api, r *http.Request, action replay.Action) (replay.Job, error) {
		return a.Replay.Start(r.Context(), action)
	})
	handle("GET /jobs", "List the unfinished jobs and the latest finished ones, newest first.", func(a *api, r *http.Request) (Jobs, error) {
		jobs, err := a.Replay.Jobs(r.Context())
		return Jobs{jobs}, err
	})
	handle("GET /jobs/{id}", "Get a job's progress.", func(a *api, r *http.Request) (replay.Job, error) {
		return a.Replay.Job(r.Context(), r.PathValue("id"))
	})
	handle("POST /jobs/{id}/cancel", "Stop a job, and take back what it has not sent.", func(a *api, r *http.Request) (replay.Job, error) {
		return a.Replay.Cancel(r.Context(), r.PathValue("id"))
	})
	handleBody("POST /rules/compare", "Tell what a rules file would change on recorded traffic.", (*api).compare)
}

// Jobs lists jobs.
type Jobs struct {
	Items []replay.Job `json:"items"`
}

// Draft is an edited rules file.
type Draft struct {
	// Rules is the file's content. Its variables and secret files are not read.
	Rules []byte `json:"rules"`
	// Since is the start of the traffic to try it on.
	Since time.Time `json:"since"`
}

func (a *api) compare(r *http.Request, draft Draft) (replay.Comparison, error) {
	edited, err := rules.Parse("rules.yaml", draft.Rules, rules.Options{NoSecrets: true})
	if err != nil {
		return replay.Comparison{}, refuse(http.StatusBadRequest, "%v", err)
	}
	return a.Replay.Compare(r.Context(), edited, draft.Since)
}
