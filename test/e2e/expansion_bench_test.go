package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

var workScale = flag.Float64("work-scale", 1, "scale the input of BenchmarkDeferredWork")

// BenchmarkDeferredWork reports the relay's peak memory, and the slowest of 50 ordinary webhooks a second,
// from the posting of heavy work until all its deliveries are stored. It needs Linux.
func BenchmarkDeferredWork(b *testing.B) {
	items := int(10_000 * *workScale)
	batch := func(post int) []byte {
		lines := make([]string, items)
		for i := range lines {
			lines[i] = fmt.Sprintf(`{"n":%d,"pad":"%0100d"}`, post*items+i+1, i)
		}
		return []byte("[" + strings.Join(lines, ",") + "]")
	}
	slowTransform := batchSources + `rules:
  - {name: ordinary, source: single, to: SERVICE}
  - {name: slow, source: batch, to: SERVICE, transform: '{n, last: last(range(1500000))}'}`

	for _, c := range []struct {
		name, rules string
		posts       int
		body        func(post int) []byte
	}{
		{"wide-batch", fanOutRules(20), 1, batch},
		{"skipping-rules", skippingRules(60), 1, batch},
		{"slow-transform", slowTransform, int(100 * *workScale), func(post int) []byte { return fmt.Appendf(nil, `[{"n":%d}]`, post) }},
	} {
		for _, times := range []int{1, 10} {
			for database, newDSN := range map[string]func(testing.TB) string{"sqlite": testenv.SQLite, "postgres": testenv.Postgres} {
				b.Run(fmt.Sprintf("%s/%dx/%s", c.name, times, database), func(b *testing.B) {
					bodies := make([][]byte, times*c.posts)
					for post := range bodies {
						bodies[post] = c.body(post)
					}
					measureDeferredWork(b, newDSN(b), strings.ReplaceAll(c.rules, "SERVICE", discardingService(b)), bodies)
				})
			}
		}
	}
}

func measureDeferredWork(b *testing.B, dsn, rules string, bodies [][]byte) {
	relay := relaytest.Start(b, relaytest.Options{DB: dsn, Rules: rules})
	var heavy, ordinary answerTimes
	var senders sync.WaitGroup
	began := time.Now()
	for _, body := range bodies {
		senders.Go(func() { heavy.post(relay, "/hooks/batch", body) })
	}
	left, ticker := countRows(b, dsn, "expansions"), time.NewTicker(time.Second/50)
	defer ticker.Stop()
	for n := 0; n%50 != 0 || heavy.answered.Load() < int64(len(bodies)) || left() > 0; n++ {
		<-ticker.C
		senders.Go(func() { ordinary.post(relay, "/hooks/single", fmt.Appendf(nil, `{"n":%d}`, n)) })
	}
	senders.Wait()
	b.ReportMetric(time.Since(began).Seconds(), "expanded-s")
	b.ReportMetric(peakMiB(b, relay.PID()), "peak-MiB")
	b.ReportMetric(float64(countRows(b, dsn, "deliveries WHERE ending = 'failed'")()), "failed")
	heavy.report(b, "heavy")
	ordinary.report(b, "ordinary")
	b.ReportMetric(0, "ns/op")
}

type answerTimes struct {
	answered, refused atomic.Int64

	mu      sync.Mutex
	slowest time.Duration
}

func (a *answerTimes) post(relay *relaytest.Relay, path string, body []byte) {
	began := time.Now()
	if answer, err := relay.Send(http.MethodPost, path, nil, body); err != nil || answer.Code != http.StatusOK {
		a.refused.Add(1)
	}
	a.answered.Add(1)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.slowest = max(a.slowest, time.Since(began))
}

func (a *answerTimes) report(b *testing.B, kind string) {
	b.ReportMetric(float64(a.refused.Load()), kind+"-refused")
	b.ReportMetric(float64(a.slowest.Milliseconds()), kind+"-max-ms")
}
