package history

import (
	"context"

	"relay/internal/webhook"
)

// Delivery returns one delivery as it is listed, or the zero value if it is gone.
func (r *Reader) Delivery(ctx context.Context, id webhook.ID) (Delivery, error) {
	q := r.inquire(ctx)
	found, err := q.load(deliveryList, id)
	if err != nil || len(found) == 0 {
		return Delivery{}, err
	}
	return q.deliveryView(found[0])
}
