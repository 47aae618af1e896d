package ingest

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/store"
	"relay/internal/webhook"
)

func TestAnswerNamesTheStoredRequest(t *testing.T) {
	t.Parallel()
	n := start(t)
	for _, status := range []string{"accepted", "duplicate-ignored"} {
		got := n.post("/hooks/open", `{"id":1}`)
		require.Equal(t, http.StatusOK, got.status)
		require.Equal(t, "application/json", got.header.Get("Content-Type"))
		require.JSONEq(t, fmt.Sprintf(`{"status":%q,"id":%q}`, status, n.last().ID.Request()), got.body)
	}
	require.Equal(t, []int{2, 1, 1}, []int{n.count("requests"), n.count("events"), n.count("deliveries")})
}

func TestSourcesOwnReplyAnswersDuplicatesToo(t *testing.T) {
	t.Parallel()
	n := start(t)
	for range 2 {
		got := n.post("/hooks/polite", `{"id":1}`)
		require.Equal(t, "202 text/xml <ok/>", fmt.Sprint(got.status, " ", got.header.Get("Content-Type"), " ", got.body))
	}
}

func TestSubPathsReachTheSourceWithoutARedirect(t *testing.T) {
	t.Parallel()
	n := start(t)
	for _, base := range []string{"/hooks/open", "/hooks/%6fpen", "/h/" + token} {
		for _, path := range []string{"", "/", "/a%2Fb/c%20d/", "//x/../y"} {
			require.Equal(t, http.StatusOK, n.post(base+path+"?a=1", "{}").status, base+path)
			require.Equal(t, path+"?a=1", n.last().Path+"?"+n.last().Query)
		}
	}
}

func TestUnknownURLsAreNotStored(t *testing.T) {
	t.Parallel()
	n := start(t)
	for _, path := range []string{"/", "/hooks", "/hooks/", "/hooks/opened", "/hooks/relay", "/hooks/hidden", "/h/", "/h/open", "/h/" + token + "x", "/h/%00", "/api/v1/status"} {
		require.Equal(t, http.StatusNotFound, n.post(path, "{}").status, path)
	}
	require.Empty(t, n.stored())
}

func TestRefusalsAreStoredWithAReasonThatTheSenderDoesNotGet(t *testing.T) {
	t.Parallel()
	n := start(t)
	whole, bomb := gzipped(`{"id":1}`), gzipped(strings.Repeat(" ", 1<<20+1))
	for _, c := range []struct {
		method, source, body string
		header               []string
		status               int
		reason               string
		kept, provable       bool
	}{
		{"POST", "github", "{}", nil, 401, "missing header X-Hub-Signature-256", true, true},
		{"POST", "github", "{}", signed("other"), 401, "wrong secret", true, true},
		{"DELETE", "open", "{}", nil, 405, "takes POST, not DELETE", false, false},
		{"PUT", "office", "{}", []string{"X-Forwarded-For", "192.0.2.1"}, 401, "127.0.0.1 is not in allow_ips: if that is your proxy", false, false},
		{"POST", "open", strings.Repeat("a", 1<<20+1), nil, 413, "too large: --max-body is 1.0 MiB", false, false},
		{"POST", "open", bomb, []string{"Content-Encoding", "gzip"}, 413, "too large once decompressed", false, false},
		{"POST", "open", whole[:len(whole)-9], []string{"Content-Encoding", "gzip"}, 400, "not valid gzip", true, false},
		{"POST", "open", "{}", []string{"Relay-Hops", "5"}, 400, "leads back to this source", true, false},
		// Had it been decompressed, it would have been too large.
		{"POST", "github", bomb, []string{"Content-Encoding", "gzip"}, 401, "missing header", true, true},
	} {
		got := n.send(c.method, "/hooks/"+c.source, strings.NewReader(c.body), append(c.header, "Cookie", "a=b")...)
		req := n.last()
		require.Equal(t, c.status, got.status, c.reason)
		require.NotContains(t, got.body, c.reason)
		require.Equal(t, "rejected "+c.source, string(req.Status)+" "+req.Source)
		require.Contains(t, req.Reason, c.reason)
		require.EqualValues(t, len(c.body), req.Size, c.reason)
		require.Equal(t, c.kept, string(req.Body) == c.body, c.reason)
		require.Equal(t, c.provable, req.Proof != nil, c.reason)
		require.NotContains(t, req.Header, "Cookie", c.reason)
	}
	require.Zero(t, n.count("claims"))
	require.Equal(t, "POST", n.send("GET", "/hooks/open", nil).header.Get("Allow"))
}

func TestBodiesOfEverySizeArriveWhole(t *testing.T) {
	t.Parallel()
	n := start(t)
	for _, size := range []int{0, 1, firstBuffer, firstBuffer + 1, secondBuffer, smallChunked, smallChunked + 1, 1 << 20} {
		body := strings.Repeat("0123456789", size/10+1)[:size]
		require.Equal(t, http.StatusOK, n.post("/hooks/github", body, signed(body)...).status, size)
		require.Equal(t, http.StatusOK, n.send("POST", "/hooks/github", chunked(body), signed(body)...).status, size)
		require.True(t, body == string(n.last().Body), size)

		packed := gzipped(body)
		require.Equal(t, http.StatusOK, n.post("/hooks/github", packed, signed(packed, "Content-Encoding", "gzip")...).status, size)
		require.Equal(t, packed, string(n.last().Body))
	}
	require.Equal(t, http.StatusRequestEntityTooLarge, n.send("POST", "/hooks/open", chunked(strings.Repeat("a", 1<<20+1))).status)
}

func TestSenderThatReadsLastStillGetsItsRefusal(t *testing.T) {
	t.Parallel()
	n := start(t)
	require.Equal(t, http.StatusRequestEntityTooLarge, n.replyOn(n.begin(20<<20, 20<<20)).status)
}

func TestBodyThatBreaksOffIsRejected(t *testing.T) {
	t.Parallel()
	n := start(t)
	conn := n.begin(5000, 3000)
	require.NoError(t, conn.(*net.TCPConn).CloseWrite())
	require.Equal(t, http.StatusBadRequest, n.replyOn(conn).status)
	require.Contains(t, n.last().Reason, "broke off after 3000 bytes")
	require.Zero(t, n.count("events"))
}

func TestHandshakeIsAnsweredAndMakesNoEvent(t *testing.T) {
	t.Parallel()
	n := start(t)
	require.Equal(t, "a b", n.post("/hooks/graph?validationToken=a+b", "").body)
	require.Equal(t, webhook.Handshake, n.last().Status)
	require.Zero(t, n.count("events"))
}

func TestNoCopyOfACredentialIsStored(t *testing.T) {
	t.Parallel()
	n := start(t)
	escaped := "%30" + token[1:]
	for _, method := range []string{"POST", "DELETE"} {
		for _, spelling := range []string{token, escaped} {
			uri := "/h/" + spelling + "/" + token + "?again=" + token + "&api_key=s3cr3t"
			n.send(method, uri, nil, "Authorization", "Bearer s3cr3t", "Referer", "https://relay.invalid"+uri,
				"X-Forwarded-Uri", uri, "X-Return", url.QueryEscape(uri))
			req := n.last()
			require.Equal(t, "hidden", req.Source)
			require.Contains(t, req.Header.Get("X-Forwarded-Uri"), "/h/%5Bhidden%5D/")
			require.NotContains(t, fmt.Sprint(req), token[1:])
			require.NotContains(t, fmt.Sprint(req), "s3cr3t")
		}
	}
}

func TestShortTokenIsHiddenOnlyInItsURL(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.post("/h/json", "{}", "Content-Type", "application/json", "Referer", "/h/json")
	require.Equal(t, "application/json", n.last().Header.Get("Content-Type"))
	require.Equal(t, "/h/%5Bhidden%5D", n.last().Header.Get("Referer"))
}

func TestForwardedHeadersCountOnlyFromTrustedProxies(t *testing.T) {
	t.Parallel()
	config := Config{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}
	for _, c := range []struct {
		remote       string
		forwardedFor []string
		want         string
	}{
		{"198.51.100.1:1", []string{"192.0.2.1"}, "198.51.100.1 http://inner"},
		{"10.0.0.1:1", nil, "10.0.0.1 https://outer"},
		{"[::ffff:10.0.0.1]:1", []string{"192.0.2.1:443"}, "192.0.2.1 https://outer"},
		{"10.0.0.1:1", []string{"192.0.2.1, 10.0.0.3", "198.51.100.1 ,10.0.0.2"}, "198.51.100.1 https://outer"},
		{"10.0.0.1:1", []string{"[2001:db8::1]"}, "2001:db8::1 https://outer"},
		{"10.0.0.1:1", []string{"192.0.2.1, unknown"}, "invalid IP https://outer"},
	} {
		r := &http.Request{RemoteAddr: c.remote, Host: "inner", Header: http.Header{
			"X-Forwarded-For": c.forwardedFor, "X-Forwarded-Proto": {"HTTPS, http"}, "X-Forwarded-Host": {"outer"},
		}}
		sender, origin := config.peer(r)
		require.Equal(t, c.want, sender.String()+" "+origin)
	}
}

func TestAllowIPsAndPublicURLBehindAProxy(t *testing.T) {
	t.Parallel()
	n := start(t, func(h *handler) {
		h.TrustedProxies, h.PublicURL = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, "https://relay.invalid/in/"
	})
	require.Equal(t, http.StatusUnauthorized, n.send("GET", "/hooks/office", nil, "X-Forwarded-For", "192.0.2.9, 198.51.100.1").status)
	require.Equal(t, http.StatusOK, n.send("GET", "/hooks/office", nil, "X-Forwarded-For", "192.0.2.9").status)
	require.Equal(t, "192.0.2.9 https://relay.invalid/in", n.last().RemoteIP+" "+n.last().Origin)
}

func TestEveryAnswerIs503WhileTheDatabaseIsFrozen(t *testing.T) {
	t.Parallel()
	n := start(t)
	frozen, thaw := make(chan struct{}), make(chan struct{})
	go func() {
		_ = n.Store.Write(t.Context(), func(*store.Tx) error {
			select {
			case frozen <- struct{}{}:
				<-thaw
			case <-thaw:
			}
			return nil
		})
	}()
	<-frozen
	defer close(thaw)

	for _, path := range []string{"/hooks/open", "/hooks/github", "/hooks/office", "/hooks/graph?validationToken=a"} {
		got := n.post(path, "{}")
		require.Equal(t, http.StatusServiceUnavailable, got.status, path)
		require.Equal(t, "5", got.header.Get("Retry-After"))
	}
	require.Equal(t, http.StatusServiceUnavailable, n.send("GET", "/readyz", nil).status)
	require.Equal(t, http.StatusOK, n.send("GET", "/healthz", nil).status)
}

func TestDrainingNodeIsUnreadyButStillStores(t *testing.T) {
	t.Parallel()
	n := start(t)
	require.Equal(t, http.StatusOK, n.send("GET", "/readyz", nil).status)
	n.Health.Drain()
	require.Equal(t, http.StatusServiceUnavailable, n.send("GET", "/readyz", nil).status)
	require.Equal(t, http.StatusOK, n.post("/hooks/open", "{}").status)
}

func TestReadinessDoesNotShowTheDatabasesError(t *testing.T) {
	t.Parallel()
	w := httptest.NewRecorder()
	NewHealth(func() error { return errors.New("db.internal is down") }).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/readyz", nil))
	require.Equal(t, "the database is not taking writes\n", w.Body.String())
}
