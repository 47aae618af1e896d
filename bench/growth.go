package main

import (
	"fmt"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

// cost is what a piece of work took: its time, and the relay's processor time and peak memory in MiB.
type cost struct{ seconds, cpuSeconds, memory float64 }

// costOf has no way to lower the peak of what r did before.
func (r *relay) costOf(work func()) cost {
	began, used := time.Now(), r.cpu()
	work()
	return cost{time.Since(began).Seconds(), (r.cpu() - used).Seconds(), r.memory("VmHWM")}
}

// growth measures an input of a size, and one that is ten times as large.
func (b *bench) growth(what string, small int, unit string, measure func(size int) cost) {
	b.reportGrowth(what, small, unit, medians(func() []float64 { return growthFigures(measure(small), measure(10*small)) }))
}

func growthFigures(small, large cost) []float64 {
	return []float64{1000 * small.seconds, small.memory, 1000 * large.seconds, large.memory, large.seconds / small.seconds, large.memory / small.memory}
}

func (b *bench) reportGrowth(what string, small int, unit string, m []float64) {
	b.report(what, "%s %s: %.1f ms, %.0f MiB; %s: %.1f ms, %.0f MiB; %.1f times the time, %.1f times the memory",
		humanize.Comma(int64(small)), unit, m[0], m[1], humanize.Comma(10*int64(small)), m[2], m[3], m[4], m[5])
}

// times returns the load with its count multiplied.
func (l load) times(factor float64) load {
	l.count = max(int(float64(l.count)*factor), 1)
	return l
}

// costOfLoad sends a load through a new relay.
func (b *bench) costOfLoad(s setup, l load, args ...string) (c cost) {
	b.serve(b.rules(s), func(r *relay) {
		var sent result
		c = r.costOf(func() { sent = b.sink.relayAll(l.to(r.hook)) })
		c.seconds = float64(l.count) / sent.perSecond // without the signing ahead
	}, args...)
	return c
}

// feature reports the rate of a load with a feature, as a share of the plain one, and its growth from a tenth of the load.
func (b *bench) feature(what string, l load, measure func(load) cost) {
	small := l.times(.1)
	m := medians(func() []float64 {
		plain, large := b.costOfLoad(setup{}, l), measure(l)
		return append(growthFigures(measure(small), large), float64(l.count)/large.seconds, 100*plain.seconds/large.seconds)
	})
	b.reportGrowth(what, small.count, "events", m)
	b.report(what, "%.0f/s, %.0f%% of plain", m[len(m)-2], m[len(m)-1])
}

// An operation is something that a user asks of a running relay.
type operation struct {
	name string
	run  func(*relay)
}

// growthOfStored times operations on two databases, to one of which fill gives ten times as much.
// Each operation has a new process, so that the peak memory is its own.
func (b *bench) growthOfStored(small int, unit string, fill func(r *relay, count int), operations []operation, args ...string) {
	sites := map[int]*site{}
	for _, count := range []int{small, 10 * small} {
		sites[count] = b.newSite(b.rules(setup{}))
		defer sites[count].remove()
		r := sites[count].start(args...)
		fill(r, count)
		r.stop(syscall.SIGTERM)
	}
	for _, o := range operations {
		measure := func(count int) cost {
			r := sites[count].start(args...)
			defer r.stop(syscall.SIGTERM)
			return cost{seconds: timed(func() { o.run(r) }) / 1000, memory: r.memory("VmHWM")}
		}
		b.reportGrowth(o.name, small, unit, growthFigures(measure(small), measure(10*small)))
	}
}

func expect(holds bool, format string, args ...any) {
	if !holds {
		check(fmt.Errorf(format, args...))
	}
}
