package main

import (
	"cmp"
	"crypto/ed25519"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

// setup is what a scenario adds to the plain rules file: keys in YAML's flow style, and whole entries.
type setup struct {
	source, destination, rule   string
	moreDestinations, moreRules string
	// kind, if set, takes the place of the destination's url.
	kind string
}

func (b *bench) rules(s setup) string {
	if !strings.Contains(s.source, "provider") && !strings.Contains(s.source, "verify") {
		s.source = "provider: github, " + s.source
	}
	if !strings.Contains(s.source, "secret") && !strings.Contains(s.source, "jwks") {
		s.source = fmt.Sprintf("secret: %q, %s", secret, s.source)
	}
	return fmt.Sprintf("sources:\n  bench: {%s}\n  side: {provider: github, secret: %q}\n", s.source, secret) +
		fmt.Sprintf("destinations:\n  sink: {%s, %s}\n%s", cmp.Or(s.kind, fmt.Sprintf("url: %q", b.sink.url)), s.destination, s.moreDestinations) +
		fmt.Sprintf("rules:\n  - {name: bench, source: bench, to: sink, %s}\n%s", s.rule, s.moreRules)
}

func (l load) to(urls ...string) load {
	l.urls = urls
	return l
}

// rate returns the events per second of a load through a new relay.
func (b *bench) rate(s setup, l load, args ...string) (perSecond float64) {
	b.serve(b.rules(s), func(r *relay) { perSecond = b.sink.relayAll(l.to(r.hook)).perSecond }, args...)
	return perSecond
}

// compare reports a rate as a share of the plain one for the same load, taken just before.
func (b *bench) compare(what string, l load, measure func() float64) {
	b.compareEach(l, variant{what, measure})
}

// A variant measures the rate of a load in some setting.
type variant struct {
	name    string
	measure func() float64
}

// compareEach is compare for variants that take turns, and share the plain run.
func (b *bench) compareEach(l load, variants ...variant) {
	m := medians(func() (figures []float64) {
		plain := b.rate(setup{}, l)
		for _, v := range variants {
			rate := v.measure()
			figures = append(figures, rate, 100*rate/plain)
		}
		return figures
	})
	for i, v := range variants {
		b.report(v.name, "%.0f/s, %.0f%% of plain", m[2*i], m[2*i+1])
	}
}

// yardstick returns the events per second of a load that goes straight to the sink.
func (b *bench) yardstick(l load, count int) float64 {
	l.count = count
	return b.sink.relayAll(l.to(b.sink.url)).perSecond
}

func (b *bench) shareOfYardstick(size, count, senders int) {
	l := load{count: scaled(count), items: fillers(size), senders: senders}
	m := medians(func() (figures []float64) {
		yardstick := b.yardstick(l, 2*l.count)
		b.serve(b.rules(setup{}), func(r *relay) {
			empty := r.size()
			rate := b.sink.relayAll(l.to(r.hook)).perSecond
			figures = []float64{rate, 100 * rate / yardstick, float64(r.cpu().Microseconds()) / float64(l.count), r.memory("VmHWM")}
			r.stop(syscall.SIGTERM)
			figures = append(figures, float64(r.size()-empty)/float64(l.count))
		})
		return figures
	})
	b.report(humanize.IBytes(uint64(size)), "%.0f/s, %.1f%% of the yardstick; %.0f µs of the relay's CPU, %.0f MiB resident, %.0f B stored", m[0], m[1], m[2], m[3], m[4])
}

func plainRelay(b *bench) {
	b.shareOfYardstick(1024, 50_000, 64)
	b.shareOfYardstick(8192, 30_000, 64)
}

func bodySizes(b *bench) {
	b.shareOfYardstick(200, 30_000, 64)
	b.shareOfYardstick(100<<10, 3000, 64)
	b.shareOfYardstick(1<<20, 300, 8)
	b.shareOfYardstick(25<<20, 12, 2)
}

func latency(b *bench) {
	l := load{count: scaled(1000), rate: 100}
	m := medians(func() (figures []float64) {
		direct := b.sink.relayAll(l.to(b.sink.url))
		b.serve(b.rules(setup{}), func(r *relay) {
			relayed := b.sink.relayAll(l.to(r.hook))
			figures = []float64{relayed.p50, relayed.p99, relayed.p50 / direct.p50}
		})
		return figures
	})
	b.report("end to end at 100/s", "median %.2f ms, p99 %.2f ms; %.1f times a direct call", m[0], m[1], m[2])
}

func schemes(b *bench) {
	l := load{count: scaled(20_000)}
	for _, name := range []string{"stripe", "standard-webhooks", "square", "strapi"} {
		b.compare(name, l, func() (rate float64) {
			text := b.rules(setup{source: "provider: " + name})
			b.serve(text, func(r *relay) {
				signed := l.to(r.hook)
				signed.sign = signAs(text, r.origin)
				rate = b.sink.relayAll(signed).perSecond
			})
			return rate
		})
	}
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	b.compare("discord (the sender's signing included)", l, func() float64 {
		return b.rate(setup{source: fmt.Sprintf("provider: discord, secret: '%x'", public)}, load{count: l.count, sign: signAsDiscord(private)})
	})
}

func transforms(b *bench) {
	l := load{count: scaled(12_000), items: realPayloads()}
	if l.items == nil {
		panic(notRun("no payloads in " + *payloads))
	}
	transformed := func(name, program string) variant {
		return variant{"real payloads, when and " + name, func() float64 {
			return b.rate(setup{rule: `when: '.items.sender.login != "nobody"', transform: '` + program + `'`}, l)
		}}
	}
	b.compareEach(l,
		transformed("all but one field", `del(.items.sender)`),
		transformed("a few fields", `{id, repo: .items.repository.full_name, by: .items.sender.login, action: .items.action}`),
	)
}

func repeat(count int, format string, args ...any) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strings.ReplaceAll(fmt.Sprintf(format, args...), "#", fmt.Sprint(i)) + "\n")
	}
	return text.String()
}

const typedRule = `  - {name: r#, source: bench, events: ["type#.*"], when: '.number > #', transform: '{id, n: .number}', to: sink}`

func manyRules(b *bench) {
	l := load{count: scaled(30_000)}
	b.compare("500 rules, told apart by events", l, func() float64 { return b.rate(setup{moreRules: repeat(499, typedRule)}, l) })
	for _, when := range []string{`.action == "action#"`, `.action | test("^action#$")`} {
		b.compare("500 rules, when: "+when, l, func() float64 {
			return b.rate(setup{moreRules: repeat(499, `  - {name: r#, source: bench, when: '%s', to: sink}`, when)}, l)
		})
	}
}

func manyClaims(b *bench) {
	s := b.newSite(b.rules(setup{}))
	defer s.remove()
	s.start().stop(syscall.SIGTERM)
	count, expiry := scaled(10_000_000), time.Now().AddDate(0, 1, 0).UnixMicro()
	// Claims of random UUIDs, written in order.
	if b.database == "postgres" {
		execute("pgx", s.dsn, fmt.Sprintf(`INSERT INTO relay.claims (hash, source, event, expires_at)
			SELECT convert_to(lpad(to_hex(n * (4294967295 / %d)), 8, '0') || '-000', 'UTF8') || decode(md5(n::text), 'hex'), 'bench', n, %d
			FROM generate_series(1, %[1]d) n`, count, expiry))
		execute("pgx", s.dsn, `VACUUM ANALYZE relay.claims`)
		execute("pgx", s.dsn, `CHECKPOINT`)
	} else {
		execute("sqlite", s.dsn, fmt.Sprintf(`WITH RECURSIVE series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series WHERE n < %d)
			INSERT INTO claims (hash, source, event, expires_at) SELECT unhex(hex(printf('%%08x-000', n * (4294967295 / %[1]d))) || hex(randomblob(16))), 'bench', n, %d FROM series`, count, expiry))
	}
	l := load{count: scaled(30_000), sign: signScattered}
	stored := func(ids string, sign signer) variant {
		return variant{humanize.Comma(int64(count)) + " stored, " + ids, func() float64 {
			r := s.start()
			defer r.stop(syscall.SIGTERM)
			return b.sink.relayAll(load{count: l.count, sign: sign}.to(r.hook)).perSecond
		}}
	}
	b.compareEach(l, stored("random IDs", signScattered), stored("IDs in order of time", signAsGitHub))
}

func retention(b *bench) {
	l := load{count: scaled(100_000)}
	b.compare("retention removing as much as arrives", l, func() float64 { return b.rate(setup{}, l, "--retention", "2s") })
}

func batches(b *bench) {
	for _, size := range []int{10, 100, 1000} {
		m := medians(func() []float64 {
			return []float64{b.rate(setup{source: "split: '.[]', id: .id"}, load{count: scaled(30_000), batch: size, senders: 8})}
		})
		b.report(fmt.Sprint("batches of ", size), "%.0f events/s", m[0])
	}
}

func fanOut(b *bench) {
	s := setup{moreRules: repeat(9, `  - {name: r#, source: bench, to: %q}`, b.sink.url)}
	m := medians(func() []float64 { return []float64{b.rate(s, load{count: scaled(8000), copies: 10})} })
	b.report("ten destinations", "%.0f events/s, %.0f deliveries/s", m[0], 10*m[0])
}

func twoNodes(b *bench) {
	if b.database != "postgres" {
		return
	}
	l := load{count: scaled(30_000)}
	b.compare("two nodes, on the same cores", l, func() (rate float64) {
		b.serve(b.rules(setup{}), func(first *relay) {
			second := first.start()
			defer second.stop(syscall.SIGTERM)
			rate = b.sink.relayAll(l.to(first.hook, second.hook)).perSecond
		})
		return rate
	})
}
