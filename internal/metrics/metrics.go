// Package metrics serves Prometheus metrics. Label values are names from the
// rules file or fixed words, so that no sender can add a series.
package metrics

import (
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"relay/internal/health"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/webhook"
)

// These label the requests to catch URLs and to unknown URLs. No source can have such a name.
const (
	catchLabel   = "(catch)"
	unknownLabel = "(unknown)"
)

// maxScrapes bounds the scrapes that run at once, since they need no token and each queries the database.
const maxScrapes = 8

var durationBuckets = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}

// Metrics answers scrapes. It counts answers and durations itself, and takes all other figures from the store.
type Metrics struct {
	http.Handler

	health                          *health.Monitor
	answers                         *prometheus.CounterVec
	answerDuration, attemptDuration *prometheus.HistogramVec
}

// New returns the metrics of one node.
func New(stored *store.Store, live *rules.Live, monitor *health.Monitor, version string) *Metrics {
	m := &Metrics{
		health: monitor,
		answers: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "relay_answers_total", Help: "Answers on the public address, whether or not the request was stored.",
		}, []string{"source", "code"}),
		answerDuration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "relay_answer_duration_seconds", Help: "Time from a request's headers to its answer.", Buckets: durationBuckets,
		}, []string{"source"}),
		attemptDuration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "relay_attempt_duration_seconds", Help: "Time that attempts took.", Buckets: durationBuckets,
		}, []string{"destination"}),
	}
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "relay_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version, "goversion": runtime.Version()},
	})
	build.Set(1)

	registry := prometheus.NewRegistry()
	registry.MustRegister(m.answers, m.answerDuration, m.attemptDuration, build,
		tallies{stored, live}, state{stored, live, monitor},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// Compression is off, since a compressor takes more memory than many scrapes together.
	scrape := promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, DisableCompression: true})
	m.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Each source's 503s start at 0, since Prometheus sees no increase in a series that starts at 1.
		for name := range live.Current().Sources {
			if name != rules.AlertSource {
				m.answers.WithLabelValues(name, strconv.Itoa(http.StatusServiceUnavailable))
			}
		}
		scrape.ServeHTTP(w, r)
	})
	return m
}

// Answered counts the answer to a request, whose Source is "" if the URL names none. It also tells the health monitor of each 503.
func (m *Metrics) Answered(req *webhook.Request, code int) {
	source := sourceLabel(req.Source)
	if req.Status == webhook.Captured {
		source = catchLabel
	}
	if code == http.StatusServiceUnavailable && source != catchLabel && source != unknownLabel {
		m.health.Refused(source)
	}
	m.answers.WithLabelValues(source, strconv.Itoa(code)).Inc()
	m.answerDuration.WithLabelValues(source).Observe(max(0, time.Since(req.ReceivedAt).Seconds()))
}

// Attempted records how long an attempt took.
func (m *Metrics) Attempted(destination string, took time.Duration) {
	m.attemptDuration.WithLabelValues(destination).Observe(took.Seconds())
}

func sourceLabel(source string) string {
	switch {
	case source == "":
		return unknownLabel
	case strings.HasPrefix(source, store.CatchPrefix):
		return catchLabel
	}
	return source
}
