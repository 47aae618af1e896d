package certificate

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/acme"

	"relay/internal/encryption"
	"relay/internal/health"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/acmetest"
	"relay/internal/testenv/storetest"
)

// site is a domain with its authority. Its port leads to one node at a time, as a load balancer's would.
type site struct {
	*acmetest.Authority
	t       *testing.T
	address string
	behind  atomic.Pointer[ACME]
	// ahead is how far the nodes' clock has been moved on.
	ahead atomic.Int64
}

func newSite(t *testing.T) *site {
	s := &site{t: t}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if node := s.behind.Load(); node != nil {
			return node.TLSConfig(), nil
		}
		return nil, net.ErrClosed
	}})
	require.NoError(t, err)
	server := &http.Server{ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo)}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	s.address = listener.Addr().String()
	s.Authority = acmetest.Start(t, listener.Addr().(*net.TCPAddr).Port, 90*day)
	return s
}

func openStore(t *testing.T, dsn string) *store.Store {
	return storetest.Open(t, dsn, store.Config{}).Store
}

// start returns a node that has just started, and puts it behind the port.
func (s *site) start(stored *store.Store) *ACME {
	node := NewACME(ACMEConfig{Domain: acmetest.Domain, Directory: s.Directory, Port: ValidationPort, Store: stored, Logger: slog.New(slog.DiscardHandler)})
	node.client, node.now = s.Client, func() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) }
	s.behind.Store(node)
	return node
}

// ordersAfter lets time pass, has a node check, and returns how many orders that made.
func (s *site) ordersAfter(wait time.Duration, node *ACME) int64 {
	s.t.Helper()
	before := s.Orders.Load()
	s.ahead.Add(int64(wait))
	require.NoError(s.t, node.check(s.t.Context()))
	return s.Orders.Load() - before
}

// handshake connects with a name, or with none, and verifies the chain for the domain.
func (s *site) handshake(name string, protocols ...string) (*x509.Certificate, error) {
	conn, err := tls.Dial("tcp", s.address, &tls.Config{ServerName: name, NextProtos: protocols, InsecureSkipVerify: true})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	chain, intermediates := conn.ConnectionState().PeerCertificates, x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	_, err = chain[0].Verify(x509.VerifyOptions{DNSName: acmetest.Domain, Roots: s.Roots, Intermediates: intermediates})
	return chain[0], err
}

func (s *site) served() *x509.Certificate {
	s.t.Helper()
	leaf, err := s.handshake(acmetest.Domain)
	require.NoError(s.t, err)
	return leaf
}

func (s *site) refuseOrders(status int, problem, retryAfter string) {
	s.OnOrder.Store(new(func(w http.ResponseWriter) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, `{"type": "urn:ietf:params:acme:error:`+problem+`", "detail": "not now\u0000"}`)
	}))
}

func concernsOf(t *testing.T, node *ACME) []health.Concern {
	concerns, err := node.Concerns(t.Context())
	require.NoError(t, err)
	return concerns
}

func concernOf(t *testing.T, node *ACME) health.Concern {
	t.Helper()
	concerns := concernsOf(t, node)
	require.Len(t, concerns, 1)
	return concerns[0]
}

func TestOneNodeOrdersAndAnotherAnswersTheChallenge(t *testing.T) {
	t.Parallel()
	s, dsn := newSite(t), testenv.Postgres(t)
	stores := []*store.Store{openStore(t, dsn), openStore(t, dsn), openStore(t, dsn)}
	var racing sync.WaitGroup
	racers := []*ACME{s.start(stores[0]), s.start(stores[1])}
	asked := s.start(stores[2])
	for _, node := range racers {
		racing.Go(func() { assert.NoError(t, node.check(t.Context())) })
	}
	racing.Wait()
	require.EqualValues(t, 1, s.Orders.Load())

	require.Zero(t, s.ordersAfter(0, asked))
	first := s.served()
	for _, node := range racers {
		s.behind.Store(node)
		require.Zero(t, s.ordersAfter(0, node))
		require.Equal(t, first, s.served())
		require.Empty(t, concernsOf(t, node))
	}
}

func TestACertificateIsKeptAndRenewed(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		s, stored := newSite(t), openStore(t, dsn)
		node := s.start(stored)
		require.Equal(t, health.Warning, concernOf(t, node).Severity)
		require.EqualValues(t, 1, s.ordersAfter(0, node))
		first := s.served()

		node = s.start(stored)
		require.Zero(t, s.ordersAfter(59*day, node), "a restart orders nothing")
		require.Equal(t, first, s.served())
		report, err := Inspect(t.Context(), stored.DB().Read, acmetest.Domain, s.Directory)
		require.NoError(t, err)
		require.Equal(t, first, report.Leaf)
		report, err = Inspect(t.Context(), stored.DB().Read, acmetest.Domain, s.Directory+"/another")
		require.NoError(t, err)
		require.Nil(t, report.Leaf, "a staging authority's certificate must not outlast the change to the real one")

		s.refuseOrders(http.StatusForbidden, "unauthorized", "")
		require.EqualValues(t, 1, s.ordersAfter(2*day, node))
		require.Equal(t, first, s.served())
		assert.Contains(t, concernOf(t, node).Title, "renewal has failed")
		assert.Equal(t, health.Warning, concernOf(t, node).Severity)

		s.OnOrder.Store(nil)
		require.EqualValues(t, 1, s.ordersAfter(firstRetry, node))
		require.NotEqual(t, first.PublicKey, s.served().PublicKey)
		// By the nodes' clock this one is 61 days old too, which must not start a loop of orders.
		require.Zero(t, s.ordersAfter(time.Minute, node))
		assert.Contains(t, concernOf(t, node).Detail, "clock")
	})
}

func TestAnEncryptionKeyCoversThePrivateKeys(t *testing.T) {
	t.Parallel()
	keys, err := encryption.ParseKeys(base64.StdEncoding.EncodeToString([]byte(rand.Text() + "6 more")))
	require.NoError(t, err)
	for _, keys := range []encryption.Keys{nil, keys} {
		s, stored := newSite(t), storetest.Open(t, testenv.SQLite(t), store.Config{Keys: keys}).Store
		s.ordersAfter(0, s.start(stored))
		require.Zero(t, s.ordersAfter(0, s.start(stored)))
		s.served()

		certificate, err := stored.Certificate(t.Context(), acmetest.Domain, s.Directory)
		require.NoError(t, err)
		var column []byte
		require.NoError(t, stored.DB().Read.QueryRow(`SELECT private_keys FROM certificates`).Scan(&column))
		for _, key := range [][]byte{certificate.Keys.Account, certificate.Keys.Leaf} {
			assert.Equal(t, keys == nil, bytes.Contains(column, base64.StdEncoding.AppendEncode(nil, key)))
		}
	}
}

func TestOnlyTheDomainIsServed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	node := s.start(openStore(t, testenv.SQLite(t)))
	s.ordersAfter(0, node)
	for _, name := range []string{"", "HOOKS.Relay.test"} {
		_, err := s.handshake(name, "h2", "http/1.1")
		assert.NoError(t, err, name)
	}
	for name, protocols := range map[string][]string{"other.relay.test": nil, acmetest.Domain: {acme.ALPNProto}} {
		leaf, _ := s.handshake(name, protocols...)
		assert.Nil(t, leaf, name)
	}
	assert.EqualValues(t, 1, s.Orders.Load())
}

func TestAFailedValidationIsExplainedAndRetried(t *testing.T) {
	t.Parallel()
	s, stored := newSite(t), openStore(t, testenv.SQLite(t))
	node := s.start(stored)
	node.Port = 8080
	s.behind.Store(nil)
	require.EqualValues(t, 1, s.ordersAfter(0, node))
	concern := concernOf(t, node)
	assert.Equal(t, health.Critical, concern.Severity)
	assert.Contains(t, concern.Detail, "could not confirm the domain")
	assert.Contains(t, concern.Detail, s.address, "the authority's own reason")
	assert.Contains(t, concern.Next, "does not listen on port 443")

	require.Zero(t, s.ordersAfter(restartRetry, node))
	node = s.start(stored)
	require.EqualValues(t, 1, s.ordersAfter(0, node), "a restart tries sooner")
	s.served()
	assert.Empty(t, concernsOf(t, node))
}

func TestFailedOrdersAreSpacedOut(t *testing.T) {
	t.Parallel()
	s, stored := newSite(t), openStore(t, testenv.SQLite(t))
	s.refuseOrders(http.StatusForbidden, "unauthorized", "")
	node := s.start(stored)
	var minutes []int
	for minute := range 190 {
		if s.ordersAfter(time.Minute, node) > 0 {
			minutes = append(minutes, minute)
			require.Zero(t, s.ordersAfter(0, s.start(stored)), "a crash loop")
		}
	}
	assert.Equal(t, []int{0, 2, 6, 14, 30, 62, 122, 182}, minutes)
}

func TestARateLimitOutlastsARestart(t *testing.T) {
	t.Parallel()
	s, stored := newSite(t), openStore(t, testenv.SQLite(t))
	s.refuseOrders(http.StatusTooManyRequests, "rateLimited", "36000")
	require.EqualValues(t, 1, s.ordersAfter(0, s.start(stored)))
	node := s.start(stored)
	require.Zero(t, s.ordersAfter(9*time.Hour, node))
	assert.Contains(t, concernOf(t, node).Detail, "rateLimited")
	assert.NotContains(t, concernOf(t, node).Next, "restart")
	require.EqualValues(t, 1, s.ordersAfter(time.Hour, node))
}

func TestAnOrderPassesToAnotherNode(t *testing.T) {
	t.Parallel()
	for name, wait := range map[string]time.Duration{"its node stops": 0, "its node hangs": reservedFor} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, stored := newSite(t), openStore(t, testenv.SQLite(t))
			first, second := s.start(stored), s.start(stored)
			ordering, release, ended := make(chan struct{}), make(chan struct{}), make(chan error)
			s.OnOrder.Store(new(func(w http.ResponseWriter) {
				s.OnOrder.Store(nil)
				close(ordering)
				<-release
				w.WriteHeader(http.StatusForbidden)
			}))
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			go func() { ended <- first.check(ctx) }()
			<-ordering
			assert.Zero(t, s.ordersAfter(0, second))
			if wait == 0 {
				stop()
				assert.NoError(t, <-ended)
			}
			assert.EqualValues(t, 1, s.ordersAfter(wait, second))
			close(release)
			if wait > 0 {
				require.NoError(t, <-ended)
			}
			require.Zero(t, s.ordersAfter(time.Hour, first))
			assert.Empty(t, concernsOf(t, first), "its late failure does not replace the certificate")
		})
	}
}

func TestConcernsAsTheEndNears(t *testing.T) {
	t.Parallel()
	issued := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, test := range []struct {
		lifetime, age time.Duration
		want          health.Severity
	}{
		{90 * day, -time.Second, ""}, {90 * day, -time.Hour, health.Critical},
		{90 * day, 75 * day, ""}, {90 * day, 77 * day, health.Warning}, {90 * day, 88 * day, health.Critical}, {90 * day, 91 * day, health.Critical},
		{365 * day, 350 * day, ""}, {day, 19 * time.Hour, ""}, {day, 21 * time.Hour, health.Warning},
	} {
		var got health.Severity
		for _, concern := range (Report{Leaf: &x509.Certificate{NotBefore: issued, NotAfter: issued.Add(test.lifetime)}}).Concerns(issued.Add(test.age)) {
			got = concern.Severity
		}
		assert.Equal(t, test.want, got, "%s into %s", test.age, test.lifetime)
	}
}
