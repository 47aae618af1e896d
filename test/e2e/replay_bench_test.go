package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// BenchmarkReplay relays b.N events of 1 KB to a service that refuses them, and then replays
// them while 100 live events a second go to the same service. Give it -benchtime 100000x.
func BenchmarkReplay(b *testing.B) {
	for database, dsn := range map[string]func(testing.TB) string{"sqlite": testenv.SQLite, "postgres": testenv.Postgres} {
		b.Run(database, func(b *testing.B) {
			var hits atomic.Int64
			live := make(chan struct{}, 1)
			service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if strings.HasPrefix(r.Header.Get("Relay-Event-Id"), "live") {
					live <- struct{}{}
				} else if hits.Add(1) <= int64(b.N) {
					w.WriteHeader(http.StatusGone)
				}
			}))
			defer service.Close()
			relay := relaytest.Start(b, relaytest.Options{DB: dsn(b), Rules: shopSource + "rules: [{name: all, source: shop, to: '" + service.URL + "'}]"})
			client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
			post := func(kind string, number int) {
				answer, err := client.Post(relay.URL+"/hooks/shop", "", strings.NewReader(fmt.Sprintf(`{"id":"%s%d","pad":"%01000d"}`, kind, number, 0)))
				if err != nil {
					b.Error(err)
					return
				}
				_, _ = io.Copy(io.Discard, answer.Body)
				_ = answer.Body.Close()
			}

			began := time.Now()
			var senders sync.WaitGroup
			for first := range 64 {
				senders.Go(func() {
					for number := first; number < b.N; number += 64 {
						post("old", number)
					}
				})
			}
			senders.Wait()
			relaytest.Until(b, "all to fail", func() bool { return hits.Load() == int64(b.N) && len(relay.Deliveries("--status", "pending")) == 0 })
			b.ReportMetric(float64(b.N)/time.Since(began).Seconds(), "relayed/s")

			began = time.Now()
			command := relay.Command("replay", "--failed", "--yes")
			require.NoError(b, command.Start())
			var latencies []time.Duration
			for pace := time.Tick(10 * time.Millisecond); len(latencies) == 0 || hits.Load() < 2*int64(b.N); <-pace {
				sent := time.Now()
				post("live", len(latencies))
				<-live
				latencies = append(latencies, time.Since(sent))
			}
			require.NoError(b, command.Wait())
			b.ReportMetric(float64(b.N)/time.Since(began).Seconds(), "replayed/s")
			slices.Sort(latencies)
			b.ReportMetric(latencies[len(latencies)/2].Seconds()*1000, "live-median-ms")
			b.ReportMetric(0, "ns/op")
		})
	}
}
