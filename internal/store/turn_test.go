package store_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/webhook"
)

// calmDown stores enough for the next transaction to assume its turn.
func (n *node) calmDown(tag string) {
	for i := range store.CalmEnough + 1 {
		n.receive(plan(fmt.Sprint(tag, i)))
	}
}

func (n *node) writerConnection() (pid int64) {
	require.NoError(n.t, n.Write(context.Background(), func(tx *store.Tx) error {
		tx.Query(db.Into(&pid), `SELECT pg_backend_pid()::bigint`)
		return nil
	}))
	return pid
}

func TestAnAssumedTurnStillFindsDuplicates(t *testing.T) {
	t.Parallel()
	var j journal
	n := startNode(t, testenv.Postgres(t), nodeConfig{limits: oneDestination(store.Limits{Concurrency: 1}), attempt: j.accept})
	connection := n.writerConnection()
	// An order key makes the transaction read before it commits.
	for i, order := range []*webhook.Order{nil, {Key: "k"}} {
		event := plan(fmt.Sprint("twice", i), to("a", order))
		n.receive(event)
		n.awaitIdle()
		n.calmDown(fmt.Sprint("calm", i))
		require.Equal(t, webhook.Duplicate, n.receive(event).Status)
	}
	n.awaitIdle()
	require.Len(t, j.seen(), 2)
	require.Equal(t, 2, n.count("deliveries"))
	require.Equal(t, 4+2*(store.CalmEnough+1), n.count("requests"))
	require.Equal(t, connection, n.writerConnection())
}

func TestAnAssumedTurnStillSeesAnotherNode(t *testing.T) {
	t.Parallel()
	var j journal
	dsn, config := testenv.Postgres(t), nodeConfig{limits: oneDestination(store.Limits{Concurrency: 1}), attempt: j.accept}
	first, second := startNode(t, dsn, config), startNode(t, dsn, config)
	first.calmDown("calm")
	second.pause("a", true)
	first.receive(plan("1", to("a", nil)))
	require.Equal(t, webhook.Ready, first.all()[0].Stage)
	require.True(t, first.state("a").Paused)
	require.EqualValues(t, 1, first.state("a").Pending)
}

// link passes a node's traffic to PostgreSQL. It can break the connection that next carries a marked request.
type link struct {
	// loseQuestion breaks it before the server has the request, and loseAnswer after.
	loseQuestion, loseAnswer atomic.Bool
}

const marked = "marked-event"

func (l *link) open(t *testing.T, dsn string) string {
	address, err := url.Parse(dsn)
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func(server string) {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(client, server)
		}
	}(address.Host)
	address.Host, address.RawQuery = listener.Addr().String(), "sslmode=disable"
	return address.String()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (l *link) carry(client net.Conn, address string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var deaf atomic.Bool
	go func() {
		defer client.Close()
		_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
			if deaf.Load() {
				return 0, net.ErrClosed
			}
			return client.Write(data)
		}), server)
	}()
	_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
		if bytes.Contains(data, []byte(marked)) && bytes.Contains(data, []byte(http.MethodPost)) {
			if l.loseQuestion.Swap(false) {
				return 0, net.ErrClosed
			}
			deaf.Store(l.loseAnswer.Swap(false))
		}
		return server.Write(data)
	}), client)
}

func TestAnAssumedTurnOnABrokenConnection(t *testing.T) {
	t.Parallel()
	var l link
	var j journal
	dsn := testenv.Postgres(t)
	n := startNode(t, l.open(t, dsn), nodeConfig{limits: oneDestination(store.Limits{Concurrency: 1}), attempt: j.accept})
	other := startNode(t, dsn, nodeConfig{})
	// Without a dedupe window, no claim would stop the event from being stored twice.
	receive := func(id string) error {
		event := plan(marked+id, to("a", nil))
		event.Dedupe = 0
		return n.Receive(t.Context(), request(), []webhook.Plan{event})
	}
	stored := func(id string) int { return n.count("events WHERE event_id = '" + marked + id + "'") }

	// A heartbeat makes its transaction read the turn, and only a first round trip is tried again.
	for try := 0; ; try++ {
		id := fmt.Sprint("-question", try)
		n.calmDown(id)
		other.pause("b", true)
		l.loseQuestion.Store(true)
		if receive(id) == nil {
			require.False(t, l.loseQuestion.Load())
			require.Equal(t, 1, stored(id))
			break
		}
		require.Less(t, try, 20)
	}
	n.awaitIdle()
	other.stop()

	n.calmDown("answer")
	l.loseAnswer.Store(true)
	require.True(t, db.Unavailable(receive("-answer")))
	require.Equal(t, 1, stored("-answer"))
	n.awaitIdle()
	require.Len(t, j.seen(), 2)
}
