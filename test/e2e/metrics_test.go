package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// scraped is the text of /metrics.
type scraped string

func scrape(t *testing.T, relay *relaytest.Relay) scraped {
	t.Helper()
	response, err := (&http.Client{Timeout: relaytest.Patience}).Get(relay.Admin + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, string(text))
	return scraped(text)
}

// value returns -1 for a series that is missing.
func (s scraped) value(series string) float64 {
	_, rest, _ := strings.Cut(string(s), "\n"+series+" ")
	number, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return -1
	}
	return value
}

// awaitSeries waits until every series has its value.
func awaitSeries(t *testing.T, relay *relaytest.Relay, want map[string]float64) (last scraped) {
	t.Helper()
	var differing string
	defer func() {
		if t.Failed() {
			t.Logf("%s is %v", differing, last.value(differing))
		}
	}()
	relaytest.Until(t, "metrics", func() bool {
		last = scrape(t, relay)
		for differing = range want {
			if last.value(differing) != want[differing] {
				return false
			}
		}
		return true
	})
	return last
}

// meteredRelay has had a little of everything happen to it.
func meteredRelay(t *testing.T, dsn string) (*relaytest.Relay, scraped) {
	good, gone, busy := relaytest.NewService(t), relaytest.NewService(t), relaytest.NewService(t)
	gone.AnswerWith(http.StatusGone)
	busy.AnswerWith(http.StatusInternalServerError)
	relay := relaytest.Start(t, relaytest.Options{DB: dsn, Rules: fmt.Sprintf(`
sources:
  shop: {token: outside-token-0123456789, id: .id, type: .type}
  github: {provider: github, secret: outside-secret}
rules:
  - {name: good, source: [shop, github], to: %q}
  - {name: gone, source: shop, to: %q}
  - {name: busy, source: shop, to: %q, backoff: [1h]}
`, good.URL, gone.URL, busy.URL)})
	for _, id := range []int{1, 2, 2} {
		relay.Post("/h/outside-token-0123456789", nil, fmt.Appendf(nil, `{"id": %d, "type": "outside-type"}`, id))
	}
	catch := relaytest.List[struct{ Token string }](relay, "catch")[0].Token
	for _, path := range []string{"/hooks/github", "/hooks/outside-name", "/h/outside-guess", "/h/" + catch} {
		relay.Post(path, nil, []byte("{}"))
	}
	metrics := awaitSeries(t, relay, map[string]float64{
		`relay_requests_total{source="shop",status="accepted"}`:                 2,
		`relay_requests_total{source="shop",status="duplicate"}`:                1,
		`relay_requests_total{source="shop",status="rejected"}`:                 0,
		`relay_requests_total{source="github",status="rejected"}`:               1,
		`relay_requests_total{source="(catch)",status="captured"}`:              1,
		`relay_answers_total{code="200",source="shop"}`:                         3,
		`relay_answers_total{code="503",source="shop"}`:                         0,
		`relay_answers_total{code="401",source="github"}`:                       1,
		`relay_answers_total{code="404",source="(unknown)"}`:                    2,
		`relay_answer_duration_seconds_count{source="shop"}`:                    3,
		`relay_rule_deliveries_total{rule="good"}`:                              2,
		`relay_deliveries_total{destination="good",status="delivered"}`:         2,
		`relay_deliveries_total{destination="gone",status="failed"}`:            2,
		`relay_attempts_total{destination="busy",result="failure"}`:             2,
		`relay_attempt_duration_seconds_count{destination="busy"}`:              2,
		`relay_delivery_latency_seconds_bucket{destination="good",le="65.536"}`: 2,
		`relay_deliveries_pending{destination="busy"}`:                          2,
		`relay_deliveries_failed{destination="gone"}`:                           2,
		`relay_destination_state{destination="busy",state="failing"}`:           1,
		`relay_oldest_pending_delivery_age_seconds{destination="good"}`:         0,
		`relay_database_ready`:                                                  1,
		`relay_rules_last_reload_successful`:                                    1,
	})
	require.NotContains(t, string(metrics), catch)
	return relay, metrics
}

func TestMetricsFollowTrafficWithBoundedLabels(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		relay, metrics := meteredRelay(t, dsn)
		require.NotContains(t, string(metrics), "outside-")
		require.Positive(t, metrics.value(`relay_oldest_pending_delivery_age_seconds{destination="busy"}`))
		require.Positive(t, metrics.value(`relay_delivery_latency_seconds_sum{destination="good"}`))
		public, err := relay.Send(http.MethodGet, "/metrics", nil, nil)
		require.NoError(t, err)
		require.Equal(t, http.StatusNotFound, public.Code)

		relay.Run("pause", "busy")
		relay.WriteRules("rules: [")
		awaitSeries(t, relay, map[string]float64{
			`relay_destination_state{destination="busy",state="paused"}`: 1, `relay_rules_last_reload_successful`: 0,
		})
	})
}

func TestMetricsAnswerWhileTheDatabaseIsFrozenOrDown(t *testing.T) {
	t.Parallel()
	dsn := testenv.Postgres(t)
	relay, _ := meteredRelay(t, dsn)
	run := func(dsn, statement string) *pgx.Conn {
		conn, err := pgx.Connect(t.Context(), dsn)
		require.NoError(t, err)
		_, err = conn.Exec(t.Context(), statement)
		require.NoError(t, err)
		return conn
	}
	unwell := map[string]float64{`relay_database_ready`: 0, `relay_database_readable`: 0, `relay_deliveries_pending{destination="busy"}`: -1}
	locking := run(dsn, `BEGIN; LOCK TABLE relay.destinations`)
	awaitSeries(t, relay, unwell)
	require.NoError(t, locking.Close(t.Context()))

	address, err := url.Parse(dsn)
	require.NoError(t, err)
	for _, statement := range []string{
		`ALTER DATABASE %s ALLOW_CONNECTIONS false`, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '%s'`,
	} {
		require.NoError(t, run(os.Getenv(testenv.PostgresVariable), fmt.Sprintf(statement, address.Path[1:])).Close(t.Context()))
	}
	require.Equal(t, http.StatusServiceUnavailable, relay.Post("/h/outside-token-0123456789", nil, []byte(`{"id": 3}`)).Code)
	unwell[`relay_answers_total{code="503",source="shop"}`] = 1
	unwell[`relay_requests_total{source="shop",status="accepted"}`] = 2
	awaitSeries(t, relay, unwell)
}

func TestMonitoringFilesFitARealScrape(t *testing.T) {
	t.Parallel()
	relay, metrics := meteredRelay(t, testenv.SQLite(t))
	relaytest.Until(t, "a heartbeat to record the source's last request", func() bool {
		metrics = scrape(t, relay)
		return metrics.value(`relay_source_last_accepted_timestamp_seconds{source="shop"}`) > 0
	})
	read := func(path string) string {
		text, err := os.ReadFile(filepath.Join(testenv.Root(), path))
		require.NoError(t, err)
		return string(text)
	}
	selectors := regexp.MustCompile(`\b((?:relay|process)_[a-z_]+)(\{[^}]*\})?`)
	labels := regexp.MustCompile(`\b([a-z]+)(=~?|!=|!~)\\?"([^"\\]*)`)
	for _, path := range []string{"deploy/prometheus/alerts.yaml", "deploy/prometheus/alerts_test.yaml", "deploy/grafana/relay.json", "docs/reference/monitoring.md"} {
		found := selectors.FindAllStringSubmatch(read(path), -1)
		require.NotEmpty(t, found, path)
		for _, selector := range found {
			name := selector[1]
			require.Regexp(t, `(?m)^(# TYPE )?`+name+`[ {]`, metrics, path)
			for _, label := range labels.FindAllStringSubmatch(selector[2], -1) {
				value := ""
				if label[2] == "=" && (label[1] == "state" || label[1] == "status" || label[1] == "code") {
					value = label[3] + `"`
				}
				if label[1] != "job" && label[1] != "instance" {
					require.Regexp(t, `(?m)^`+name+`\{.*\b`+label[1]+`="`+value, metrics, path)
				}
			}
		}
	}
	for _, name := range regexp.MustCompile(`# TYPE (relay_\w+)`).FindAllStringSubmatch(string(metrics), -1) {
		require.Contains(t, read("docs/reference/monitoring.md"), "`"+name[1]+"`")
	}

	if _, err := exec.LookPath("promtool"); err != nil {
		testenv.Missing(t, "no promtool: install Prometheus")
	}
	promtool := func(input string, args ...string) {
		command := exec.Command("promtool", args...)
		command.Dir, command.Stdin = filepath.Join(testenv.Root(), "deploy", "prometheus"), strings.NewReader(input)
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	promtool(string(metrics), "check", "metrics")
	promtool("", "check", "rules", "alerts.yaml")
	promtool("", "test", "rules", "alerts_test.yaml")

	// The dashboard's queries are parsed as recording rules.
	queries := "groups:\n- name: dashboard\n  rules:\n"
	for i, query := range regexp.MustCompile(`"expr": ("(?:[^"\\]|\\.)*")`).FindAllStringSubmatch(read("deploy/grafana/relay.json"), -1) {
		queries += fmt.Sprintf("  - {record: panel%d, expr: %s}\n", i, strings.ReplaceAll(query[1], "$__rate_interval", "1m"))
	}
	require.Contains(t, queries, "panel1")
	file := filepath.Join(t.TempDir(), "queries.yaml")
	require.NoError(t, os.WriteFile(file, []byte(queries), 0o600))
	promtool("", "check", "rules", file)
}

func TestAFailingDestinationCannotFloodTheLog(t *testing.T) {
	t.Parallel()
	service := relaytest.NewService(t)
	service.AnswerWith(http.StatusGone)
	relay := relaytest.Start(t, relaytest.Options{DB: testenv.SQLite(t), Rules: fmt.Sprintf(`
sources: {shop: {verify: none, id: none, split: "range(1000) | {n: .}"}}
rules: [{name: orders, source: shop, to: %q}]
`, service.URL)})
	relay.Post("/hooks/shop", nil, []byte("{}"))
	awaitSeries(t, relay, map[string]float64{`relay_deliveries_failed{destination="orders"}`: 1000})
	relay.Stop()
	require.Contains(t, relay.Log(), "a delivery failed")
	require.Less(t, strings.Count(relay.Log(), "\n"), 50)
}

func TestLogLevelLeavesOutLesserLines(t *testing.T) {
	t.Parallel()
	relay := relaytest.Start(t, relaytest.Options{DB: testenv.SQLite(t), Rules: "sources: {unused: {verify: none, id: none}}"})
	relay.Stop()
	require.Contains(t, relay.Log(), `"level":"WARN"`)
	output, err := relay.Command("serve", "--log-level", "loud").CombinedOutput()
	require.EqualError(t, err, "exit status 2")
	require.Contains(t, string(output), "give debug, info, warn or error")

	// The warning about the rules comes first, so the first line shows whether it was left out.
	quiet := relay.Command("serve", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0")
	quiet.Env = append(quiet.Env, "RELAY_LOG_LEVEL=ERROR", "OTEL_TRACES_EXPORTER=zipkin")
	lines, err := quiet.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, quiet.Start())
	defer func() { _, _ = quiet.Process.Kill(), quiet.Wait() }()
	first, err := bufio.NewReader(lines).ReadString('\n')
	require.NoError(t, err)
	require.Contains(t, first, `"level":"ERROR","msg":"traces are off"`)
}
