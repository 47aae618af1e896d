package recovery

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"relay/internal/health"
	"relay/internal/webhook"
)

// The kinds of concern about recovery.
const (
	KindFailing health.Kind = "recovery"
	KindGap     health.Kind = "recovery_gap"
)

// Concerns is a [health.Check].
func (s *Service) Concerns(ctx context.Context) (concerns []health.Concern, err error) {
	for _, source := range s.config.Rules().Sources {
		if source.Recover == nil {
			continue
		}
		r, err := s.load(ctx, source)
		if err != nil {
			return nil, err
		}
		failing, err := r.failing(ctx)
		if err != nil {
			return nil, err
		}
		if failing.Title != "" {
			failing.Kind, failing.Name, failing.Severity, failing.Alert = KindFailing, source.Name, health.Warning, webhook.AlertRecoveryFailing
			concerns = append(concerns, failing)
		}
		if text := r.progress().Gap; text != "" {
			concerns = append(concerns, health.Concern{
				Kind: KindGap, Name: source.Name, Severity: health.Warning, Alert: webhook.AlertRecoveryGap, Since: r.Gap.NoticedAt,
				Title: fmt.Sprintf("Some webhooks of %s may be lost for good", source.Name), Detail: text,
				Next: fmt.Sprintf("Compare your data with %s's. This then clears it: relay recover %s", r.traits.Title, source.Name),
			})
		}
	}
	return concerns, nil
}

// failing returns the concern about a recovery that does not work, or one without a title if it works.
func (r *run) failing(ctx context.Context) (health.Concern, error) {
	name := r.source.Name
	if r.Stuck {
		return health.Concern{
			Since: r.FailingSince, Title: fmt.Sprintf("The missed webhooks of %s cannot be recovered", name), Detail: r.Problem,
			Next: "Check the source's recover, then: relay recover " + name,
		}, nil
	}
	if r.OverdueSince.IsZero() {
		return health.Concern{}, nil
	}
	missing, err := r.stored.Summary(ctx, name)
	if err != nil || missing.Overdue == 0 {
		return health.Concern{}, err
	}
	return health.Concern{
		Since: r.OverdueSince, Count: missing.Overdue, Title: fmt.Sprintf("Missed webhooks of %s stay missing", name),
		Detail: fmt.Sprintf("%s did not arrive after asking %s", english.Plural(int(missing.Overdue), "event", ""), r.traits.Title),
		Next:   fmt.Sprintf("Check that %s can reach the relay and has the right secret, then: relay recover %s", r.traits.Title, name),
	}, nil
}
