package main

import (
	"crypto/rand"
	"encoding/base64"
	"syscall"

	"github.com/dustin/go-humanize"
)

func encryption(b *bench) {
	key := make([]byte, 32)
	rand.Read(key)
	withKey := []string{"--encryption-key", base64.StdEncoding.EncodeToString(key)}
	for _, l := range []struct{ size, count int }{{1024, 12_000}, {10 << 10, 6000}} {
		b.feature("relaying "+humanize.IBytes(uint64(l.size)), load{count: scaled(l.count), items: fillers(l.size)}, func(l load) cost {
			return b.costOfLoad(setup{}, l, withKey...)
		})
	}

	// One run each, since filling the database takes longer than what is timed.
	rekey := func(count int) (c cost) {
		b.serve(b.rules(setup{}), func(plain *relay) {
			b.sink.relayAll(load{count: count}.to(plain.hook))
			plain.stop(syscall.SIGTERM)
			r := plain.start(withKey...)
			defer r.stop(syscall.SIGTERM)
			c = r.costOf(func() { r.run("rekey") })
		})
		return c
	}
	small := scaled(2000)
	b.reportGrowth("relay rekey, from no key", small, "events", growthFigures(rekey(small), rekey(10*small)))
	b.searchStored(2000, withKey...)
}
