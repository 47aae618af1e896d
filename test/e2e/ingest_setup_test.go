package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/history"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// relayed is a relay in front of one service.
type relayed struct {
	*relaytest.Relay
	t       *testing.T
	dsn     string
	service *relaytest.Service
}

// eachRelayed runs test in parallel on both databases. In the rules, SERVICE stands for the service's URL.
func eachRelayed(t *testing.T, options relaytest.Options, test func(*testing.T, relayed)) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		r := relayed{t: t, dsn: dsn, service: relaytest.NewService(t)}
		own := options
		own.DB, own.Rules = dsn, r.filled(options.Rules)
		r.Relay = relaytest.Start(t, own)
		test(t, r)
	})
}

func (r relayed) filled(rules string) string {
	return strings.ReplaceAll(rules, "SERVICE", r.service.URL)
}

// accept posts a new event, and returns its request's ID.
func (r relayed) accept(path string, header http.Header, body string) string {
	r.t.Helper()
	answer := r.Post(path, header, []byte(body))
	require.Equal(r.t, "accepted", answer.Status, "%d %s", answer.Code, answer.Body)
	return answer.ID
}

// hitsBy waits for count hits, and returns them by path and then event ID.
func (r relayed) hitsBy(count int) map[string]map[string]relaytest.Hit {
	r.t.Helper()
	hits := r.service.Await(count)
	require.Len(r.t, hits, count)
	found := map[string]map[string]relaytest.Hit{}
	for _, hit := range hits {
		if found[hit.URL.Path] == nil {
			found[hit.URL.Path] = map[string]relaytest.Hit{}
		}
		found[hit.URL.Path][hit.Header.Get("Relay-Event-Id")] = hit
	}
	return found
}

func (r relayed) requests(filter ...string) []history.Request {
	r.t.Helper()
	return relaytest.List[history.Request](r.Relay, append([]string{"requests", "--limit", "0"}, filter...)...)
}

// attemptsOf waits for a first attempt of the only delivery to a destination, and returns all its attempts.
func (r relayed) attemptsOf(destination string) []history.Attempt {
	r.t.Helper()
	var found []relaytest.Delivery
	relaytest.Until(r.t, "an attempt on "+destination, func() bool {
		found = r.Deliveries("--destination", destination)
		return len(found) == 1 && found[0].Attempts > 0
	})
	for _, delivery := range relaytest.List[history.Story](r.Relay, "show", found[0].ID)[0].Events[0].Deliveries {
		if delivery.ID == found[0].ID {
			return delivery.History
		}
	}
	r.t.Fatal("the story lacks its own delivery")
	return nil
}

// everythingKept stops the relay, and returns all that it shows, has logged and has stored, decompressed.
func (r relayed) everythingKept() string {
	r.t.Helper()
	var all strings.Builder
	for _, command := range []string{"status", "requests", "events", "deliveries"} {
		all.WriteString(r.Run(command) + r.Run(command, "--json"))
	}
	for _, request := range r.requests() {
		all.WriteString(r.Run("show", request.ID) + r.Run("show", request.ID, "--json"))
	}
	r.Stop()
	all.WriteString(r.Log())

	database, err := db.Open(r.t.Context(), r.dsn, "")
	require.NoError(r.t, err)
	defer database.Close()
	each := func(query string, scan func(db.Row) error) {
		require.NoError(r.t, db.Each(r.t.Context(), database.Read, scan, query))
	}
	each(`SELECT `+store.RequestColumns+` FROM requests r`, func(from db.Row) error {
		var row store.RequestRow
		if err := from.Scan(row.Fields()...); err != nil {
			return err
		}
		request, err := row.Decode(nil)
		fmt.Fprintf(&all, "%v %s %s", request, request.Body, request.Proof)
		return err
	})
	var tables []string
	listTables := `SELECT name FROM sqlite_schema WHERE type = 'table'`
	if database.Shared() {
		listTables = `SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`
	}
	each(listTables, db.Collect(&tables))
	require.Contains(r.t, tables, "attempts")
	for _, table := range tables {
		each(`SELECT * FROM `+table, func(row db.Row) error {
			names, err := row.(interface{ Columns() ([]string, error) }).Columns()
			if err != nil {
				return err
			}
			cells := make([]any, len(names))
			for i := range cells {
				cells[i] = &cells[i]
			}
			err = row.Scan(cells...)
			fmt.Fprintf(&all, "%s", cells)
			return err
		})
	}
	return all.String()
}

func gzipOf(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}
