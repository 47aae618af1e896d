package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/health"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/storetest"
	"relay/internal/webhook"
)

// BenchmarkEvent is what metrics add to an event's way in and out.
func BenchmarkEvent(b *testing.B) {
	m, req := New(nil, nil, nil, "dev"), &webhook.Request{Source: "shop", ReceivedAt: time.Now().Round(0)}
	b.ReportAllocs()
	for b.Loop() {
		m.Answered(req, http.StatusOK)
		m.Attempted("billing", time.Millisecond)
	}
}

// BenchmarkScrape has a million deliveries, of which the last 100,000 wait for four destinations.
func BenchmarkScrape(b *testing.B) {
	for name, newDB := range map[string]func(testing.TB) string{"sqlite": testenv.SQLite, "postgres": testenv.Postgres} {
		b.Run(name, func(b *testing.B) {
			m := backlogged(b, newDB(b))
			for b.Loop() {
				answer := httptest.NewRecorder()
				m.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
				require.Contains(b, answer.Body.String(), `relay_deliveries_pending{destination="0"} 25000`)
			}
		})
	}
}

func backlogged(b *testing.B, dsn string) *Metrics {
	file := filepath.Join(b.TempDir(), "rules.yaml")
	require.NoError(b, os.WriteFile(file, []byte("sources: {shop: {verify: none, id: none}}"), 0o600))
	live, err := rules.NewLive(file, rules.Options{})
	require.NoError(b, err)
	stored := storetest.Open(b, dsn, store.Config{}).Store
	own := testenv.SQL(b, dsn)
	write := func(statement string) {
		_, err := own.ExecContext(b.Context(), statement)
		require.NoError(b, err)
	}
	const step = 20_000
	for first := 1; first <= 1_000_000; first += step {
		write(fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT %d UNION ALL SELECT i + 1 FROM n WHERE i < %d)
			INSERT INTO deliveries (id, nonce, event, rule, destination, output, ending, reason, overridden, unevaluated,
				replays, claimed_until, attempts, tries, generation, bulk, hurried, order_key, version, debounce)
			SELECT i, 0, i, 'all', CAST(i %% 4 AS text), 0, 'delivered', '', false, false, 0, 0, 0, 0, 0, false, false, '', '', 0 FROM n`,
			first, first+step-1))
	}
	write(fmt.Sprintf(`INSERT INTO pending SELECT id, destination, event, '', 0, 0, 0, false, %d, id, 0, 0, 0, 0 FROM deliveries WHERE id > 900000`, webhook.Ready))
	for i := range 4 {
		require.NoError(b, stored.Pause(b.Context(), fmt.Sprint(i), true))
	}
	write(`UPDATE destinations SET pending = 25000`)
	if stored.DB().Shared() {
		write(`ANALYZE`)
	}
	return New(stored, live, health.New(stored, live), "dev")
}
