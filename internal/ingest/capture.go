package ingest

import (
	"context"
	"errors"
	"math"
	"strconv"

	"relay/internal/provider"
	"relay/internal/store"
	"relay/internal/webhook"
)

// capture records a hit on a catch URL, whatever its method or body.
func (h *handler) capture(a *arrival, token webhook.Secret) answer {
	if refusal, refused := h.askCatch(func(ctx context.Context) error { return h.Store.CheckCatch(ctx, token) }); refused {
		return refusal
	}
	req := a.req
	unreadable := a.read(h.MaxBody)
	if unreadable == nil {
		_, unreadable = a.inflate(h.MaxBody)
	}
	if unreadable != nil {
		req.Reason = h.dropBody(a, unreadable)
	}
	req.Status = webhook.Captured
	provider.RemoveCredentials(req)
	a.hideSecrets()

	if refusal, refused := h.askCatch(func(ctx context.Context) error { return h.Store.Capture(ctx, token, req) }); refused {
		return refusal
	}
	if unreadable != nil {
		return refusalOfBody(unreadable)
	}
	return receipt(req, nil)
}

// askCatch runs a step on a catch URL, and gives the answer if it does not succeed.
func (h *handler) askCatch(step func(context.Context) error) (refusal answer, refused bool) {
	if !h.withStore(func(ctx context.Context) error {
		err := step(ctx)
		if full, ok := errors.AsType[store.CatchFullError](err); ok {
			refusal = tooMany.with("Retry-After", strconv.Itoa(int(math.Ceil(full.Wait.Seconds()))))
		} else if errors.Is(err, store.ErrNoCatch) {
			refusal = notFound
		} else {
			return err
		}
		return nil
	}) {
		return notStored, true
	}
	return refusal, refusal.status != 0
}
