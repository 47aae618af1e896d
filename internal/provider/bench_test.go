package provider_test

import (
	"strings"
	"testing"
	"time"
)

// BenchmarkHotPath times a preset's share of relaying one event of 1 KB.
func BenchmarkHotPath(b *testing.B) {
	for _, name := range []string{"github", "stripe"} {
		p, set := named(b, name, secret), load(b, name)
		req := signed(b, p, post(`{"id":"evt_1","type":"a.b","action":"opened","text":"`+strings.Repeat("x", 1000)+`"}`,
			"User-Agent: test", "Accept: */*", "X-Github-Event: issues"))
		body := read(b, req)
		b.Run(name+"/admit", func(b *testing.B) {
			for b.Loop() {
				if _, err := p.Admit(req, body, base); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(name+"/plan", func(b *testing.B) {
			for b.Loop() {
				fresh := *body
				set.Plan(b.Context(), req, &fresh)
			}
		})
		b.Run(name+"/forward", func(b *testing.B) {
			for b.Loop() {
				p.Forward(req, base, req.Method, service, time.Now())
			}
		})
	}
}
