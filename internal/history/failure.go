package history

import (
	"context"

	"relay/internal/webhook"
)

// Failure returns a delivery as it was when it failed for a reason, which it
// redacts. An empty reason stands for the stored one. A delivery that is gone gives the zero value.
func (r *Reader) Failure(ctx context.Context, id webhook.ID, reason string) (Delivery, error) {
	q := r.inquire(ctx)
	found, err := q.load(deliveryList, id)
	if err != nil || len(found) == 0 {
		return Delivery{}, err
	}
	d := &found[0].delivery
	d.Status = webhook.Failed
	if reason != "" && reason != d.Reason {
		// It has been replayed since, so the reason may have been jq's, which needs the stricter mask.
		d.Reason, d.Unevaluated = reason, true
	}
	return q.deliveryView(found[0])
}
