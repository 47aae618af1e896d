package cli

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The collector is shared, so this test runs alone.
func TestOnlyABusyProcessKeepsHeadroomForGarbage(t *testing.T) {
	t.Setenv("GOGC", "")
	percent := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	relaxCollector()
	for range 2 {
		require.Eventually(t, func() bool { runtime.GC(); return percent() > minGCPercent }, time.Minute, 50*time.Millisecond, "busy")
		require.Eventually(t, func() bool { return percent() == minGCPercent }, time.Minute, 50*time.Millisecond, "quiet")
	}
}
