package dashboard_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

func TestADestinationsPageSaysSinceWhenAndWhy(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		service := relaytest.NewService(t)
		service.Handle(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "the ledger is locked", http.StatusConflict)
		})
		s := signedIn(t, dsn, ordersRules(service, "."))
		s.post(`{"id":"o1"}`)
		failed := s.await("failed", 1)[0]
		s.send(http.MethodPost, "/destinations/orders/pause", nil, nil)

		for _, path := range []string{"/", "/status", "/destinations/orders"} {
			require.Contains(t, s.page(path), "paused", path)
			require.Regexp(t, `(?s)since.{0,10}<time.*answered 409`, s.page(path), path)
			require.NotRegexp(t, `--[a-z]|relay (resume|replay)`, s.page(path), path)
		}
		require.Regexp(t, `(?s)id="rule-orders".*id="answer-`+failed.ID+`".*the ledger is locked`, s.page("/destinations/orders"))

		s.reload(quietRules)
		require.Contains(t, s.page("/preview?wait=1&verb=replay&id="+failed.ID), "a destination that has left the rules")
		require.Contains(t, s.page("/destinations/orders"), "not in the rules")
	})
}

func TestRejectedRequestsNeedAttentionUntilTheyAreDealtWith(t *testing.T) {
	t.Parallel()
	s := signedIn(t, testenv.SQLite(t), "sources: {shop: {provider: github, secret: the-wrong-secret}}")
	for id, secret := range map[string]string{"d1": "the-right-secret", "d2": "the-right-secret", "d3": "a-stranger's"} {
		s.postWith("shop", relaytest.GitHub(secret, "push", id, []byte(`{}`)), `{}`)
	}
	source := s.page("/sources/shop")
	require.Regexp(t, `(?s)shop rejected 3 requests.*`+s.URL+`/hooks/shop<.*relay send shop<`, source)

	s.reload("sources: {shop: {provider: github, secret: the-right-secret, dedupe: 1d}}")
	require.Contains(t, s.confirm(s.page("/preview?wait=1&verb=replay&status=rejected&source=shop")), "<h1>Verify again")
	relaytest.Until(t, "the count to fall", func() bool { return strings.Contains(s.page("/"), "shop rejected 1 request<") })
	require.Contains(t, s.page("/"), "/preview?source=shop&status=rejected&verb=erase")
	s.confirm(s.page("/preview?wait=1&verb=erase&status=rejected&source=shop"))
	relaytest.Until(t, "calm", func() bool { return strings.Contains(s.page("/"), "Nothing needs attention") })
}

func TestADatabaseThatTakesNoWritesIsTheGravestConcern(t *testing.T) {
	t.Parallel()
	file := testenv.SQLite(t)
	s := signedIn(t, file, quietRules)
	other, err := testenv.SQL(t, file).Conn(t.Context())
	require.NoError(t, err)
	defer other.Close()
	relaytest.Until(t, "the write lock", func() bool {
		_, err := other.ExecContext(t.Context(), "BEGIN IMMEDIATE")
		return err == nil
	})
	s.post(`{"id":"o1"}`)
	relaytest.Until(t, "the concern", func() bool { return strings.Contains(s.page("/"), `class="concern critical" id="concern-database`) })
	require.Contains(t, s.page("/events"), `class="badge critical"`)
	_, err = other.ExecContext(t.Context(), "ROLLBACK")
	require.NoError(t, err)
}

func TestAnUnreadableDatabaseIsNotAMissingSourceOrDestination(t *testing.T) {
	t.Parallel()
	file := testenv.SQLite(t)
	s := signedIn(t, file, ordersRules(relaytest.NewService(t), "."))
	for _, path := range []string{"/sources/nothing", "/destinations/nothing"} {
		require.Equal(t, http.StatusNotFound, s.send(http.MethodGet, path, nil, nil).StatusCode, path)
	}

	// The status reads this table, and sessions and charts do not.
	other := testenv.SQL(t, file)
	rename := func(from, to string) {
		relaytest.Until(t, "the write lock", func() bool {
			_, err := other.ExecContext(t.Context(), "ALTER TABLE "+from+" RENAME TO "+to)
			return err == nil
		})
	}
	rename("nodes", "unreadable")
	defer rename("unreadable", "nodes")
	for _, path := range []string{"/sources/shop", "/destinations/orders"} {
		got := s.send(http.MethodGet, path, nil, nil)
		require.Equal(t, http.StatusInternalServerError, got.StatusCode, path)
		require.Contains(t, got.text, "the database cannot be read", path)
	}
}
