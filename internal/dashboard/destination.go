package dashboard

import (
	"net/http"

	"relay/internal/health"
	"relay/internal/history"
	"relay/internal/rules"
)

type destinationPage struct {
	health.Destination
	// Declared is nil for a destination that has left the rules.
	Declared *rules.Destination
	// PullURL is where the workers of a pull destination ask.
	PullURL  string
	Concerns concerns
	Period   string
	Charts   []chart
	Rules    []*rules.Rule
	Answers  []history.Answer
}

func (d *dashboard) destination(r *http.Request) (view, error) {
	ctx, name := r.Context(), r.PathValue("name")
	status, err := d.service.Status(ctx)
	if err != nil {
		return view{}, err
	}
	traffic, err := d.service.DestinationTraffic(ctx, r.FormValue("period"), name)
	if err != nil {
		return view{}, err
	}
	set := d.service.Rules(ctx)
	page := destinationPage{
		Declared: set.Destinations[name], Concerns: present(ctx, status, func(c concern) bool { return c.Page == destinationPath(name) }),
		Period: r.FormValue("period"), Charts: charts(traffic, chartDelivered, chartFailed, chartLatency),
		Rules: rulesWhere(set, func(rule *rules.Rule) []string { return rule.To }, name),
	}
	page.PullURL = d.service.PullURL(name)
	for i := range page.Concerns.Shown {
		page.Concerns.Shown[i].Destination = nil // the heading has those buttons
	}
	if page.Destination, err = status.Destination(name); status.Incomplete {
		return view{}, err
	} else if err != nil {
		stored, failure := d.service.Deliveries(ctx, history.Query{Filter: history.Filter{Destination: name}, Limit: 1})
		if failure == nil && len(stored.Items) == 0 {
			failure = history.NotFound("%w", err)
		}
		return former{"destination", name, history.KindDeliveries}.view(), failure
	}
	if page.Shared {
		page.Charts = nil
	}
	page.Answers, err = d.service.Answers(ctx, name)
	return view{Template: "destination", Section: "Status", Title: name, Live: true, Data: page, Status: &status}, err
}

func (d *dashboard) pausing(paused bool) func(*http.Request) (string, error) {
	return func(r *http.Request) (string, error) {
		_, err := d.service.Pause(r.Context(), r.PathValue("name"), paused)
		return local(r.Referer()), err
	}
}
