package retention

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/audit"
	"relay/internal/rules"
	"relay/internal/store"
)

func TestTheAuditTrailOutlivesRetentionByAYear(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		require.NoError(t, f.AuditChange(t.Context(), audit.Entry{Action: audit.ChangeRules, Target: "hash"}))
		require.NoError(t, f.Write(t.Context(), func(tx *store.Tx) error {
			tx.Audit(audit.Entry{Action: audit.Backup})
			return nil
		}))
		sweeper := &Sweeper{Store: f.Store, Keep: keep, Rules: func() *rules.Set { return rules.NewSet(nil, nil, nil) }}
		for _, step := range []struct {
			after time.Duration
			left  int
		}{{365*24*time.Hour + keep - time.Hour, 2}, {366*24*time.Hour + keep + time.Hour, 0}} {
			_, err := sweeper.round(t.Context(), 0, time.Now().Add(step.after))
			require.NoError(t, err)
			require.EqualValues(t, step.left, f.count(`audit`))
		}
	})
}
