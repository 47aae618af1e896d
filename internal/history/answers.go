package history

import (
	"context"
	"slices"

	"relay/internal/redact"
	"relay/internal/store/query"
	"relay/internal/webhook"
)

// maxAnswers is how many answers of a destination are listed.
const maxAnswers = 20

// Answer is the latest attempt of a delivery.
type Answer struct {
	Attempt
	// Delivery is the delivery's ID, and EventID the provider's ID for its event.
	Delivery string `json:"delivery"`
	EventID  string `json:"event_id"`
}

// Answers returns how a destination answered its recent deliveries, newest first.
func (r *Reader) Answers(ctx context.Context, destination string) ([]Answer, error) {
	s, answers := r.snapshot(ctx), []Answer{}
	attempts, err := r.rows.RecentAttempts(ctx, destination, maxAnswers)
	if err != nil {
		return nil, err
	}
	var ids []webhook.ID
	for _, attempt := range attempts {
		ids = append(ids, attempt.Delivery)
	}
	records, err := r.rows.Load(ctx, query.Deliveries, ids...)
	if err != nil {
		return nil, err
	}
	return appendViews(answers, s, s.access.visible(records), func(s *snapshot, r *query.Record) (Answer, error) {
		attempt := attempts[slices.Index(ids, r.ID)]
		o, err := s.open(r)
		if err != nil {
			return Answer{}, err
		}
		var out redact.Outgoing
		if o.Mask != nil && !r.Request.Erased {
			out, err = s.outgoing(r)
		}
		return Answer{attemptView(o, out, attempt), r.Delivery.Key(), redact.Name(o.Mask, r.Event.EventID)}, err
	})
}
