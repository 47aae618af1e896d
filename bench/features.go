package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"testing"

	"relay/internal/testenv/feedmock"
)

// httpOptions times an HTTP destination that has sign, success_when and socket at once.
func httpOptions(b *bench) {
	withFixture(func(t testing.TB) {
		socket := filepath.Join(t.TempDir(), "socket")
		service := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			b.sink.ServeHTTP(w, r)
			_, _ = io.WriteString(w, `{"ok":true}`)
		})}
		go service.Serve(must(net.Listen("unix", socket))) //nolint:errcheck // it ends by being closed
		defer service.Close()
		s := setup{destination: fmt.Sprintf("socket: %q, sign: stripe, secret: %q, success_when: .ok", socket, secret)}
		b.feature("socket, sign and success_when", load{count: scaled(10_000)}, func(l load) cost { return b.costOfLoad(s, l) })
	})
}

// xmlOrders returns a load of XML documents of about size bytes.
func xmlOrders(count, size int) load {
	rng := rand.New(rand.NewPCG(3, 4))
	l := load{count: count, senders: 16, contentType: "application/xml", items: make([][]byte, 16),
		format: `<?xml version="1.0"?><o:Order xmlns:o="urn:shop" id="%s-%d"><Status>Paid</Status><Number>%d</Number>%s</o:Order>`}
	for i := range l.items {
		for len(l.items[i]) < size-190 {
			l.items[i] = fmt.Appendf(l.items[i], `<Item sku="%08x"><Name>Nuts &amp; bolts</Name><Price currency="EUR">%d</Price></Item>`, rng.Uint32(), rng.IntN(1e4))
		}
	}
	return l
}

// xmlBodies reads each document three times: for its ID, its type and its transform.
func xmlBodies(b *bench) {
	s := setup{
		source: `id: 'fromxml.Order["@id"]', type: fromxml.Order.Status`,
		rule:   `transform: 'fromxml.Order | {id: .["@id"], skus: [.Item[]["@sku"]]}'`,
	}
	b.feature("fromxml, 1 KB", xmlOrders(scaled(5000), 1024), func(l load) cost { return b.costOfLoad(s, l) })
	b.growth("fromxml, 100 documents", 10, "KiB each", func(size int) cost { return b.costOfLoad(s, xmlOrders(scaled(100), size<<10)) })
}

// missedEvents times `relay recover` until all that a provider's mock had failed to send has arrived. The time includes the mock's own.
func missedEvents(b *bench) {
	for _, name := range feedmock.Names {
		b.growth("relay recover, "+name, scaled(100), "missed", func(count int) (c cost) {
			withFixture(func(t testing.TB) {
				provider, service := feedmock.New(t, name), &sideService{}
				provider.Emit(count)
				defer b.sink.intercepting(service.intercept)()
				text := fmt.Sprintf("sources: {%[1]s: %[2]s}\nrules: [{name: all, source: %[1]s, to: %[3]q}]\n", name, provider.Source(), b.sink.url+"side")
				b.serve(text, func(r *relay) {
					provider.SendTo(r.origin)
					var command sync.WaitGroup
					defer command.Wait()
					c = r.costOf(func() {
						command.Go(func() { r.run("recover", name, "--since", "1h") })
						awaitCount("missed events arrived", &service.delivered, count)
					})
				})
			})
			return c
		})
	}
}

func textSearch(b *bench) { b.searchStored(4000) }

// searchStored looks for text that only the oldest event has.
func (b *bench) searchStored(small int, args ...string) {
	const needle, eventID = "cus_42", "the-oldest"
	fill := func(r *relay, count int) {
		sign := func(_ string, body []byte) string { return signAsGitHub(eventID, body) }
		b.sink.relayAll(load{count: 1, sign: sign, items: [][]byte{[]byte(`{"customer":"` + needle + `"}`)}}.to(r.hook))
		b.sink.relayAll(load{count: count}.to(r.hook))
	}
	found := func(text []byte) { expect(bytes.Contains(text, []byte(eventID)), "the search gave %.200q", text) }
	b.growthOfStored(scaled(small), "events", fill, []operation{
		{"relay events --text", func(r *relay) { found(r.run("events", "--text", needle, "--json")) }},
		{"GET /api/v1/events?text=", func(r *relay) { found(fmt.Appendf(nil, "%s", r.list("/events?text="+needle, 2))) }},
		{"signing in, and the search's first page", func(r *relay) { r.signIn()("/events?text=" + needle) }},
	}, args...)
}
