package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"relay/internal/payload"
	"relay/internal/provider"
	"relay/internal/rules"
	"relay/internal/webhook"
)

// receive takes a request for a source.
func (h *handler) receive(a *arrival, set *rules.Set, source *rules.Source) answer {
	req := a.req
	req.Source, a.secrets = source.Name, source.Secrets
	if reason, refusal := h.checkAndRead(a, source); reason != "" {
		source.Provider.RemoveCredentials(req)
		return h.reject(a, reason, refusal)
	}

	// The body is decompressed when it is first needed, which for most schemes is once the signature holds.
	var unreadable error
	body := payload.Deferred(req.Header, func() (plain []byte) {
		plain, unreadable = a.inflate(h.MaxBody)
		return plain
	})
	handshake, verifyErr := source.Provider.Admit(req, body, source.Base())
	if verifyErr == nil {
		body.Bytes()
	}
	switch {
	case unreadable != nil:
		req.Proof = nil // a replay could not accept it under any secret
		return h.reject(a, h.dropBody(a, unreadable), refusalOfBody(unreadable))
	case verifyErr != nil:
		return h.refuseUnverified(a, source.Provider, verifyErr)
	case webhook.Hops(req.Header) >= webhook.MaxHops:
		reason := fmt.Sprintf("the event has passed through a relay %d times: a destination leads back to this source", webhook.MaxHops)
		return h.reject(a, reason, looping)
	}

	a.hideSecrets()
	var plans []webhook.Plan
	reply := handshake
	if handshake != nil {
		markHandshake(req)
	} else {
		req.Status = webhook.Accepted
		var busy error
		if plans, busy = set.PlanArrival(context.Background(), req, body); busy != nil {
			return h.reject(a, "its events could not be identified: "+busy.Error(), overloaded)
		}
		reply = source.Provider.Reply(req, body)
	}
	if !h.withStore(func(ctx context.Context) error { return h.Store.Receive(ctx, req, plans) }) {
		return notStored
	}
	if req.Status == webhook.Rejected {
		h.logRejected(req)
		return unverified
	}
	return receipt(req, reply)
}

func markHandshake(req *webhook.Request) {
	if req.Status = webhook.Handshake; len(req.Body) > provider.MaxHandshakeBody {
		req.Body, req.Reason = nil, "the body is too large for a handshake, and was not kept"
	}
}

// refuseUnverified answers a request that failed verification.
func (h *handler) refuseUnverified(a *arrival, p *provider.Provider, verifyErr error) answer {
	if errors.Is(verifyErr, provider.ErrUnavailable) {
		return h.reject(a, verifyErr.Error(), noKey)
	}
	refusal := unverified
	if p.WantsNoBody() {
		refusal = answer{status: refusal.status, header: http.Header{}}
	}
	challenge, expected := p.Challenge(verifyErr, a.req.ReceivedAt)
	if challenge != "" {
		refusal = refusal.with("WWW-Authenticate", challenge)
	}
	if !expected {
		return h.reject(a, verifyErr.Error(), refusal)
	}
	// Some senders give their password only when asked, so this is no fault.
	a.req.Proof, a.req.Reason = nil, "no password yet: answered 401, to ask for it"
	markHandshake(a.req)
	a.hideSecrets()
	if !h.withStore(func(ctx context.Context) error { return h.Store.Receive(ctx, a.req, nil) }) {
		return notStored
	}
	return refusal
}

// checkAndRead checks the address and the method, and reads the body. On failure it returns a reason and a refusal.
func (h *handler) checkAndRead(a *arrival, source *rules.Source) (string, answer) {
	if len(source.AllowIPs) > 0 && !within(source.AllowIPs, a.sender) {
		reason := fmt.Sprintf("the address %s is not in allow_ips", cmp.Or(a.req.RemoteIP, "in X-Forwarded-For"))
		if len(h.TrustedProxies) == 0 && a.r.Header.Get("X-Forwarded-For") != "" {
			reason += ": if that is your proxy, name it in --trusted-proxies"
		}
		return reason, notAllowed
	}
	if !slices.Contains(source.Methods, a.req.Method) {
		methods := strings.Join(source.Methods, ", ")
		return fmt.Sprintf("the source takes %s, not %.20s", methods, a.req.Method), badMethod.with("Allow", methods)
	}
	if err := a.read(h.MaxBody); err != nil {
		return h.dropBody(a, err), refusalOfBody(err)
	}
	return "", answer{}
}

// dropBody lets go of a body that is not known to be within the limit, and returns err as a reason.
func (h *handler) dropBody(a *arrival, err error) string {
	if errors.Is(err, errTooLarge) || errors.Is(err, errNoRoom) {
		a.req.Body = nil
		a.room.release()
	}
	if errors.Is(err, errTooLarge) {
		return fmt.Sprintf("%v: --max-body is %s", err, humanize.IBytes(uint64(h.MaxBody)))
	}
	return err.Error()
}

// reject stores a request, whose credentials are removed, with the reason for its refusal.
func (h *handler) reject(a *arrival, reason string, refusal answer) answer {
	req := a.req
	// The sender will try again. Storing these would push out the rejected requests that a replay can still accept.
	// One whose key cannot be fetched is stored, since it is whole, and the operator may have to act.
	if refusal.status == http.StatusServiceUnavailable && req.Proof == nil {
		h.Logger.Warn("answering 503: cannot take a body", "source", req.Source, "reason", reason)
		return refusal
	}
	req.Status, req.Reason = webhook.Rejected, reason
	a.dropWindow()
	a.hideSecrets()
	if !h.withStore(func(ctx context.Context) error { return h.Store.Receive(ctx, req, nil) }) {
		return notStored
	}
	h.logRejected(req)
	return refusal
}

func (h *handler) logRejected(req *webhook.Request) {
	h.Logger.Warn("request rejected", "source", req.Source, "request", req.ID.Request(), "reason", req.Reason)
}
