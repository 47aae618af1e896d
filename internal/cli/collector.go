package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// heapHeadroom is how much garbage may build up between collections. With a
	// fixed percentage, a small heap is collected all the time or a large one doubles.
	heapHeadroom = 24 << 20
	// A process that has not filled its headroom within quietAfter loses it. An idle one would fill it slowly, and keep it for nothing.
	quietAfter = time.Second

	minGCPercent, maxGCPercent = 50, 400
)

// tuneCollector suits the garbage collector to a small heap with a high
// turnover, unless the environment has its own wishes.
func tuneCollector(maxBody int64) {
	relaxCollector()
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(96<<20 + 2*maxBody)
	}
}

// relaxCollector is tuneCollector for a process whose memory has no set limit.
func relaxCollector() {
	if os.Getenv("GOGC") == "" {
		keepHeadroom(time.AfterFunc(quietAfter, func() { debug.SetGCPercent(minGCPercent) }))
	}
}

// keepHeadroom sets the collector's percentage from the live heap, now and after each collection.
func keepHeadroom(quiet *time.Timer) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(min(max(int(100*heapHeadroom/max(live[0].Value.Uint64(), 1)), minGCPercent), maxGCPercent))
	quiet.Reset(quietAfter)
	runtime.AddCleanup(new(*byte), keepHeadroom, quiet)
}
