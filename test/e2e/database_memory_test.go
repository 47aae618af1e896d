package e2e

import (
	"encoding/base64"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// BenchmarkSustainedOverload keeps 200 senders posting the largest body, so
// that such bodies are read, stored and delivered all at once. It needs Linux.
func BenchmarkSustainedOverload(b *testing.B) {
	const largest = 25 << 20
	noise := make([]byte, largest)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	body := []byte(`{"pad":"` + base64.StdEncoding.EncodeToString(noise)[:largest-10] + `"}`)

	for database, dsn := range map[string]func(testing.TB) string{"sqlite": testenv.SQLite, "postgres": testenv.Postgres} {
		b.Run(database, func(b *testing.B) {
			relay := relaytest.Start(b, relaytest.Options{
				DB:    dsn(b),
				Rules: "sources: {in: {verify: none, id: .id}}\nrules: [{name: all, source: in, to: '" + discardingService(b) + "'}]",
			})
			end := time.Now().Add(20 * time.Second)
			var taken atomic.Int64
			var senders sync.WaitGroup
			for range 200 {
				senders.Go(func() {
					for ; time.Now().Before(end); time.Sleep(time.Second) {
						if answer, _ := relay.Send(http.MethodPost, "/hooks/in", nil, body); answer.Code == http.StatusOK {
							taken.Add(1)
						}
					}
				})
			}
			var refused float64
			for ; time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
				if relay.Post("/hooks/in", nil, body[:8<<10]).Code != http.StatusOK {
					refused++
				}
			}
			senders.Wait()
			b.ReportMetric(peakMiB(b, relay.PID()), "peak-MiB")
			b.ReportMetric(float64(taken.Load()), "large-taken")
			b.ReportMetric(refused, "ordinary-refused")
			b.ReportMetric(0, "ns/op")
		})
	}
}
