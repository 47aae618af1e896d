package riversink

import (
	"context"
	"errors"

	"github.com/riverqueue/river"

	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/sink/broker"
)

// Check connects, and looks for a job that cannot exist, which fails unless River's table is there and up to date.
func Check(ctx context.Context, to *rules.Destination) sink.Result {
	return broker.Check(to, func() (string, error) {
		c, err := newClient(to.River)
		if err != nil {
			return "", err
		}
		defer c.pool.Close()
		if _, err = c.JobGet(ctx, 0); errors.Is(err, river.ErrNotFound) {
			err = nil
		}
		return "the database has River's tables", explain(err)
	})
}
