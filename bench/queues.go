package main

import (
	"fmt"
	"testing"

	"relay/internal/testenv"
	"relay/test/sinks/servers"
)

// costOfDelivering sends a load through a new relay, until it has recorded every delivery. attach starts a worker, if there is one.
func (b *bench) costOfDelivering(destination string, l load, attach func(*relay) (stop func())) (c cost) {
	b.serve(b.rules(setup{kind: destination}), func(r *relay) {
		if attach != nil {
			defer attach(r)()
		}
		c = r.costOf(func() { r.awaitSettled(b.sink.send(l.to(r.hook)).start) })
		failed := r.list("/deliveries?status=failed&limit=1", 1)
		expect(len(failed) == 0, "a delivery failed: %s", failed)
	})
	return c
}

// kind reports a kind of destination's rate at 1 KB as a share of plain HTTP's, or of
// what alone reaches if that is lower, and its growth from a tenth of the load.
func (b *bench) kind(what string, count int, measure func(load) cost, alone func(load) (perSecond float64)) {
	l, plainLoad := load{count: scaled(count), items: fillers(1024)}, load{count: scaled(15_000)}
	perEvent := func(c cost, l load) (perSecond, microseconds float64) {
		return float64(l.count) / c.seconds, 1e6 * c.cpuSeconds / float64(l.count)
	}
	m := medians(func() []float64 {
		plain, plainCPU := perEvent(b.costOfDelivering("", plainLoad, nil), plainLoad)
		large, mark := measure(l), plain
		if alone != nil {
			mark = alone(l)
		}
		rate, cpu := perEvent(large, l)
		return append([]float64{rate, 100 * rate / min(plain, mark), cpu, plain, plainCPU, mark}, growthFigures(measure(l.times(.1)), large)...)
	})
	marks := fmt.Sprintf("HTTP, at %.0f/s and %.0f µs", m[3], m[4])
	if alone != nil {
		marks = fmt.Sprintf("the lower of the client alone, at %.0f/s, and %s", m[5], marks)
	}
	b.report(what, "%.0f/s and %.0f µs of the relay's CPU: %.0f%% of %s", m[0], m[2], m[1], marks)
	b.reportGrowth(what, l.times(.1).count, "events", m[6:])
}

// queue times a broker. Each load gets an empty one from open, so that none meets the messages of another.
func (b *bench) queue(what string, count int, open func(testing.TB) (destination string)) {
	b.kind(what, count, func(l load) (c cost) {
		withFixture(func(t testing.TB) { c = b.costOfDelivering(open(t), l, nil) })
		return c
	}, func(l load) (perSecond float64) {
		withFixture(func(t testing.TB) {
			send, events := servers.Sender(t, open(t)), &run{load: l, tag: "alone"}
			perSecond = callsPerSecond(l.count, func(i int) {
				result := send(servers.NewMessage(string(events.event(i))))
				expect(result.Success, "%s", result.Attempt.Problem)
			})
		})
		return perSecond
	})
}

func toKafka(b *bench) {
	b.queue("Kafka's stand-in", 15_000, func(t testing.TB) string { return servers.NewKafka(t).Keys() })
}

func toNATS(b *bench) {
	b.queue("NATS JetStream", 15_000, func(t testing.TB) string { return servers.NewNATS(t, "").Keys() })
}

func toRabbitMQ(b *bench) {
	withFixture(func(t testing.TB) {
		rabbit := servers.NewRabbit(t, "") // once, since it is slow to start
		b.queue("RabbitMQ", 15_000, func(testing.TB) string {
			must(rabbit.Channel().QueuePurge("shop", false))
			return rabbit.Keys()
		})
	})
}

func toSQS(b *bench) {
	servers.SetAWSEnvironment() // which the relay inherits
	// The stand-in slows down with each message that it holds.
	b.queue("SQS's stand-in", 300, func(t testing.TB) string { return servers.NewSQS(t, "hooks").Keys() })
}

func toRiver(b *bench) {
	b.queue("an application's River", 10_000, func(t testing.TB) string {
		dsn := testenv.Postgres(t)
		servers.MigrateRiver(t, dsn)
		return servers.RiverKeys(dsn)
	})
}
