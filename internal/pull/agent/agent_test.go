package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/pull"
)

// newAgent returns one that calls handler as its relay.
func newAgent(t *testing.T, handler http.HandlerFunc) *Agent {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	a := &Agent{URL: server.URL, client: newClient()}
	t.Cleanup(a.client.CloseIdleConnections)
	return a
}

func TestAStatusThatNoAckMayHaveIsReportedAsAFailure(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(999) }))
	defer service.Close()
	target, err := url.Parse(service.URL)
	require.NoError(t, err)
	result := Service(target)(t.Context(), &pull.Message{Method: http.MethodPost})
	require.Equal(t, http.StatusInternalServerError, result.Status)
	require.Contains(t, result.Problem, "999")
}

func TestAnAckThatAProxyFindsTooLargeIsSentInParts(t *testing.T) {
	t.Parallel()
	a := newAgent(t, func(w http.ResponseWriter, r *http.Request) {
		var ack pull.Ack
		if assert.NoError(t, json.NewDecoder(r.Body).Decode(&ack)); len(ack.Results) > 2 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		_, _ = io.WriteString(w, `{"ignored":["3"]}`)
	})
	batch := make([]Outcome, 7)
	for i := range batch {
		batch[i] = Outcome{Result: pull.Result{Lease: fmt.Sprint(i)}, expires: time.Now().Add(time.Minute)}
	}
	a.insist(batch)
	for i, outcome := range batch {
		require.Equal(t, i != 3, outcome.Recorded, i)
	}
}

func TestTheDownloadOfABodyCountsAgainstItsLease(t *testing.T) {
	t.Parallel()
	// No socket buffers this much, so the agent has begun to read the message by the time that it is written.
	const filler = 16 << 20
	written := make(chan time.Time, 1)
	a := newAgent(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"messages":[{"timeout":"1h",`+strings.Repeat(" ", filler))
		written <- time.Now()
		_, _ = io.WriteString(w, `"body":""}]}`)
	})
	var deadline time.Time
	a.Target = func(ctx context.Context, _ *pull.Message) pull.Result {
		deadline, _ = ctx.Deadline()
		return pull.Result{}
	}
	require.NoError(t, a.pull(t.Context(), pull.Request{}, func(m *pull.Message, offered time.Time) { a.work(m, offered) }))
	require.WithinRange(t, deadline, time.Now(), (<-written).Add(time.Hour-time.Second))
}

func TestAProgramsLastLineIsEndedInTheLogAlone(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	run, err := Program([]string{"cat"}, &log)
	require.NoError(t, err)
	result := run(t.Context(), &pull.Message{Body: []byte("no newline"), AnswerLimit: 100})
	assert.Equal(t, "no newline", result.Answer)
	assert.Equal(t, "no newline\n", log.String())
}
