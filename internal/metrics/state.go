package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"relay/internal/health"
	"relay/internal/rules"
	"relay/internal/store"
)

// readTimeout lets a scrape answer well within Prometheus's own timeout, even if the database hangs.
const readTimeout = 2 * time.Second

var (
	databaseReady    = describe("relay_database_ready", "1 while the database takes this node's writes.")
	databaseReadable = describe("relay_database_readable", "1 if this scrape could read the state of destinations and sources.")
	rulesInfo        = describe("relay_rules_info", "Always 1, with the hash of the rules in force.", "hash")
	rulesValid       = describe("relay_rules_last_reload_successful", "0 while the rules file is not valid and older rules stay in force.")
	rulesLoaded      = describe("relay_rules_loaded_timestamp_seconds", "When the rules in force were loaded.")

	concernCount = describe("relay_concerns", "How many things need attention. Both are 0 when all is calm.", "severity")
	concernSince = describe("relay_concern_since_timestamp_seconds", "When a concern that still holds began.", "kind", "name", "severity")

	destinationInfo = describe("relay_destination_info", "Always 1, with the kind of a destination: http, pull, kafka and so on.", "destination", "kind")
	pending         = describe("relay_deliveries_pending", "The backlog, including attempts under way.", "destination")
	running         = describe("relay_deliveries_running", "Attempts under way.", "destination")
	failed          = describe("relay_deliveries_failed", "Failed deliveries that are neither replayed nor discarded.", "destination")
	oldestAge       = describe("relay_oldest_pending_delivery_age_seconds", "Age of the oldest pending delivery, or 0.", "destination")
	inState         = describe("relay_destination_state", "1 for the state that a destination is in, and 0 for the others.", "destination", "state")
	lastAccepted    = describe("relay_source_last_accepted_timestamp_seconds", "When a source last had a request accepted.", "source")
)

// state collects the gauges. Those that come from the database are the same on all nodes.
type state struct {
	store  *store.Store
	rules  *rules.Live
	health *health.Monitor
}

// Describe sends nothing, which makes this an unchecked collector. Listing the metrics would take a collection at start-up.
func (state) Describe(chan<- *prometheus.Desc) {}

func (s state) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	loaded := s.rules.State()
	gauge(rulesInfo, 1, loaded.Set.Hash)
	gauge(rulesValid, oneIf(loaded.Err == nil))
	gauge(rulesLoaded, float64(loaded.LoadedAt.Unix()))

	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	status, err := s.health.Status(ctx)
	gauge(databaseReady, oneIf(s.store.Ready() == nil))
	gauge(databaseReadable, oneIf(err == nil && !status.Incomplete))
	collectConcerns(gauge, status.Concerns)
	for _, d := range status.Destinations {
		if d.Kind != "" {
			gauge(destinationInfo, 1, d.Name, string(d.Kind))
		}
		gauge(pending, float64(d.Pending), d.Name)
		gauge(running, float64(d.Running), d.Name)
		gauge(failed, float64(d.Failed), d.Name)
		gauge(oldestAge, age(d.OldestPendingAt, s.store.Now()), d.Name)
		for _, known := range health.States {
			gauge(inState, oneIf(d.State == known), d.Name, string(known))
		}
	}
	for _, source := range status.Sources {
		if !source.LastAcceptedAt.IsZero() {
			gauge(lastAccepted, float64(source.LastAcceptedAt.Unix()), source.Name)
		}
	}
}

func collectConcerns(gauge func(*prometheus.Desc, float64, ...string), concerns []health.Concern) {
	counts := map[health.Severity]float64{health.Critical: 0, health.Warning: 0}
	for _, c := range concerns {
		counts[c.Severity]++
		gauge(concernSince, float64(c.Since.Unix()), string(c.Kind), c.Name, string(c.Severity))
	}
	for severity, count := range counts {
		gauge(concernCount, count, string(severity))
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func age(since, now time.Time) float64 {
	if since.IsZero() {
		return 0
	}
	return max(0, now.Sub(since).Seconds())
}
