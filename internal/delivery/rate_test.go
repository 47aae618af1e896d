package delivery

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/store"
	"relay/internal/store/query"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/webhook"
)

// Attempts that wait for memory get it at the same moment. Only a new admission spaces them out again.
func TestAttemptsThatWaitedForMemoryAreAdmittedAgainUnderARate(t *testing.T) {
	t.Parallel()
	for name, spacing := range map[string]time.Duration{"with a rate": time.Millisecond, "without": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, testenv.SQLite(t))
			r.Rules().Destinations["quick"].Spacing = spacing
			allMemory := r.bodies.ask("quick", store.BodyID{}, sharedBytes)
			r.receive(make([]byte, 2*store.SmallBody), to("quick", nil), to("quick", nil))
			r.start()
			relaytest.Until(t, "both attempts to wait", func() bool {
				r.bodies.mu.Lock()
				defer r.bodies.mu.Unlock()
				return len(r.bodies.waiting) == 2
			})
			time.Sleep(300 * time.Millisecond) // far longer than the spacing
			allMemory.release()
			r.await(2, `attempts`)

			var ids []webhook.ID
			require.NoError(t, db.Each(t.Context(), r.sql, db.Collect(&ids), `SELECT delivery FROM attempts`))
			for _, id := range ids {
				d, _, err := query.New(r.Store).LastAttempt(t.Context(), id)
				require.NoError(t, err)
				require.Equal(t, webhook.Delivered, d.Status)
				require.Equal(t, 1, d.Attempts, "a second admission spends no retry")
				require.Equal(t, spacing > 0, d.Generation > 1, "whether it was admitted again")
			}
		})
	}
}
