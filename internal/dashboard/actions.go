package dashboard

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"relay/internal/history"
	"relay/internal/replay"
	"relay/internal/webhook"
)

// quickPreview is how long a page waits for a preview. It then shows without one, and asks again.
const quickPreview = 60 * time.Millisecond

type preview struct {
	Action replay.Action
	// Like stands for the group of failures that the action picks, if it picks one.
	Like history.Delivery
	// URL is the page's own, and Way the value of its parameter "way".
	URL, Way string
	// Result is nil while the preview takes long. Start is then not set either.
	Result *replay.Preview
	Start  string
}

// readAction reads a verb, a way to replay, and what to act on: IDs, the list filters, or the failures like one.
func (d *dashboard) readAction(r *http.Request) (a replay.Action, like history.Delivery, err error) {
	way := r.FormValue("way")
	a = replay.Action{Verb: replay.Verb(r.FormValue("verb")), IDs: r.Form["id"], CurrentRules: way == "current-rules", NewKey: way == "new-key"}
	if a.Verb != replay.Replay && a.Verb != replay.Discard {
		return a, like, badRequest("the verb must be replay or discard")
	}
	if a.Filter, err = readFilter(r); err != nil {
		return a, like, err
	}
	if a.Filter.Status == string(webhook.Rejected) {
		a.Rejected, a.Filter.Status = true, ""
	}
	if key := r.FormValue("like"); key != "" {
		// The stored reason may hold redacted values, so no page carries it.
		like, a.Reason, err = d.history.CauseOf(r.Context(), key)
		a.Filter = history.Filter{Status: string(webhook.Failed), Rule: like.Rule, Destination: like.Destination}
		a.InRule = a.Reason == ""
	}
	return a, like, err
}

func (d *dashboard) preview(r *http.Request) (view, error) {
	a, like, err := d.readAction(r)
	if err != nil {
		return view{}, err
	}
	page := &preview{Action: a, Like: like, URL: link(r.URL.RequestURI(), "wait", ""), Way: r.FormValue("way")}
	v := view{Template: "preview", Section: "Failures", Title: "Preview", Data: page}
	ctx := r.Context()
	if r.FormValue("wait") == "" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, quickPreview)
		defer cancel()
	}
	result, err := d.Replay.Preview(ctx, a)
	if ctx.Err() != nil {
		return v, nil
	}
	// What starts is what was previewed: no later rows, and no times that have moved on.
	fixed := a.Filter.Values()
	page.Result = &result
	page.Start = link("/jobs?"+r.URL.RawQuery, "wait", "",
		"since", fixed.Get("since"), "until", fixed.Get("until"), "through", strconv.FormatInt(result.Through, 10))
	return v, err
}

func (d *dashboard) startJob(r *http.Request) (string, error) {
	a, _, err := d.readAction(r)
	if err != nil {
		return "", err
	}
	if a.Through, err = strconv.ParseInt(r.FormValue("through"), 10, 64); err != nil {
		return "", badRequest("an action starts from its preview")
	}
	job, err := d.Replay.Start(r.Context(), a)
	if len(a.IDs) == 1 {
		return link("/jobs/"+job.ID, "of", a.IDs[0]), err
	}
	return "/jobs/" + job.ID, err
}

type progress struct {
	replay.Job
	// Of is the ID that the job acts on, if there is only one.
	Of string
}

func (d *dashboard) job(r *http.Request) (view, error) {
	job, err := d.Replay.Job(r.Context(), r.PathValue("id"))
	return view{Template: "job", Section: "Failures", Title: "Progress", Live: job.FinishedAt.IsZero(), Data: progress{job, r.FormValue("of")}}, err
}

func (d *dashboard) cancelJob(r *http.Request) (string, error) {
	job, err := d.Replay.Cancel(r.Context(), r.PathValue("id"))
	return "/jobs/" + job.ID, err
}
