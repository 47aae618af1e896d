package store

import (
	"time"

	"relay/internal/schedule"
	"relay/internal/webhook"
)

// hurryStep is how many retries one transaction brings forward after outages.
const hurryStep = 500

// selectToHurry has an index of its own, so that no step reads what an earlier outage has brought forward.
var selectToHurry = selectPending + `WHERE p.destination = $1 AND p.due_at > $2 AND p.tries > 0 AND p.stage IN (1, 2, 5) AND NOT p.hurried ORDER BY p.due_at LIMIT $3`

// observe updates a destination's health from one attempt.
func (tx *groupTx) observe(delivery *Delivery, outcome *Outcome) {
	d := tx.change(tx.held[delivery.Destination])
	if outcome.Status == webhook.Delivered {
		d.LastSuccess, d.FailingSince, d.LastProblem, d.LastCode = tx.Now, time.Time{}, "", ""
	} else {
		d.FailingSince = schedule.Earliest(d.FailingSince, tx.Now)
		d.LastProblem, d.LastCode = cleanText(outcome.Attempt.Problem, maxReason), outcome.Attempt.Code
	}

	limits, logger, name, cause := tx.committer.limits(d.Name), tx.store.config.Logger, d.Name, d.LastCode.Unquoted(d.LastProblem)
	switch {
	case outcome.Unsent:
	case outcome.Unreachable:
		if d.Unreachable(limits, &delivery.Delivery, tx.Now) == schedule.WentDown {
			d.recovering = false
			tx.AfterCommit(func() {
				logger.Warn("a destination is down: probing it while its deliveries wait", "destination", name, "cause", cause)
			})
		}
	case d.Answered(limits, tx.Now) == schedule.Recovered:
		d.recovering = true
		tx.AfterCommit(func() { logger.Info("a destination's outage has ended", "destination", name) })
	}
}

// hurryRecovered makes the waiting retries of recovered destinations due, a step at a time.
func (tx *groupTx) hurryRecovered() error {
	found := map[string]int{}
	for _, d := range tx.held {
		if d.recovering {
			found[d.Name] = 0
		}
	}
	if len(found) == 0 {
		return nil
	}
	step := max(hurryStep/len(found), 1)
	for name := range found {
		tx.load(func(*Delivery) { found[name]++ }, selectToHurry, name, Micros(tx.Now), int64(step))
	}
	if err := tx.sql.Await(); err != nil {
		return err
	}
	for name, count := range found {
		tx.change(tx.held[name]).recovering = count == step
	}
	for _, d := range tx.tracked {
		if _, recovered := found[d.Destination]; recovered && d.Tries > 0 && !d.Hurried && d.Stage != webhook.Running && d.DueAt.After(tx.Now) {
			// The attempt that ended the outage has just had its answer, and keeps its wait.
			d.Hurried = d.attempted || tx.Hurry(d)
		}
	}
	return nil
}
