package main

import (
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

// beside sends 50 ordinary webhooks a second for as long as pressure runs. It describes their answers, and the relay's peak memory.
func (b *bench) beside(r *relay, pressure func()) string {
	var over atomic.Bool
	var ordinary sync.WaitGroup
	var answers []float64
	var refusals int64
	ordinary.Go(func() {
		for more := true; more; more = !over.Load() {
			sent := b.sink.send(load{count: 50, rate: 50, senders: 50}.to(r.hook))
			answers, refusals = append(answers, sent.answers...), refusals+sent.refusals.Load()
		}
	})
	began := time.Now()
	pressure()
	took := time.Since(began)
	over.Store(true)
	ordinary.Wait()
	return fmt.Sprintf("%.1f s, peak %.0f MiB; the slowest of %d ordinary answers %.0f ms, and %d refusals",
		took.Seconds(), r.memory("VmHWM"), len(answers), quantile(answers, 1), refusals)
}

// sideService answers at the sink's /side: with 503 while it is down, and otherwise with 200 after a delay.
type sideService struct {
	delay              time.Duration
	down               atomic.Bool
	refused, delivered atomic.Int64
}

func (s *sideService) intercept(w http.ResponseWriter, r *http.Request) bool {
	switch {
	case r.URL.Path != "/side":
		return false
	case s.down.Load():
		s.refused.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		time.Sleep(s.delay)
		s.delivered.Add(1)
	}
	return true
}

// awaitCount waits until a counter reaches a goal, for as long as it rises.
func awaitCount(what string, counter *atomic.Int64, goal int) {
	for seen, progress := int64(0), time.Now(); seen < int64(goal); time.Sleep(10 * time.Millisecond) {
		if now := counter.Load(); now > seen {
			seen, progress = now, time.Now()
		} else if time.Since(progress) > 2*patience {
			check(fmt.Errorf("only %d of %d %s", seen, goal, what))
		}
	}
}

func (b *bench) sideDestinations(count int) setup {
	return setup{moreRules: repeat(count, `  - {name: side#, source: side, to: %q}`, b.sink.url+"side")}
}

func largeFanOut(b *bench) {
	for _, destinations := range []int{scaled(25), scaled(250)} {
		service := &sideService{delay: time.Second}
		undo := b.sink.intercepting(service.intercept)
		b.serve(b.rules(b.sideDestinations(destinations)), func(r *relay) {
			large := load{count: 1, items: fillers(24 << 20)}.to(r.origin + "/hooks/side")
			b.report(fmt.Sprintf("24 MiB to %d destinations that take 1 s", destinations), "%s", b.beside(r, func() {
				b.sink.send(large)
				awaitCount("deliveries arrived", &service.delivered, destinations)
			}))
		})
		undo()
	}
}

func recoveryTogether(b *bench) {
	for _, size := range []struct{ destinations, waiting int }{{400, 70}, {400, 700}, {4000, 70}} {
		destinations, service := scaled(size.destinations), &sideService{delay: 200 * time.Millisecond}
		service.down.Store(true)
		undo := b.sink.intercepting(service.intercept)
		b.serve(b.rules(b.sideDestinations(destinations)), func(r *relay) {
			b.report(fmt.Sprintf("%d destinations, %d waiting for each", destinations, size.waiting), "%s", b.beside(r, func() {
				b.sink.send(load{count: size.waiting, senders: 2}.to(r.origin + "/hooks/side"))
				awaitCount("attempts were refused", &service.refused, destinations)
				time.Sleep(time.Second)
				service.down.Store(false)
				awaitCount("deliveries arrived", &service.delivered, destinations*size.waiting)
			}))
		})
		undo()
	}
}

// retryStorm measures once every delivery has failed, and retries fall due faster than they can be made.
// It does so for as long as the live events take, at 100 a second.
func retryStorm(b *bench) {
	count := scaled(300_000)
	b.failing(count, fmt.Sprintf("%dms", scaled(20_000)), func(r *relay, first, retries *atomic.Int64) {
		b.report(humanize.Comma(int64(count))+" first attempts that fail", "%s", b.beside(r, func() {
			r.run("resume", "side")
			awaitCount("first attempts were made", first, count)
		}))
		awaitCount("retries were made", retries, 1)
		began, before := time.Now(), retries.Load()
		sent := b.sink.send(load{count: scaled(1500), rate: 100}.to(r.hook))
		perSecond, live := float64(retries.Load()-before)/time.Since(began).Seconds(), sent.await()
		b.report("the same, retrying", "%.0f retries/s, peak %.0f MiB; live events: median %.1f ms, p99 %.1f ms", perSecond, r.memory("VmHWM"), live.p50, live.p99)
	})
}

// riverRetries has the retries come due once the first attempts are over. River's jobs then find slots, which in a storm they do not.
func riverRetries(b *bench) {
	count := scaled(25_000)
	m := medians(func() (figures []float64) {
		b.failing(count, "10s, 1h", func(r *relay, _, retries *atomic.Int64) {
			r.run("resume", "side")
			awaitCount("retries were made", retries, 1)
			began := time.Now()
			awaitCount("retries were made", retries, count)
			figures = []float64{float64(count) / time.Since(began).Seconds(), r.memory("VmHWM")}
		})
		return figures
	})
	b.report(humanize.Comma(int64(count))+" retries that fail again", "%.0f retries/s, peak %.0f MiB", m[0], m[1])
}

// failing stores deliveries for the destination "side", which is paused and answers 500. use gets the counts of its attempts.
func (b *bench) failing(count int, backoff string, use func(r *relay, first, retries *atomic.Int64)) {
	var first, retries atomic.Int64
	defer b.sink.intercepting(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/side" && r.Header.Get("Relay-Attempt") == "1" {
			first.Add(1)
		} else if r.URL.Path == "/side" {
			retries.Add(1)
		}
		return refusingSide(http.StatusInternalServerError)(w, r)
	})()
	b.serve(b.rules(setup{
		moreDestinations: fmt.Sprintf("  side: {url: %q, outage: false}\n", b.sink.url+"side"),
		moreRules:        fmt.Sprintf("  - {name: side, source: side, to: side, retries: 1000, backoff: [%s]}\n", backoff),
	}), func(r *relay) {
		r.run("pause", "side")
		b.sink.send(load{count: count, items: fillers(200)}.to(r.origin + "/hooks/side"))
		use(r, &first, &retries)
	})
}

// restartGap restarts a relay that has no socket from systemd while an attempt hangs, under a sender that never retries.
func restartGap(b *bench) {
	const interval = 10 * time.Millisecond
	defer b.sink.intercepting(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/side" {
			<-r.Context().Done()
		}
		return true
	})()
	b.serve(b.rules(b.sideRule("")), func(r *relay) {
		b.sink.send(load{count: 1}.to(r.origin + "/hooks/side"))
		hook := must(url.Parse(r.hook))
		var over atomic.Bool
		var lost atomic.Int64
		var posts sync.WaitGroup
		posts.Go(func() {
			for n, ticks := 0, time.Tick(interval); !over.Load(); n++ {
				<-ticks
				posts.Go(func() {
					from, body := sender{url: hook}, []byte("{}")
					defer from.close()
					if status, _ := from.post(signAsGitHub(fmt.Sprint(n), body), body); status != http.StatusOK {
						lost.Add(1)
					}
				})
			}
		})
		time.Sleep(time.Second)
		r.stop(syscall.SIGTERM)
		defer r.start("--listen", hook.Host).stop(syscall.SIGKILL)
		over.Store(true)
		posts.Wait()
		b.report("SIGTERM and start, at 100/s", "%d refused, or %s of traffic", lost.Load(), time.Duration(lost.Load())*interval)
	})
}
