package store_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/audit"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/storetest"
)

var auditRows = flag.Int("audit-rows", 1_000_000, "how many entries BenchmarkAuditTrail stores")

// BenchmarkAuditTrail reads a first page with each way to filter. Each value is common, and no two of them ever meet.
func BenchmarkAuditTrail(b *testing.B) {
	for name, open := range map[string]func(testing.TB) string{"sqlite": testenv.SQLite, "postgres": testenv.Postgres} {
		b.Run(name, func(b *testing.B) {
			dsn := open(b)
			s := storetest.Open(b, dsn, store.Config{})
			_, err := testenv.SQL(b, dsn).Exec(fmt.Sprintf(`INSERT INTO audit (id, actor, via, address, action, target, detail, job, counts)
				WITH RECURSIVE numbers (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < %d)
				SELECT i, 'actor' || (i %% 3), 'key', '127.0.0.1', 'action' || (i %% 3), 'target' || (i %% 3), '', '', 'null' FROM numbers; ANALYZE`, *auditRows))
			require.NoError(b, err)
			for _, filter := range []audit.Filter{
				{}, {Actor: "actor0"}, {Action: "action1"}, {Target: "target2"}, {Actor: "nobody"},
				{Actor: "actor0", Action: "action1"}, {Actor: "actor0", Target: "target2"}, {Action: "action1", Target: "target2"},
				{Actor: "actor0", Action: "action1", Target: "target0"}, {Actor: "actor0", Until: time.UnixMicro(500)},
			} {
				b.Run(fmt.Sprint("by_", filter.Actor, filter.Action, filter.Target), func(b *testing.B) {
					for b.Loop() {
						_, err := s.AuditTrail(b.Context(), filter, 0, 50)
						require.NoError(b, err)
					}
				})
			}
		})
	}
}
