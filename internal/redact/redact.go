// Package redact hides a source's secrets and redacted values in what is shown of
// a stored request, and in all that rules and services have made of it.
package redact

import (
	"context"
	"math"
	"net/http"
	"net/url"
	"strings"

	"relay/internal/payload"
	"relay/internal/rules"
	"relay/internal/transform"
	"relay/internal/webhook"
)

// Request is a stored request with the mask that hides its values. Its fields are not
// redacted, and what its methods return is. It is not safe for concurrent use.
type Request struct {
	Stored  *webhook.Request
	Payload *payload.Payload
	// Rules know the request's source, if any rules ever did.
	Rules *rules.Set
	// Mask is nil when there is nothing to hide.
	Mask *transform.Mask

	// redacted is the masked payload. It is made when first needed, for all the events of a batch.
	redacted *payload.Payload
	// guarded is set by [Request.Guard].
	guarded bool
}

// Open decodes a request's body, and finds what set hides of it.
func Open(ctx context.Context, set *rules.Set, request *webhook.Request) (*Request, error) {
	p, err := payload.Of(request)
	if err != nil {
		// A body that was rejected as broken is shown as it came.
		if p, err = payload.New(nil, request.Body, math.MaxInt32); err != nil {
			return nil, err
		}
	}
	return &Request{Stored: request, Payload: p, Rules: set, Mask: set.Mask(ctx, request, p)}, nil
}

// Subject returns what jq sees of an event of the request, or with the zero event of the whole request.
func (r *Request) Subject(event webhook.Event) *transform.Input {
	return r.Mask.Input(r.Rules.Subject(r.Stored, r.Payload, event))
}

// UnredactedSubject is [Request.Subject] with only the source's secrets hidden. Nothing that jq makes of it may be shown.
func (r *Request) UnredactedSubject(event webhook.Event) *transform.Input {
	var none *transform.Mask
	return none.With(r.Rules.SecretMask(r.Stored.Source), r.Payload).Input(r.Rules.Subject(r.Stored, r.Payload, event))
}

func (r *Request) redactedPayload() (_ *payload.Payload, err error) {
	if r.redacted == nil {
		r.redacted, err = payload.New(nil, r.Mask.Body(r.Payload), math.MaxInt32)
	}
	return r.redacted, err
}

// Body is a whole body as it may be shown: decompressed, and byte for byte
// unless Redacted.
type Body struct {
	Data        []byte `json:"data"`
	ContentType string `json:"content_type"`
	// Redacted says that values are hidden, so that Data is not what travelled.
	Redacted bool `json:"redacted"`
}

// Body returns an event's own part of a batch, or else the whole body.
func (r *Request) Body(event webhook.Event) Body {
	body := Body{ContentType: transform.JSONType, Redacted: r.Mask != nil}
	if event.Item != nil {
		body.Data = r.Mask.Bytes(event.Item)
		return body
	}
	if body.Data = r.Mask.Body(r.Payload); r.Mask == nil {
		body.ContentType = r.Stored.Header.Get("Content-Type")
	}
	if body.Data == nil {
		body.Data = []byte{}
	}
	return body
}

// Head returns the request without its body.
func (r *Request) Head() *webhook.Request { return Head(r.Mask, r.Stored) }

// Head returns a copy of a request without its body, and with its path, query and headers masked.
func Head(mask *transform.Mask, request *webhook.Request) *webhook.Request {
	shown := *request
	shown.Body, shown.Header = nil, http.Header{}
	shown.Path, shown.Query = mask.Text(shown.Path), mask.Text(shown.Query)
	for name, values := range request.Header {
		for _, value := range values {
			shown.Header[name] = append(shown.Header[name], Name(mask, value))
		}
	}
	return &shown
}

// Name masks an ID, a type or a header.
func Name(mask *transform.Mask, text string) string {
	hidden, _ := mask.ForNames().Value(text).(string)
	return hidden
}

// Reason masks a sentence of the relay's own, which may quote an ID or a URL.
func Reason(mask *transform.Mask, text string) string { return mask.ForNames().Text(text) }

// UnescapeHidden makes [webhook.Hidden] readable where a URL or a form has escaped it.
func UnescapeHidden(text string) string {
	return strings.ReplaceAll(text, url.PathEscape(webhook.Hidden), webhook.Hidden)
}
