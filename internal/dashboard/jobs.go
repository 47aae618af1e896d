package dashboard

import (
	"errors"
	"net/http"

	"relay/internal/auth"
	"relay/internal/history"
	"relay/internal/replay"
	"relay/internal/service"
)

// startJob does what a preview showed. If that is no longer what would happen, it leads to a new preview.
func (d *dashboard) startJob(r *http.Request) (string, error) {
	p, err := d.readProposal(r)
	if err != nil {
		return "", err
	}
	if p.Action.Through <= 0 {
		return "", history.Invalid("an action starts from its preview")
	}
	again := link("/preview?"+r.URL.RawQuery, "outdated", "1", "through", "", "stamp", "")
	if p.Gone || r.FormValue("stamp") != p.stamp {
		return again, nil
	}
	job, err := d.service.StartJob(r.Context(), p.Action)
	if errors.Is(err, replay.ErrPreviewExpired) {
		return again, nil
	}
	if len(p.Action.IDs) == 1 {
		return link("/jobs/"+job.ID, "of", p.Action.IDs[0]), err
	}
	return "/jobs/" + job.ID, err
}

type progress struct {
	replay.Job
	// Of is the ID that the job acts on, if there is only one.
	Of string
	// MayStop says that the reader has the role to cancel it.
	MayStop bool
}

func (d *dashboard) job(r *http.Request) (view, error) {
	job, err := d.service.Job(r.Context(), r.PathValue("id"))
	page := progress{job, r.FormValue("of"), auth.ActorOf(r.Context()).May(service.PermissionTo(job.Verb))}
	return view{Template: "job", Section: "Failures", Title: "Progress", Live: job.FinishedAt.IsZero(), Data: page}, err
}

func (d *dashboard) cancelJob(r *http.Request) (string, error) {
	job, err := d.service.CancelJob(r.Context(), r.PathValue("id"))
	return "/jobs/" + job.ID, err
}

func jobTitle(verb replay.Verb, rejected bool) string {
	if rejected {
		return "Verify again"
	}
	return map[replay.Verb]string{replay.Replay: "Replay", replay.Discard: "Discard", replay.Erase: "Erase"}[verb]
}
