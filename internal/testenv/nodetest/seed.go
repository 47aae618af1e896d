package nodetest

import (
	"fmt"
	"strings"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// SeedRules has the common sources of [Node.Seed].
const SeedRules = `
sources:
  a: {verify: none, id: .id}
  b: {verify: none, id: .id}
`

// SeedStart is the ID below those of seeded rows.
var SeedStart = webhook.IDAt(time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC))

// Seed stores rows 1 to count in bulk. Row i has a request with the body of
// template, and unless that is rejected or a duplicate, an event with none, one
// or two deliveries. Each column has common and rare values, and some common
// ones never meet. Its IDs are SeedStart + 10i and the next few.
func (n *Node) Seed(count int, template string) {
	const step = 20_000
	for first := 1; first <= count; first += step {
		n.seedRange(first, min(first+step-1, count), count, template)
	}
	if n.Store.DB().Dialect == db.Postgres {
		n.Exec(`ANALYZE`)
	}
}

func (n *Node) seedRange(first, last, count int, template string) {
	from, _ := webhook.ParseRequestID(template)
	rows := fmt.Sprintf(`(WITH RECURSIVE numbers(i) AS (SELECT %d UNION ALL SELECT i + 1 FROM numbers WHERE i < %d)
		SELECT i, %d + 10 * CAST(i AS bigint) AS at,
			CASE WHEN i %% 1001 = 0 THEN 'rare' WHEN i %% 2 = 0 THEN 'a' ELSE 'b' END AS source,
			CASE WHEN i %% 97 = 5 THEN 'rejected' WHEN i %% 13 = 3 AND i %% 97 <> 7 THEN 'duplicate' ELSE 'accepted' END AS status
		FROM numbers) n`, first, last, SeedStart)
	statements := []string{
		fmt.Sprintf(`INSERT INTO requests (id, source, status, reason, received_at, method, size, head, body)
			SELECT at, n.source, n.status, '', at, 'POST', r.size, r.head, r.body FROM requests r, ROWS WHERE r.ID = %d`, from),
		`INSERT INTO duplicates (event, request) SELECT at - 19, at FROM ROWS WHERE status = 'duplicate'`,
		`INSERT INTO events (id, request, source, type, received_at, ruleset, note, event_id, unmatched)
			SELECT at + 1, at, source, CASE WHEN i % 501 = 1 THEN 'Order.rare' WHEN i % 2 = 0 THEN 'order.paid' ELSE 'user.made' END, at, 0, '', 'x',
				i % 211 = 0 AND i % 100 <> 0
			FROM ROWS WHERE status = 'accepted'`,
		insertDeliveries(`at + 2`, `CASE WHEN i % 2 = 0 THEN 'even' ELSE 'odd' END`, `CASE WHEN i < 40 THEN 'old' ELSE 'main' END`,
			`CASE WHEN i % 50 = 0 THEN 'failed' ELSE 'delivered' END`, `i % 211 <> 0`),
		// As after a replay, these come long after their events, and in another order.
		insertDeliveries(fmt.Sprintf(`%d - i`, SeedStart+webhook.ID(12*count)), `'late'`, `'other'`, `'skipped'`, `i % 100 = 0`),
	}
	for _, statement := range statements {
		n.Exec(strings.ReplaceAll(statement, "ROWS", rows))
	}
}

func insertDeliveries(id, rule, destination, status, which string) string {
	return fmt.Sprintf(`INSERT INTO deliveries (id, nonce, event, rule, destination, output, ending, reason, overridden, unevaluated,
			replays, claimed_until, attempts, tries, generation, bulk, hurried, order_key, version, debounce)
		SELECT %s, 0, at + 1, %s, %s, 0, %s, '', false, false, 0, 0, 0, 0, 0, false, false, '', '', 0
		FROM ROWS WHERE n.status = 'accepted' AND %s`, id, rule, destination, status, which)
}
