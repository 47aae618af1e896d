package certificate

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"golang.org/x/crypto/acme"

	"relay/internal/store"
)

const (
	// orderTimeout bounds an order. The other nodes wait a little longer before they take its node for dead.
	orderTimeout = 2 * time.Minute
	reservedFor  = orderTimeout + 30*time.Second

	// Authorities limit failed orders. The wait after one doubles from firstRetry to longestRetry, which makes five in the first hour.
	firstRetry   = 2 * time.Minute
	longestRetry = time.Hour
	// restartRetry is the least wait that a restart leaves, so that a relay in a crash loop does not flood the authority.
	restartRetry = time.Minute
	// longestRateLimit bounds an authority's Retry-After, which nothing else could undo.
	longestRateLimit = 7 * day
)

// renew orders a certificate, unless another node has just begun to, and stores the outcome.
func (a *ACME) renew(ctx context.Context, stored *store.Certificate) (err error) {
	if stored.Keys.Account == nil {
		if _, stored.Keys.Account, err = newKey(); err != nil {
			return err
		}
	}
	stored.DueAt = a.now().Add(reservedFor)
	stored.EarliestAt = stored.DueAt
	if reserved, err := a.save(ctx, stored); !reserved {
		return err
	}
	a.Logger.Info("ordering a certificate", "domain", a.Domain, "directory", a.Directory)
	if a.Port != ValidationPort {
		a.Logger.Warn("the authority will connect to port 443, which must be forwarded to --listen")
	}

	leaf, err := a.order(ctx, stored)
	stored.Challenge = ""
	switch now := a.now(); {
	case err != nil && ctx.Err() != nil: // this node is stopping, so another may go on at once
		stored.DueAt, stored.EarliestAt = now, now
	case err != nil:
		a.noteFailure(stored, err)
	case renewalTime(leaf).Before(now):
		a.noteFailure(stored, fmt.Errorf("the new certificate expires at %s, which is too soon: check the database's clock", leaf.NotAfter.Format(time.RFC3339)))
	default:
		stored.DueAt, stored.EarliestAt = renewalTime(leaf), renewalTime(leaf)
		stored.Failures, stored.FailingSince, stored.Problem = 0, time.Time{}, ""
	}
	return errors.Join(a.adopt(*stored), a.saveOutcome(ctx, stored))
}

func (a *ACME) noteFailure(stored *store.Certificate, cause error) {
	now := a.now()
	stored.EarliestAt = now.Add(restartRetry)
	stored.DueAt = now.Add(retryWait(stored.Failures))
	if refusal, ok := errors.AsType[*acme.Error](cause); ok {
		if wait, limited := acme.RateLimit(refusal); limited {
			stored.DueAt = now.Add(min(max(wait, retryWait(stored.Failures)), longestRateLimit))
			stored.EarliestAt = stored.DueAt
		}
	}
	stored.Failures, stored.FailingSince = stored.Failures+1, cmp.Or(stored.FailingSince, now)
	stored.Problem = "The last order failed: " + explain(cause)
	a.Logger.Error("cannot get a certificate", "domain", a.Domain, "error", explain(cause), "next_try", stored.DueAt)
}

// retryWait returns the wait after a failure that followed that many others.
func retryWait(earlierFailures int64) time.Duration {
	return min(firstRetry<<min(earlierFailures, 10), longestRetry)
}

// explain gives the authority's own words for a failed challenge, without the protocol's wrapping.
func explain(err error) string {
	if failed, ok := errors.AsType[*acme.AuthorizationError](err); ok {
		if refusal, ok := errors.AsType[*acme.Error](errors.Join(failed.Errors...)); ok {
			return "the authority could not confirm the domain: " + refusal.Detail
		}
	}
	return err.Error()
}

// saveOutcome keeps trying through an outage of the database, and tries once even if the node is stopping.
// A certificate that is not stored would be ordered again, which counts against the authority's rate limits.
func (a *ACME) saveOutcome(ctx context.Context, stored *store.Certificate) error {
	for {
		_, err := a.save(context.WithoutCancel(ctx), stored)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pollInterval):
		}
	}
}

func (a *ACME) save(ctx context.Context, stored *store.Certificate) (saved bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return a.Store.SaveCertificate(ctx, stored)
}

// order puts a new chain and key in stored. It saves stored on the way, with the challenge for all nodes to answer.
func (a *ACME) order(ctx context.Context, stored *store.Certificate) (*x509.Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	authority, err := a.authority(stored.Keys.Account)
	if err != nil {
		return nil, err
	}
	key, encodedKey, err := newKey()
	if err != nil {
		return nil, err
	}
	chain, err := authority.issue(ctx, a.Domain, key, func(token string) error {
		stored.Challenge = token
		saved, err := a.save(ctx, stored)
		if err == nil && !saved {
			return errors.New("another node has taken the order over")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	issued, err := keyPair(chain, encodedKey)
	if err == nil {
		err = issued.Leaf.VerifyHostname(a.Domain)
	}
	if err != nil {
		return nil, fmt.Errorf("the authority sent a wrong certificate: %w", err)
	}
	stored.Chain, stored.Keys.Leaf = chain, encodedKey
	return issued.Leaf, nil
}
