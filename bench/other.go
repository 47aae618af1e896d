package main

import (
	"fmt"
	"net/netip"
	"net/url"

	"github.com/dustin/go-humanize"
)

// otherRelay gives a relay that is already running the loads of the scenarios "relay" and "latency", with fewer events.
func otherRelay(b *bench) {
	requireLoopback(must(url.Parse(*other)).Host)
	for _, size := range []int{1024, 8192} {
		l := load{count: scaled(10_000), items: fillers(size)}
		m := medians(func() []float64 {
			yardstick, rate := b.yardstick(l, scaled(100_000)), b.sink.relayAll(l.to(*other)).perSecond
			return []float64{rate, 100 * rate / yardstick}
		})
		b.report(humanize.IBytes(uint64(size)), "%.0f/s, %.1f%% of the yardstick", m[0], m[1])
	}
	m := medians(func() []float64 {
		relayed := b.sink.relayAll(load{count: scaled(1000), rate: 100}.to(*other))
		return []float64{relayed.p50, relayed.p99}
	})
	b.report("end to end at 100/s", "median %.2f ms, p99 %.2f ms", m[0], m[1])
}

func requireLoopback(address string) {
	if parsed, err := netip.ParseAddrPort(address); err != nil || !parsed.Addr().IsLoopback() {
		check(fmt.Errorf("%q is not a loopback IP address and port", address))
	}
}
