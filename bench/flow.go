package main

import (
	"net/http"
	"sync"
	"syscall"
	"time"
)

func ordering(b *bench) {
	l := load{count: scaled(30_000)}
	b.compare("1,000 keys", l, func() float64 { return b.rate(setup{rule: "order: {key: '.number % 1000'}"}, l) })
	m := medians(func() []float64 {
		return []float64{b.rate(setup{rule: "order: {key: .action}"}, load{count: scaled(3000)})}
	})
	b.report("one key", "%.0f/s", m[0])
}

func slowService(b *bench) {
	const concurrency, delay = 1000, 200 * time.Millisecond
	m := medians(func() []float64 {
		return []float64{b.rate(setup{destination: "concurrency: 1000"}, load{count: scaled(50_000), delay: delay})}
	})
	b.report("200 ms answers, concurrency 1000", "%.0f/s, %.0f%% of what that allows", m[0], 100*m[0]*delay.Seconds()/concurrency)
}

// sideRule sends the source "side" to the sink's /side, as a destination of its own.
func (b *bench) sideRule(keys string) setup {
	return setup{moreRules: `  - {name: side, source: side, to: "` + b.sink.url + `side", ` + keys + "}\n"}
}

func refusingSide(status int) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/side" {
			w.WriteHeader(status)
		}
		return r.URL.Path == "/side"
	}
}

func deadDestination(b *bench) {
	defer b.sink.intercepting(refusingSide(http.StatusServiceUnavailable))()
	b.serve(b.rules(b.sideRule("")), func(r *relay) {
		b.sink.send(load{count: scaled(100_000)}.to(r.origin + "/hooks/side"))
		l := load{count: scaled(30_000)}
		b.compare("beside 100,000 that wait on a dead one", l, func() float64 { return b.sink.relayAll(l.to(r.hook)).perSecond })
		b.report("peak resident memory", "%.0f MiB", r.memory("VmHWM"))
	})
}

func idle(b *bench) {
	idleLoad := func(r *relay) (percent float64) {
		const window = 10 * time.Second
		time.Sleep(2 * time.Second)
		before := r.cpu()
		time.Sleep(window)
		return 100 * (r.cpu() - before).Seconds() / window.Seconds()
	}
	b.serve(b.rules(setup{}), func(r *relay) {
		load := idleLoad(r)
		b.report("one destination", "%.1f%% of a core; %.0f MiB resident, %.0f MiB of it private", load, r.memory("VmRSS"), r.memory("RssAnon"))
	})
	b.serve(b.rules(setup{moreRules: repeat(499, `  - {name: r#, source: bench, to: %q}`, b.sink.url)}), func(r *relay) {
		b.sink.relayAll(load{count: 1, copies: 500}.to(r.hook))
		b.report("500 destinations", "%.1f%% of a core", idleLoad(r))
	})
}

func retryPrecision(b *bench) {
	// River keeps a wait of over 5 s in another state than a shorter one.
	for _, wait := range []time.Duration{time.Second, 6 * time.Second} {
		b.retryLateness(wait)
	}
}

func (b *bench) retryLateness(wait time.Duration) {
	var mu sync.Mutex
	var late []float64
	refused := map[string]time.Time{}
	defer b.sink.intercepting(func(w http.ResponseWriter, r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		key := r.Header.Get("Idempotency-Key")
		if at, again := refused[key]; again {
			late = append(late, milliseconds(time.Since(at)-wait))
			return false
		}
		refused[key] = time.Now()
		w.WriteHeader(http.StatusInternalServerError)
		return true
	})()
	b.rate(setup{rule: "backoff: [" + wait.String() + "]"}, load{count: scaled(1000), rate: 200})
	mu.Lock()
	defer mu.Unlock()
	b.report("lateness of a retry after "+wait.String(), "median %.1f ms, most %.1f ms", quantile(late, .5), quantile(late, 1))
}

func crashRecovery(b *bench) {
	m := medians(func() (figures []float64) {
		b.serve(b.rules(setup{}), func(r *relay) {
			var held sync.WaitGroup
			held.Add(10)
			undo := b.sink.intercepting(func(_ http.ResponseWriter, req *http.Request) bool {
				held.Done()
				<-req.Context().Done()
				return true
			})
			sent := b.sink.send(load{count: 10}.to(r.hook))
			held.Wait()
			r.stop(syscall.SIGKILL)
			undo()
			began := time.Now()
			defer r.start().stop(syscall.SIGTERM)
			sent.await()
			figures = []float64{time.Since(began).Seconds()}
		})
		return figures
	})
	b.report("from a restart after kill -9 to the repeat", "%.2f s", m[0])
}

func drainBacklog(b *bench) {
	for _, count := range []int{scaled(10_000), scaled(100_000)} {
		b.serve(b.rules(setup{}), func(r *relay) {
			r.run("pause", "sink")
			sent := b.sink.send(load{count: count}.to(r.hook))
			began := time.Now()
			r.run("resume", "sink")
			sent.await()
			b.report(events(count)+" after a pause", "%.0f/s", float64(count)/time.Since(began).Seconds())
		})
	}
}

func bulkReplay(b *bench) {
	count := scaled(100_000)
	b.serve(b.rules(setup{rule: "retries: 0"}), func(r *relay) {
		undo := b.sink.intercepting(func(w http.ResponseWriter, _ *http.Request) bool {
			w.WriteHeader(http.StatusInternalServerError)
			return true
		})
		failed := b.sink.send(load{count: count}.to(r.hook))
		r.awaitSettled(failed.start)
		undo()

		var live result
		var beside sync.WaitGroup
		beside.Go(func() { live = b.sink.relayAll(load{count: scaled(500), rate: 100}.to(r.hook)) })
		began := time.Now()
		r.run("replay", "--failed", "--yes")
		failed.await()
		rate := float64(count) / time.Since(began).Seconds()
		beside.Wait()
		b.report(events(count)+" that failed", "%.0f/s; live events meanwhile: median %.1f ms, p99 %.1f ms", rate, live.p50, live.p99)
	})
}
