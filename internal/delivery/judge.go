package delivery

import (
	"fmt"
	"time"

	"relay/internal/backoff"
	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/store"
	"relay/internal/webhook"
)

// judge decides what follows an attempt. The retries are those of today's
// rule, or the default ones if the rule is gone.
func (w *Worker) judge(set *rules.Set, lease store.Lease, d *webhook.Delivery, result sink.Result) *store.Outcome {
	outcome := &store.Outcome{
		Lease:       lease,
		Attempt:     &result.Attempt,
		Status:      webhook.Delivered,
		Unreachable: result.Unreachable && !result.Success,
		Unsent:      result.Unsent,
	}
	if result.Success {
		return outcome
	}

	schedule := backoff.Default
	if rule := set.Rule(d.Rule); rule != nil {
		schedule = rule.Retry
	}
	problem, code := result.Attempt.Problem, result.Attempt.Code
	switch wait, again := schedule.Next(d.Tries+1, result.RetryAfter); {
	case result.NoRetry:
		outcome.Status, outcome.Reason = webhook.Failed, problem+" (not retried)"
	case lease.Early:
		outcome.Status, outcome.Reason = webhook.Pending, problem
		return outcome
	case !again:
		outcome.Status, outcome.Reason = webhook.Failed, problem+" (no retries left)"
	default:
		outcome.Status, outcome.Reason, outcome.Wait = webhook.Pending, problem, wait
		outcome.RetriesLeft = schedule.Retries - d.Tries
		w.Logger.Info("an attempt failed", "delivery", d.Key(), "destination", d.Destination, "cause", code.Unquoted(problem), "retry_in", wait.String())
		return outcome
	}
	w.Logger.Warn("a delivery failed", "delivery", d.Key(), "destination", d.Destination, "cause", code.Unquoted(outcome.Reason))
	return outcome
}

func damaged(cause error) sink.Result {
	return sink.Result{NoRetry: true, Unsent: true, Attempt: webhook.Attempt{
		StartedAt: time.Now(),
		Code:      webhook.CodeDamaged,
		Problem:   fmt.Sprintf("not sent: %v", cause),
	}}
}

func panicked() sink.Result {
	return sink.Result{Unsent: true, Attempt: webhook.Attempt{StartedAt: time.Now(), Code: webhook.CodeInternal, Problem: webhook.CodeInternal.Text()}}
}
