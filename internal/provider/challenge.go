package provider

import (
	"errors"
	"sync"
	"time"
)

// Some senders give their password only after a 401, and then do so at once. After more than maxUnanswered requests in a row
// without one, over at least answerTime, the sender is taken to have no password.
const (
	maxUnanswered = 5
	answerTime    = 10 * time.Second
)

// challenges counts the requests without a password since the last with one. It is nil without basic authentication.
type challenges struct {
	mu         sync.Mutex
	unanswered int
	since      time.Time
}

func (c *challenges) answered() {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.unanswered = 0
	}
}

// Challenge takes an error from [Provider.Admit], and returns the WWW-Authenticate header for the refusal, or "". expected
// says that the sender is probably about to repeat the request with its password, so this is not a real rejection.
func (p *Provider) Challenge(rejection error, at time.Time) (header string, expected bool) {
	c := p.challenges
	if c == nil {
		return "", false
	}
	if _, absent := errors.AsType[absentError](rejection); absent {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.unanswered++; c.unanswered == 1 {
			c.since = at
		}
		expected = c.unanswered <= maxUnanswered || at.Sub(c.since) < answerTime
	}
	return `Basic realm="relay", charset="UTF-8"`, expected
}
