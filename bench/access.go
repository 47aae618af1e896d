package main

import (
	"bytes"
	"net/http"
	"strconv"
)

// newKey returns the token of a viewer's key.
func (r *relay) newKey(name string, sources ...string) string {
	wanted := struct {
		Name    string   `json:"name"`
		Role    string   `json:"role"`
		Sources []string `json:"sources,omitempty"`
	}{name, "viewer", sources}
	return decode[struct{ Token string }](r.api(http.MethodPost, "/keys", wanted)).Token
}

// roleKeys compares calls of the API that have a key with those that have the admin token.
func roleKeys(b *bench) {
	const path = "/api/v1/deliveries?limit=10"
	b.serve(b.rules(setup{}), func(r *relay) {
		b.sink.relayAll(load{count: scaled(2000)}.to(r.hook))
		calling := func(token string) float64 {
			return callsPerSecond(scaled(2000), func(int) { call(http.MethodGet, r.admin+path, token, nil) })
		}
		viewer, limited := r.newKey("viewer"), r.newKey("limited", "bench")
		m := medians(func() []float64 {
			admin, byViewer, byLimited := calling(adminToken), calling(viewer), calling(limited)
			return []float64{byViewer, 100 * byViewer / admin, byLimited, 100 * byLimited / admin}
		})
		b.report("ten deliveries, with a viewer's key", "%.0f calls/s, %.0f%% of the admin token's", m[0], m[1])
		b.report("the same, with a key for one source", "%.0f calls/s, %.0f%% of the admin token's", m[2], m[3])
	})

	tokens := map[*site]string{}
	b.growthOfStored(scaled(100), "keys", func(r *relay, count int) {
		for i := range count {
			tokens[r.site] = r.newKey("key-" + strconv.Itoa(i))
		}
	}, []operation{
		{"200 calls with one of them", func(r *relay) {
			callsPerSecond(200, func(int) { call(http.MethodGet, r.admin+path, tokens[r.site], nil) })
		}},
		{"relay keys list", func(r *relay) { r.run("keys", "list") }},
	})
}

func auditTrail(b *bench) {
	counts := map[*site]int{}
	b.growthOfStored(scaled(300), "entries", func(r *relay, count int) {
		r.newKey("oldest")
		for i := range count {
			r.api(http.MethodPost, "/destinations/sink/"+[]string{"pause", "resume"}[i%2], nil)
		}
		counts[r.site] = count
	}, []operation{
		{"relay audit", func(r *relay) { r.run("audit") }},
		{"relay audit --limit 0", func(r *relay) {
			printed := bytes.Count(r.run("audit", "--limit", "0", "--json"), []byte("\n"))
			expect(printed > counts[r.site], "only %d entries were printed", printed)
		}},
		{"GET /api/v1/audit, for the oldest by its target", func(r *relay) {
			found := r.list("/audit?target=oldest", 1)
			expect(len(found) == 1, "the search gave %d entries", len(found))
		}},
	})
}
