package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/dustin/go-humanize"

	"relay/internal/testenv"
)

// A contender takes GitHub's webhooks and forwards them to the sink.
type contender struct {
	name string
	// share is the part of a load that it gets, so that a slow one takes no longer than the rest.
	share float64
	start func() *relay
}

// againstJetStream has the relay on each database take turns with the pipeline of bench/jetstream.
func againstJetStream(b *bench) {
	withFixture(func(t testing.TB) {
		program := filepath.Join(t.TempDir(), "jetstream")
		output(exec.Command("go", "build", "-C", filepath.Join(testenv.Root(), "bench", "jetstream"), "-o", program))
		pipeline := func(flags ...string) func() *relay {
			return func() *relay {
				s := &site{dir: t.TempDir(), binary: program}
				return s.launch(append(flags, "-secret", secret, "-to", b.sink.url)...)
			}
		}
		contenders := []contender{{"JetStream", 1, pipeline()}, {"JetStream that flushes", .4, pipeline("-flush")}}
		for _, database := range usableDatabases() {
			on := &bench{b.scenario, database, b.sink}
			contenders = append(contenders, contender{"the relay on " + database, 1, func() *relay { return on.newSite(on.rules(setup{})).start() }})
		}
		b.database = "all"
		b.throughputInTurns(contenders, load{count: scaled(30_000), items: fillers(1024)}, 1024)
		b.throughputInTurns(contenders, load{count: scaled(15_000), items: fillers(8192)}, 8192)

		var hooks []string
		for _, c := range contenders {
			r := c.start()
			defer r.discard()
			hooks = append(hooks, r.hook)
		}
		m := medians(func() []float64 { return b.latenciesInTurns(hooks...) })
		for i, c := range contenders {
			b.report("100/s, "+c.name, "median %.2f ms, %.2f of that of %s", m[i], m[i]/m[1], contenders[1].name)
		}
	})
}

func (b *bench) throughputInTurns(contenders []contender, l load, size uint64) {
	m := medians(func() (figures []float64) {
		yardstick := b.yardstick(l, 2*l.count)
		for _, c := range contenders {
			r := c.start()
			rate := b.sink.relayAll(l.times(c.share).to(r.hook)).perSecond
			r.discard()
			figures = append(figures, rate, 100*rate/yardstick)
		}
		return figures
	})
	for i, c := range contenders {
		b.report(fmt.Sprintf("%s, %s", humanize.IBytes(size), c.name), "%.0f/s, %.1f%% of the yardstick", m[2*i], m[2*i+1])
	}
}

// discard ends r and removes its site.
func (r *relay) discard() {
	r.stop(syscall.SIGKILL)
	r.remove()
}
