package history

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"relay/internal/store"
	"relay/internal/store/query"
)

// A Period is a length of time up to now, cut into buckets.
type Period struct {
	Name string
	// Step is the length of a bucket.
	Step    time.Duration
	buckets int
	// span is the one of [store.TallySpans] that is read.
	span time.Duration
}

// Periods are those that [Reader.Traffic] counts over.
var Periods = []Period{
	{"hour", time.Minute, 60, time.Minute},
	{"day", time.Hour, 24, time.Hour},
	{"week", 4 * time.Hour, 42, time.Hour},
}

// Traffic is what happened in a period. It lags by about a second.
type Traffic struct {
	// Buckets are oldest first, and the last is still filling.
	Buckets []Bucket `json:"buckets"`
	Total   Counts   `json:"total"`
	// Sources, Rules and Destinations split Total by name, and leave out the idle.
	Sources      map[string]*Counts `json:"sources"`
	Rules        map[string]*Counts `json:"rules"`
	Destinations map[string]*Counts `json:"destinations"`
	// SharedRules are not counted for a reader who is limited to some sources, since others use them too. Nor are shared destinations.
	SharedRules []string `json:"shared_rules,omitempty"`
}

// Bucket is a step of a period.
type Bucket struct {
	Start time.Time `json:"start"`
	Counts
}

// Counts are of requests by status, of matches of rules, and of deliveries and attempts by how they ended.
type Counts struct {
	Accepted       int64   `json:"accepted"`
	Duplicate      int64   `json:"duplicate"`
	Rejected       int64   `json:"rejected"`
	Matched        int64   `json:"matched"`
	Delivered      int64   `json:"delivered"`
	Failed         int64   `json:"failed"`
	FailedAttempts int64   `json:"failed_attempts"`
	Latency        Latency `json:"latency,omitempty"`
}

// Latency counts at N the deliveries that took under 2^N ms from commit to success, and at least half that.
type Latency []int64

// Quantile returns a time that this share of the deliveries stayed under, or 0 if there were none.
func (l Latency) Quantile(share float64) time.Duration {
	var total, passed int64
	for _, count := range l {
		total += count
	}
	for n, count := range l {
		if passed += count; count > 0 && float64(passed) >= share*float64(total) {
			return time.Millisecond << n
		}
	}
	return 0
}

func (c *Counts) add(metric string, n int64) {
	switch metric {
	case store.MetricAccepted:
		c.Accepted += n
	case store.MetricDuplicate:
		c.Duplicate += n
	case store.MetricRejected:
		c.Rejected += n
	case store.MetricMatched:
		c.Matched += n
	case store.MetricDelivered:
		c.Delivered += n
	case store.MetricFailed:
		c.Failed += n
	case store.MetricAttemptFailed:
		c.FailedAttempts += n
	default:
		if power, err := strconv.Atoi(strings.TrimPrefix(metric, store.MetricLatency)); err == nil {
			c.Latency = append(c.Latency, make(Latency, max(0, power+1-len(c.Latency)))...)
			c.Latency[power] += n
		}
	}
}

// Traffic counts over one of the [Periods]. It reads tallies, so its cost does not grow with the traffic.
func (r *Reader) Traffic(ctx context.Context, period string) (Traffic, error) {
	if !r.access.limited() {
		return r.traffic(ctx, period, tallyGroup{wanted: func(string) bool { return true }})
	}
	// Nothing counts the attempts of a rule or a destination by source, so those that other sources use are left out.
	share := r.access.ShareOf(r.rules.Current())
	ownRules, ownDestinations := []string{}, []string{}
	var shared []string
	for _, rule := range share.Rules {
		if share.SharedRules[rule.Name] {
			shared = append(shared, rule.Name)
		} else {
			ownRules = append(ownRules, rule.Name)
		}
	}
	for name := range share.Destinations {
		if share.OwnsDestination(name) {
			ownDestinations = append(ownDestinations, name)
		}
	}
	t, err := r.traffic(ctx, period, tallyGroup{r.access.Sources, ofSource}, tallyGroup{ownRules, ofRule}, tallyGroup{ownDestinations, ofDestination})
	t.SharedRules = shared
	return t, err
}

// SourceTraffic is [Reader.Traffic] of one source's requests.
func (r *Reader) SourceTraffic(ctx context.Context, period, source string) (Traffic, error) {
	if !r.access.sees(source) {
		return r.traffic(ctx, period)
	}
	return r.traffic(ctx, period, tallyGroup{[]string{source}, ofSource})
}

// DestinationTraffic is [Reader.Traffic] of one destination's deliveries and attempts.
func (r *Reader) DestinationTraffic(ctx context.Context, period, destination string) (Traffic, error) {
	if r.access.limited() && !r.access.ShareOf(r.rules.Current()).OwnsDestination(destination) {
		return r.traffic(ctx, period)
	}
	return r.traffic(ctx, period, tallyGroup{[]string{destination}, ofDestination})
}

// A tallyGroup is some metrics of some names, or with nil of all. A source and a destination may have the same name.
type tallyGroup struct {
	names  []string
	wanted func(metric string) bool
}

func ofSource(metric string) bool      { return strings.HasPrefix(metric, "request.") }
func ofRule(metric string) bool        { return metric == store.MetricMatched }
func ofDestination(metric string) bool { return !ofSource(metric) && !ofRule(metric) }

func (r *Reader) traffic(ctx context.Context, period string, groups ...tallyGroup) (Traffic, error) {
	at := slices.IndexFunc(Periods, func(p Period) bool { return p.Name == period })
	if at < 0 {
		return Traffic{}, Invalid("period must be hour, day or week")
	}
	p := Periods[at]
	end := r.store.Now().Truncate(p.Step).Add(p.Step)
	first := end.Add(-time.Duration(p.buckets) * p.Step)
	t := Traffic{Buckets: make([]Bucket, p.buckets), Sources: map[string]*Counts{}, Rules: map[string]*Counts{}, Destinations: map[string]*Counts{}}
	for i := range t.Buckets {
		t.Buckets[i].Start = first.Add(time.Duration(i) * p.Step)
	}

	for _, group := range groups {
		tallies := query.TallyRange{Span: p.span, From: first, To: end, Names: group.names}
		if err := r.rows.TalliesByTime(ctx, tallies, func(start time.Time, metric string, total int64) {
			if group.wanted(metric) {
				t.Buckets[start.Sub(first)/p.Step].add(metric, total)
				t.Total.add(metric, total)
			}
		}); err != nil {
			return Traffic{}, err
		}
		if err := r.rows.TalliesByName(ctx, tallies, func(name, metric string, total int64) {
			if group.wanted(metric) {
				t.countsOf(metric, name).add(metric, total)
			}
		}); err != nil {
			return Traffic{}, err
		}
	}
	return t, nil
}

func (t *Traffic) countsOf(metric, name string) *Counts {
	named := t.Destinations
	if ofSource(metric) {
		named = t.Sources
	} else if ofRule(metric) {
		named = t.Rules
	}
	if named[name] == nil {
		named[name] = &Counts{}
	}
	return named[name]
}
