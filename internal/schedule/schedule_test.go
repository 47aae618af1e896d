package schedule

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/webhook"
)

var noon = time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)

func madeAt(at time.Time, n int) *webhook.Delivery {
	return &webhook.Delivery{ID: webhook.IDAt(at) + webhook.ID(n), DueAt: at}
}

func TestRoom(t *testing.T) {
	paced := Limits{Concurrency: 64, Spacing: time.Millisecond}
	for name, c := range map[string]struct {
		state  State
		limits Limits
		want   int
	}{
		"free slots":                 {State{Running: 3}, Limits{Concurrency: 5}, 2},
		"concurrency was lowered":    {State{Running: 9}, Limits{Concurrency: 5}, 0},
		"paused":                     {State{Paused: true}, Limits{Concurrency: 5}, 0},
		"not in the rules":           {State{}, Limits{}, 0},
		"before the next start":      {State{NextStart: noon.Add(time.Microsecond)}, paced, 0},
		"a rest saves up few starts": {State{NextStart: noon.Add(-time.Hour)}, paced, 11},
		"down":                       {State{DownSince: noon}, Limits{Concurrency: 64, Outage: true}, 1},
		"down, with outage off":      {State{DownSince: noon}, Limits{Concurrency: 64}, 64},
	} {
		require.Equal(t, c.want, c.state.Room(c.limits, noon), name)
	}
}

func TestStartsKeepToTheRate(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	for _, spacing := range []time.Duration{100 * time.Microsecond, 20 * time.Millisecond, time.Second} {
		var state State
		limits, now, started := Limits{Concurrency: 1000, Spacing: spacing}, noon, 0
		for range 5000 {
			now = now.Add(time.Duration(dice.IntN(5000)) * time.Microsecond)
			for range state.Room(limits, now) {
				state.Pace(limits, now)
				started++
			}
			require.LessOrEqual(t, started, 1+int((now.Sub(noon)+rateSlack)/spacing))
		}
		require.GreaterOrEqual(t, started, int(now.Sub(noon)/spacing))
	}
}

func TestARaisedRateTakesEffectAtOnce(t *testing.T) {
	state := State{NextStart: noon.Add(time.Hour)}
	require.Equal(t, noon.Add(time.Second), state.Opens(Limits{Concurrency: 1, Spacing: time.Second}, noon))
}

func TestOutages(t *testing.T) {
	var state State
	limits := Limits{Concurrency: 64, Outage: true}
	failuresUntilDown := func(next func(n int) *webhook.Delivery) int {
		for n := 1; n <= 500; n++ {
			if state.Unreachable(limits, next(n), noon) == WentDown {
				require.Equal(t, Recovered, state.Answered(limits, noon))
				return n
			}
		}
		require.Equal(t, Unchanged, state.Answered(limits, noon))
		return 0
	}
	earlier, later := noon.Add(-time.Minute), noon.Add(time.Minute)
	require.Zero(t, failuresUntilDown(func(n int) *webhook.Delivery { return madeAt(earlier, n%9) }), "the same nine")
	require.Equal(t, 10, failuresUntilDown(func(n int) *webhook.Delivery { return madeAt(earlier, n) }))
	require.Zero(t, failuresUntilDown(func(n int) *webhook.Delivery {
		d := madeAt(earlier, n)
		d.Tries = 1
		return d
	}), "retries from before the recovery")
	require.Equal(t, 100, failuresUntilDown(func(n int) *webhook.Delivery { return madeAt(earlier, n) }), "a backlog from before it")
	require.Equal(t, 10, failuresUntilDown(func(n int) *webhook.Delivery { return madeAt(later, n) }))
}

func TestProbe(t *testing.T) {
	old, fresh, debouncing := madeAt(noon.Add(-time.Hour), 0), madeAt(noon, 0), madeAt(noon.Add(time.Second), 0)
	soon, late := madeAt(noon.Add(time.Minute), 0), madeAt(noon.Add(time.Hour), 0)
	soon.Tries, late.Tries = 3, 1
	require.Same(t, fresh, Probe([]*webhook.Delivery{late, old, debouncing, fresh, soon}, noon))
	require.Same(t, soon, Probe([]*webhook.Delivery{late, debouncing, soon}, noon))
	require.Nil(t, Probe([]*webhook.Delivery{debouncing}, noon))
}

func TestDestinationsThatHangLeaveRoomForAnother(t *testing.T) {
	for _, hanging := range []int{1, 10, 400, 4000} {
		own, total := make([]int, hanging), 0
		for range 50 {
			for i := range own {
				more := Share(own[i], total, hanging)
				own[i], total = own[i]+more, total+more
			}
		}
		require.LessOrEqual(t, total, MaxAttempts+hanging)
		require.Greater(t, total, MaxAttempts/2)
		require.GreaterOrEqual(t, Share(0, total, 1), max(own[0]/10, 1))
	}
}

func TestSuspectsRunAloneBeforeTheyAreSetAside(t *testing.T) {
	require.Greater(t, SuspectsAtOnce(SuspectAfter), 1)
	require.Equal(t, 1, SuspectsAtOnce(SetAsideAfter-2))
}

func TestFitNodesShareTheDestinations(t *testing.T) {
	a, b, unfit := Owner{1, Fit}, Owner{2, Fit}, Owner{3, SlowLink}
	won := 0
	for i := range 200 {
		name := string(rune('a' + i))
		require.NotEqual(t, a.Displaces(b, name), b.Displaces(a, name))
		require.True(t, a.Displaces(unfit, name))
		require.False(t, unfit.Displaces(a, name))
		require.True(t, unfit.Displaces(Owner{4, Unable}, name))
		if a.Displaces(b, name) {
			won++
		}
	}
	require.InDelta(t, 100, won, 25)
}

func TestStale(t *testing.T) {
	attempted := Age{"10", 50}
	for age, stale := range map[Age]bool{{"9.5", 60}: true, {"10.0", 40}: true, {"10", 50}: false, {"10.0", 60}: false, {"11", 1}: false, {"", 1}: false} {
		require.Equal(t, stale, Stale(&webhook.Delivery{Version: age.Version, Event: age.Event}, attempted), age)
	}
}
