package admin

import (
	"net/http"

	"relay/internal/auth"
	"relay/internal/replay"
	"relay/internal/service"
)

func init() {
	handleBody(auth.Replay, "POST /jobs/preview", "Count what a replay, a discard or an erasure would do.",
		func(a *api, r *http.Request, action replay.Action) (replay.Preview, error) {
			return a.service.Preview(r.Context(), action)
		})
	handleBody(auth.Replay, "POST /jobs", "Start a replay, a discard or an erasure.", func(a *api, r *http.Request, action replay.Action) (replay.Job, error) {
		return a.service.StartJob(r.Context(), action)
	})
	handle(auth.Read, "GET /jobs", "List the unfinished jobs and the latest finished ones, newest first.", func(a *api, r *http.Request) (Jobs, error) {
		jobs, err := a.service.Jobs(r.Context())
		return Jobs{jobs}, err
	})
	handle(auth.Read, "GET /jobs/{id}", "Get a job's progress.", func(a *api, r *http.Request) (replay.Job, error) {
		return a.service.Job(r.Context(), r.PathValue("id"))
	})
	handle(auth.Replay, "POST /jobs/{id}/cancel", "Stop a job, and take back what it has not sent.", func(a *api, r *http.Request) (replay.Job, error) {
		return a.service.CancelJob(r.Context(), r.PathValue("id"))
	})
	handleBody(auth.Read, "POST /rules/compare", "Tell what a rules file would change on recorded traffic.",
		func(a *api, r *http.Request, draft service.Draft) (replay.Comparison, error) {
			return a.service.CompareRules(r.Context(), draft)
		})
}

// Jobs lists jobs.
type Jobs struct {
	Items []replay.Job `json:"items"`
}
