package throttle

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFloodTakesHalfASlotAndDelaysOthersByOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle, began := New(1), time.Now()
		var served []string
		var calls sync.WaitGroup
		for _, caller := range append(slices.Repeat([]string{"flood"}, 10), "other") {
			calls.Go(func() {
				assert.NoError(t, throttle.Do(t.Context(), caller, func(context.Context) error {
					served = append(served, caller)
					time.Sleep(time.Second)
					return nil
				}))
			})
			synctest.Wait()
		}
		calls.Wait()
		require.Equal(t, 2, slices.Index(served, "other"))
		require.Equal(t, 21*time.Second, time.Since(began))
		require.Empty(t, throttle.lines)
	})
}

func TestLongWorkYieldsAndACallerThatLeftFreesItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle, steps := New(1), make(chan struct{}, 100)
		long, stop := context.WithCancel(t.Context())
		var calls sync.WaitGroup
		calls.Go(func() {
			assert.ErrorIs(t, throttle.Do(long, "long", func(ctx context.Context) (err error) {
				for ; err == nil; err = Yield(ctx) {
					time.Sleep(stint)
					steps <- struct{}{}
				}
				return err
			}), context.Canceled)
		})
		synctest.Wait()
		short := func(context.Context) error { return nil }
		require.NoError(t, throttle.Do(t.Context(), "short", short))
		require.Len(t, steps, 1)
		stop()
		calls.Wait()
		require.NoError(t, throttle.Do(t.Context(), "long", short))
	})
}
