package main

import (
	"fmt"
	"net/netip"
	"net/url"
	"syscall"

	"github.com/dustin/go-humanize"
)

// otherRelay compares ours with a relay that is already running, on the loads of the scenarios "relay" and
// "latency". The two take turns, since a shared machine's speed can change by half within a minute.
func otherRelay(b *bench) {
	requireLoopback(must(url.Parse(*other)).Host)
	for _, size := range []int{1024, 8192} {
		l := load{count: scaled(5000), items: fillers(size)}
		m := medians(func() []float64 {
			yardstick, theirs := b.yardstick(l, scaled(100_000)), b.sink.relayAll(l.to(*other)).perSecond
			ours := b.rate(setup{}, load{count: scaled(30_000), items: l.items})
			return []float64{theirs, 100 * theirs / yardstick, ours / theirs}
		})
		b.report(humanize.IBytes(uint64(size)), "%.0f/s, %.1f%% of the yardstick; ours is %.1f times as fast", m[0], m[1], m[2])
	}
	b.latencyInTurns(*other)
}

// latencyInTurns compares ours with the relay that takes webhooks at hook.
func (b *bench) latencyInTurns(hook string) {
	b.serve(b.rules(setup{}), func(r *relay) {
		m := medians(func() []float64 {
			both := b.latenciesInTurns(hook, r.hook)
			return append(both, both[1]/both[0])
		})
		b.report("end to end at 100/s", "median %.2f ms; ours is %.2f ms, %.2f of it", m[0], m[1], m[2])
	})
}

// latenciesInTurns returns the median of each hook at 100 a second, in ms. Each gets a fifth of a second at a time.
func (b *bench) latenciesInTurns(hooks ...string) []float64 {
	const turns = 15
	l, seen := load{count: scaled(20), rate: 100, senders: 1}, make([][]float64, len(hooks))
	for range turns {
		for i, hook := range hooks {
			seen[i] = append(seen[i], b.sink.relayAll(l.to(hook)).p50)
		}
	}
	figures := make([]float64, len(hooks))
	for i := range hooks {
		figures[i] = quantile(seen[i], .5)
	}
	return figures
}

// serveBaseline runs the binary of -against on a new site for the length of use.
func (b *bench) serveBaseline(use func(*relay)) {
	if *baseline == "" {
		panic(notRun("give -against BINARY"))
	}
	s := b.newSite(b.rules(setup{}))
	defer s.remove()
	s.binary = *baseline
	r := s.start()
	defer r.stop(syscall.SIGTERM)
	use(r)
}

func throughputAgainst(b *bench) {
	for _, size := range []int{1024, 8192} {
		l := load{count: scaled(30_000), items: fillers(size)}
		m := medians(func() []float64 {
			var theirs float64
			b.serveBaseline(func(r *relay) { theirs = b.sink.relayAll(l.to(r.hook)).perSecond })
			ours := b.rate(setup{}, l)
			return []float64{theirs, ours, 100 * ours / theirs}
		})
		b.report(humanize.IBytes(uint64(size)), "%.0f/s; ours is %.0f/s, %.0f%% of it", m[0], m[1], m[2])
	}
}

func latencyAgainst(b *bench) { b.serveBaseline(func(r *relay) { b.latencyInTurns(r.hook) }) }

func requireLoopback(address string) {
	if parsed, err := netip.ParseAddrPort(address); err != nil || !parsed.Addr().IsLoopback() {
		check(fmt.Errorf("%q is not a loopback IP address and port", address))
	}
}
