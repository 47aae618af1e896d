package dashboard

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"relay/internal/health"
	"relay/internal/history"
	"relay/internal/provider"
	"relay/internal/recovery"
	"relay/internal/rules"
	"relay/internal/service"
)

// latestRequests is how many a source's page lists.
const latestRequests = 10

type sourcePage struct {
	health.Source
	// Declared is nil for a source that has left the rules, and so is Address.
	Declared *rules.Source
	Address  *sourceAddress
	Concerns concerns
	Period   string
	Charts   []chart
	Rules    []*rules.Rule
	Requests []history.Request
	// Recovery is nil unless the source has recover.
	Recovery *recovery.Progress
	// Handovers is nil until the reader asks, since they are secrets.
	Handovers *service.Handovers
}

// TakesHandovers reports whether the source's provider sends its secret in a handshake.
func (p sourcePage) TakesHandovers() bool {
	return p.Declared != nil && p.Declared.Provider.Needs().Handover
}

// A sourceAddress is where a provider sends. A secret one lacks its token.
type sourceAddress struct {
	Name, URL string
	Secret    bool
	// Sample is a command that sends a signed sample, or "" if that takes the provider's private key.
	Sample string
}

func (d *dashboard) addressOf(ctx context.Context, name string) *sourceAddress {
	source := d.service.Rules(ctx).Sources[name]
	if source == nil {
		return nil
	}
	address := &sourceAddress{Name: name}
	switch {
	case errors.Is(source.Provider.CanSign(), provider.ErrPrivateKey):
	case len(rules.Samples(source.Provider.Preset().Name)) > 0:
		address.Sample = "relay send " + name
	default:
		address.Sample = `echo '{"id": "sample-1"}' | relay send ` + name + " -"
	}
	address.URL, address.Secret = d.service.SourceURL(ctx, name)
	return address
}

func (d *dashboard) source(r *http.Request) (view, error) {
	ctx, name := r.Context(), r.PathValue("name")
	status, err := d.service.Status(ctx)
	if err != nil {
		return view{}, err
	}
	traffic, err := d.service.SourceTraffic(ctx, r.FormValue("period"), name)
	if err != nil {
		return view{}, err
	}
	at := slices.IndexFunc(status.Sources, func(s health.Source) bool { return s.Name == name })
	if status.Incomplete {
		return view{}, errors.New("the database cannot be read")
	} else if at < 0 {
		stored, err := d.service.Requests(ctx, history.Query{Filter: history.Filter{Source: name}, Limit: 1})
		if err == nil && len(stored.Items) == 0 {
			err = history.NotFound("the rules have no source %q", name)
		}
		return former{"source", name, history.KindRequests}.view(), err
	}
	set := d.service.Rules(ctx)
	latest, err := d.service.Requests(ctx, history.Query{Filter: history.Filter{Source: name}, Limit: latestRequests, Previews: true})
	page := sourcePage{
		Source: status.Sources[at], Declared: set.Sources[name], Address: d.addressOf(ctx, name),
		Concerns: present(ctx, status, func(c concern) bool { return c.Page == sourcePath(name) }),
		Period:   r.FormValue("period"), Charts: charts(traffic, chartAccepted, chartDuplicates),
		Rules: rulesWhere(set, func(rule *rules.Rule) []string { return rule.Sources }, name), Requests: latest.Items,
	}
	if err == nil && page.Declared != nil && page.Declared.Recover != nil {
		page.Recovery = new(recovery.Progress)
		*page.Recovery, err = d.service.Recovery(ctx, name)
	}
	if err == nil && r.FormValue("handovers") != "" {
		page.Handovers = new(service.Handovers)
		*page.Handovers, err = d.service.Handovers(ctx, name)
	}
	return view{Template: "source", Section: "Status", Title: name, Live: true, Data: page, Status: &status}, err
}

func (d *dashboard) recover(r *http.Request) (string, error) {
	_, err := d.service.Recover(r.Context(), r.PathValue("name"), service.Recover{})
	return sourcePath(r.PathValue("name")), err
}

// rulesWhere returns the rules that have a name in one of their lists.
func rulesWhere(set *rules.Set, list func(*rules.Rule) []string, name string) []*rules.Rule {
	return slices.DeleteFunc(slices.Clone(set.Rules), func(rule *rules.Rule) bool { return !slices.Contains(list(rule), name) })
}
