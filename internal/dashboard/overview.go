package dashboard

import (
	"context"
	"net/http"
	"slices"

	"relay/internal/auth"
	"relay/internal/health"
	"relay/internal/history"
	"relay/internal/service"
)

type overview struct {
	Period   string
	Concerns concerns
	Charts   []chart
	Flow     flow
	// Unused says that no source has had a request. First is then one to try, and Catches may have had hits.
	Unused  bool
	First   *sourceAddress
	Catches []service.Catch
}

func (d *dashboard) overview(r *http.Request) (view, error) {
	ctx := r.Context()
	status, err := d.service.Status(ctx)
	if err != nil {
		return view{}, err
	}
	page := &overview{Period: r.FormValue("period"), Concerns: present(ctx, status, func(concern) bool { return true })}
	v := view{Template: "overview", Section: "Overview", Title: "Overview", Live: true, Data: page, Status: &status}
	if status.Incomplete {
		return v, nil
	}
	traffic, err := d.service.Traffic(ctx, page.Period)
	if err != nil {
		return view{}, err
	}
	page.Flow = drawFlow(d.service.Rules(ctx), status, traffic)
	if page.Unused, err = d.unused(ctx, status); err != nil {
		return view{}, err
	}
	if !page.Unused {
		page.Charts = charts(traffic, chartAccepted, chartDuplicates, chartFailed, chartLatency)
		return v, nil
	}
	if len(status.Sources) > 0 {
		page.First = d.addressOf(ctx, status.Sources[0].Name)
	}
	if !auth.ActorOf(ctx).May(auth.Catch) {
		return v, nil
	}
	catches, err := d.service.Catches(ctx)
	page.Catches = catches.Items
	return v, err
}

func (d *dashboard) unused(ctx context.Context, status health.Status) (bool, error) {
	if len(status.Concerns) > 0 || slices.ContainsFunc(status.Sources, func(s health.Source) bool { return !s.LastAcceptedAt.IsZero() }) {
		return false, nil
	}
	// An event may also come from a request that was verified again, or from a source that has left the rules.
	events, err := d.service.Events(ctx, history.Query{Limit: 1})
	return len(events.Items) == 0, err
}
