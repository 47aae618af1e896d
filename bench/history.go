package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

func events(count int) string { return humanize.Comma(int64(count)) + " events" }

func timed(step func()) float64 {
	return medians(func() []float64 {
		began := time.Now()
		step()
		return []float64{milliseconds(time.Since(began))}
	})[0]
}

// largeHistory times whole commands, their start included, over a million events of which a few failed or wait.
func largeHistory(b *bench) {
	defer b.sink.intercepting(refusingSide(http.StatusGone))()
	b.serve(b.rules(b.sideRule("")), func(r *relay) {
		count := scaled(1_000_000)
		b.sink.send(load{count: count / 100}.to(r.origin + "/hooks/side"))
		stored := b.sink.send(load{count: count}.to(r.hook))
		b.report("relaying "+events(count), "%.0f/s, %.0f MiB resident at most", stored.await().perSecond, r.memory("VmHWM"))

		for _, command := range []string{
			"status", "show " + stored.tag + "-1", "requests", "events", "deliveries",
			"requests --source side", "requests --status rejected", "requests --type none", "requests --rule side",
			"events --source side", "events --type none", "events --type issues.*", "events --type none.*",
			"events --status duplicate", "events --status unmatched", "deliveries --type none.*", "events --status failed", "events --until 1s",
			"deliveries --status failed", "deliveries --status pending", "deliveries --rule side", "deliveries --destination side",
			"deliveries --source side", "deliveries --type none", "deliveries --destination sink --status failed",
			"deliveries --source bench --rule side",
		} {
			b.report("relay "+command, "%.0f ms", timed(func() { r.run(strings.Fields(command)...) }))
		}
		for _, search := range [][]string{{"events", "--where", ".number < 0"}, {"events", "--text", "cus_42"}, {"requests", "--text", "ann@example.com"}} {
			b.report("relay "+strings.Join(search[:2], " "), "%.0f events/s", 1000*float64(count)/timed(func() { r.run(search...) }))
		}

		r.stop(syscall.SIGTERM)
		m := medians(func() []float64 {
			again := r.start()
			defer again.stop(syscall.SIGTERM)
			return []float64{milliseconds(again.startup)}
		})
		b.report("from start to ready", "%.0f ms", m[0])
	})
}

// pages times the dashboard over a million events, of which 100,000 failed.
func pages(b *bench) {
	defer b.sink.intercepting(refusingSide(http.StatusGone))()
	b.serve(b.rules(b.sideRule("")), func(r *relay) {
		b.sink.send(load{count: scaled(100_000)}.to(r.origin + "/hooks/side"))
		stored := b.sink.send(load{count: scaled(900_000)}.to(r.hook))
		stored.await()

		read := r.signIn()
		for _, path := range []string{
			"/", "/?period=week", "/failures", "/status", "/requests", "/events", "/deliveries", "/deliveries?status=failed",
			"/events?where=.none", "/events?text=cus_42", "/events?status=unmatched", "/show?id=" + stored.tag + "-1", "/playground", "/preview?verb=replay&status=failed",
		} {
			b.report("GET "+path, "%.0f ms", timed(func() { read(path) }))
		}

		// The failures are the costliest page, and no browser polls sooner than this.
		relay := func() float64 { return b.sink.relayAll(load{count: scaled(50_000)}.to(r.hook)).perSecond }
		m := medians(func() []float64 {
			alone, done := relay(), make(chan float64)
			go func() { done <- relay() }()
			for {
				read("/failures")
				select {
				case watched := <-done:
					return []float64{alone, watched}
				case <-time.After(2 * time.Second):
				}
			}
		})
		b.report("relaying, alone and with a page open", "%.0f/s, %.0f/s", m[0], m[1])
	})
}

const ruleTest = `  - {name: c#, source: bench, payload: {id: e#, number: 1}, headers: {X-GitHub-Event: push}, deliveries: [{rule: bench}]}`

func offlineCommands(b *bench) {
	for _, count := range []int{50, 500, 5000} {
		s := b.newSite(b.rules(setup{moreRules: repeat(count-1, typedRule)}))
		check(os.WriteFile(filepath.Join(s.dir, "cases.yaml"), []byte("tests:\n"+repeat(count, ruleTest)), 0o600))
		b.report(fmt.Sprintf("relay check, %d rules", count), "%.0f ms", timed(func() { output(s.command("check")) }))
		b.report(fmt.Sprintf("relay test, %d rules and cases", count), "%.0f ms", timed(func() { output(s.command("test", "cases.yaml")) }))
		s.remove()
	}
}
