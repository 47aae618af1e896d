package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/store"
	"relay/internal/testenv/relaytest"
)

func TestUnsignedHandshakesCannotFillTheDisk(t *testing.T) {
	const rules = "sources: {graph: {provider: microsoft-graph, secret: state}, other: {provider: microsoft-graph, secret: state}}"
	eachRelayed(t, relaytest.Options{Rules: rules}, func(t *testing.T, r relayed) {
		shake := func(source, token, body string) {
			answer := r.Post("/hooks/"+source+"?validationToken="+token, nil, []byte(body))
			require.Equal(t, http.StatusOK, answer.Code)
			require.EqualValues(t, token, answer.Body)
		}
		shake("other", "spared", "")
		r.accept("/hooks/graph", nil, `{"value":[{"id":"1","clientState":"state"}]}`)
		for i := range store.MaxHandshakes + 2 {
			shake("graph", fmt.Sprint(i), "")
		}
		shake("graph", "large", strings.Repeat("x", 1<<20))

		kept := r.requests("--source", "graph", "--status", "handshake")
		require.Len(t, kept, store.MaxHandshakes)
		require.Contains(t, kept[0].Reason, "was not kept")
		require.Len(t, r.requests(), store.MaxHandshakes+2)
	})
}
