package e2e

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// BenchmarkOverload reports the relay's peak memory, and how ordinary webhooks
// fare, while many senders post the largest body or stall in one. It needs Linux.
func BenchmarkOverload(b *testing.B) {
	const largest = 25 << 20
	noise := make([]byte, largest)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	body := []byte(`{"pad":"` + base64.StdEncoding.EncodeToString(noise)[:largest-10] + `"}`)

	for _, c := range []struct {
		name                    string
		senders, declared, sent int
	}{
		{"large", 200, largest, largest},
		{"stalled-at-once", 5000, largest, 0},
		{"stalled-in-large", 5000, largest, 3 << 10},
		{"stalled-in-small", 5000, 16 << 10, 15 << 10},
	} {
		for database, dsn := range map[string]func(testing.TB) string{"sqlite": testenv.SQLite, "postgres": testenv.Postgres} {
			b.Run(c.name+"/"+database, func(b *testing.B) {
				relay := relaytest.Start(b, relaytest.Options{
					DB:    dsn(b),
					Rules: "sources: {in: {verify: none, id: .id}}\nrules: [{name: all, source: in, to: '" + discardingService(b) + "'}]",
				})
				var taken atomic.Int64
				var senders sync.WaitGroup
				defer senders.Wait()
				for range c.senders {
					conn, err := net.Dial("tcp", strings.TrimPrefix(relay.URL, "http://"))
					require.NoError(b, err)
					defer conn.Close()
					senders.Go(func() {
						fmt.Fprintf(conn, "POST /hooks/in HTTP/1.1\r\nHost: relay\r\nContent-Length: %d\r\n\r\n", c.declared)
						_, _ = conn.Write(body[:c.sent])
						if answer, err := http.ReadResponse(bufio.NewReader(conn), nil); err == nil && answer.StatusCode == http.StatusOK {
							taken.Add(1)
						}
					})
				}

				var slowest time.Duration
				var refused float64
				for end := time.Now().Add(4 * time.Second); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
					began := time.Now()
					if relay.Post("/hooks/in", nil, body[:8<<10]).Code != http.StatusOK {
						refused++
					}
					slowest = max(slowest, time.Since(began))
				}
				b.ReportMetric(peakMiB(b, relay.PID()), "peak-MiB")
				b.ReportMetric(float64(taken.Load()), "large-taken")
				b.ReportMetric(refused, "ordinary-refused")
				b.ReportMetric(float64(slowest.Milliseconds()), "ordinary-max-ms")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

func discardingService(b *testing.B) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	b.Cleanup(server.Close)
	return server.URL
}

func peakMiB(b *testing.B, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(b, err)
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	require.NoError(b, err)
	return kib / 1024
}
