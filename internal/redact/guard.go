package redact

import (
	"context"
	"regexp"
	"strings"

	"relay/internal/payload"
	"relay/internal/webhook"
)

// Whoever sees the rest of a body and a hash of all of it can try values until the hash fits.
// So a reader who must not learn a redacted value gets no such hash, and no error that may quote a part of the value.

// digestName matches the headers and query fields that hold a hash or a signature of the body.
var digestName = regexp.MustCompile(`(?i)sign|digest|hash|checksum|hmac|md5|sha-?\d|crc|jwt|jws|verification|transmission-sig|etag`)

var eventHash = &payload.Selection{Fields: map[string]*payload.Selection{"hash": payload.Everything}}

// Guard makes the request's mask hide the hashes of its body too, and the event IDs that depend on a redacted value.
func (r *Request) Guard(ctx context.Context) error {
	if source := r.Rules.Sources[r.Stored.Source]; r.Mask == nil || source == nil || source.Redactor == nil {
		return nil
	}
	r.guarded = true
	redacted, err := r.redactedPayload()
	if err != nil {
		return err
	}
	independent := map[string]bool{}
	for _, plan := range r.Rules.Identify(ctx, r.Head(), redacted) {
		independent[plan.Event.EventID] = true
	}
	var digests []string
	addHash := func(event webhook.Event) {
		fields, _ := r.Rules.Subject(r.Stored, r.Payload, event).Event(eventHash).(map[string]any)
		hash, _ := fields["hash"].(string)
		digests = append(digests, hash)
	}
	addHash(webhook.Event{})
	for _, plan := range r.Rules.Identify(ctx, r.Stored, r.Payload) {
		if id := plan.Event.EventID; plan.Dedupe > 0 && !independent[Name(r.Mask, id)] {
			digests = append(digests, id)
		}
		if plan.Event.Item != nil {
			addHash(plan.Event)
		}
	}
	query, _ := payload.ParseQuery(r.Stored.Query) // a query past the limit on fields has none
	for _, fields := range []map[string][]string{r.Stored.Header, query} {
		for name, values := range fields {
			for _, value := range values {
				if len(value) >= shortestDigest && digestName.MatchString(name) {
					digests = append(digests, value)
				}
			}
		}
	}
	r.Mask = r.Mask.Also(digests)
	return nil
}

// Guarded reports whether [Request.Guard] found redacted values in the request.
func (r *Request) Guarded() bool { return r.guarded }

// shortestDigest is the length of 64 bits in hex. It spares the times and versions that such headers also carry.
const shortestDigest = 16

const withheldError = "the error is left out, as it may quote a redacted value"

var jqKey = regexp.MustCompile(`^(when|transform|request|order\.key|order\.version|id|type|split): `)

// withoutAnswerError cuts a text where it starts to quote an error of success_when, which may quote an answer.
func withoutAnswerError(text string) string {
	const failed = "success_when failed"
	if before, _, found := strings.Cut(text, failed+": "); found {
		return before + failed
	}
	return text
}

// Problem masks the reason of a delivery or an attempt that sent out. The service may have put anything
// that it was sent into a redirect, and a broker or a worker into its error.
func (r *Request) Problem(out Outgoing, code webhook.Code, text string) string {
	if r.guarded && text != "" {
		text = withoutAnswerError(code.Cause(text))
	}
	if r.Mask == nil || r.Stored.Erased || !code.MayQuote(text) {
		return Reason(r.Mask, text)
	}
	if r.Mask.ForNames() != r.Mask { // the whole payload is hidden, so any word may be part of it
		return code.Text()
	}
	return r.Mask.Text(string(out.hideWithheld([]byte(text))))
}
