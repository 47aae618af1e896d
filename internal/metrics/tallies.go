package metrics

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"relay/internal/rules"
	"relay/internal/store"
)

var (
	requestsTotal   = describe("relay_requests_total", "Requests that this node stored.", "source", "status")
	matchesTotal    = describe("relay_rule_deliveries_total", "Deliveries that a rule made of arriving events.", "rule")
	deliveriesTotal = describe("relay_deliveries_total", "Deliveries that came to an end.", "destination", "status")
	attemptsTotal   = describe("relay_attempts_total", "Attempts that were recorded.", "destination", "result")
	latency         = describe("relay_delivery_latency_seconds", "Time from storing a delivery to its success, without replays.", "destination")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// counters maps each of the store's metrics to a Prometheus counter, and to the value of its second label if it has one.
var counters = map[string]struct {
	desc  *prometheus.Desc
	label []string
}{
	store.MetricAccepted:       {requestsTotal, []string{"accepted"}},
	store.MetricDuplicate:      {requestsTotal, []string{"duplicate"}},
	store.MetricRejected:       {requestsTotal, []string{"rejected"}},
	store.MetricHandshake:      {requestsTotal, []string{"handshake"}},
	store.MetricCaptured:       {requestsTotal, []string{"captured"}},
	store.MetricMatched:        {matchesTotal, nil},
	store.MetricDelivered:      {deliveriesTotal, []string{"delivered"}},
	store.MetricFailed:         {deliveriesTotal, []string{"failed"}},
	store.MetricSkipped:        {deliveriesTotal, []string{"skipped"}},
	store.MetricDiscarded:      {deliveriesTotal, []string{"discarded"}},
	store.MetricAttemptSuccess: {attemptsTotal, []string{"success"}},
	store.MetricAttemptFailed:  {attemptsTotal, []string{"failure"}},
}

// latencyPowers are the bounds of the latency's buckets, as powers of two in milliseconds: 2 ms to 75 h.
var latencyPowers = []int{1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 19, 22, 25, 28}

// tallies collects what this node's store has counted since it started.
type tallies struct {
	store *store.Store
	rules *rules.Live
}

// Describe sends nothing, which makes this an unchecked collector. Listing the metrics would take a collection at start-up.
func (tallies) Describe(chan<- *prometheus.Desc) {}

func (t tallies) Collect(out chan<- prometheus.Metric) {
	totals := zeros(t.rules.Current())
	for tally, total := range t.store.Totals() {
		tally.Name = sourceLabel(tally.Name)
		totals[tally] += total
	}
	for tally, total := range totals {
		if counter, known := counters[tally.Metric]; known {
			out <- prometheus.MustNewConstMetric(counter.desc, prometheus.CounterValue, float64(total), append([]string{tally.Name}, counter.label...)...)
		}
	}
	collectLatencies(out, totals)
}

// zeros returns a total of 0 for each source, rule and destination, since Prometheus sees no increase in a series that starts at 1.
func zeros(set *rules.Set) map[store.Tally]int64 {
	totals := map[store.Tally]int64{}
	for metric, counter := range counters {
		add := func(name string) { totals[store.Tally{Metric: metric, Name: name}] = 0 }
		switch {
		case metric == store.MetricCaptured:
			add(catchLabel)
		case counter.desc == requestsTotal:
			for name := range set.Sources {
				add(name)
			}
		case counter.desc == matchesTotal:
			for _, rule := range set.Rules {
				add(rule.Name)
			}
		default:
			for name := range set.Destinations {
				add(name)
			}
		}
	}
	return totals
}

// collectLatencies turns the store's count for each power of two into cumulative buckets.
func collectLatencies(out chan<- prometheus.Metric, totals map[store.Tally]int64) {
	byPower := map[string]map[int]uint64{}
	for tally, total := range totals {
		if digits, is := strings.CutPrefix(tally.Metric, store.MetricLatency); is {
			if byPower[tally.Name] == nil {
				byPower[tally.Name] = map[int]uint64{}
			}
			power, _ := strconv.Atoi(digits) // the store wrote it
			byPower[tally.Name][power] = uint64(total)
		}
	}
	for destination, counts := range byPower {
		var all uint64
		buckets := map[float64]uint64{}
		for power := range 64 {
			all += counts[power]
			if slices.Contains(latencyPowers, power) {
				buckets[math.Ldexp(1, power)/1000] = all
			}
		}
		micros := totals[store.Tally{Metric: store.MetricLatencySum, Name: destination}]
		out <- prometheus.MustNewConstHistogram(latency, all, float64(micros)/1e6, buckets, destination)
	}
}
