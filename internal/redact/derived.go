package redact

import (
	"bytes"
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"relay/internal/payload"
	"relay/internal/rules"
	"relay/internal/transform"
	"relay/internal/webhook"
)

// A mask finds a redacted value wherever it was copied. This file also hides
// what a rule has made of one, as by encoding it: of a request with a mask, a
// derived value is shown only if it can be had from the redacted payload too.

// public holds the text of the values that are known without any redacted one.
type public map[string]bool

func (r *Request) publicValues(event webhook.Event) public {
	known, in := public{webhook.Hidden: true}, r.Subject(event)
	value, _ := in.Payload.Select(payload.Everything) // a masked payload is Decoded already
	known.add(value)
	known.add(in.Event(payload.Everything))
	return known
}

func (p public) add(value any) {
	note := func(text string) bool { p[text] = true; return true }
	replaceScalars(value, note, note)
}

// replaceScalars returns a copy of a jq value in which each scalar and each key that keep refuses is hidden.
func replaceScalars(value any, keep, keepKey func(text string) bool) any {
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = replaceScalars(element, keep, keepKey)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			member := replaceScalars(value[key], keep, keepKey)
			if !keepKey(key) {
				key = webhook.Hidden
			}
			object[key] = member
		}
		return object
	}
	if text, isScalar := transform.Scalar(value); isScalar && !keep(text) {
		return webhook.Hidden
	}
	return value
}

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"?`)

// JQError masks a jq error, which quotes the values that it met.
func (r *Request) JQError(event webhook.Event, message string) string {
	if r.guarded {
		return jqKey.FindString(message) + withheldError
	}
	if message = r.Mask.Text(message); r.Mask == nil || !strings.Contains(message, `"`) {
		return message
	}
	known := r.publicValues(event)
	return quoted.ReplaceAllStringFunc(message, func(quote string) string {
		if text, err := strconv.Unquote(quote); err == nil && known[text] {
			return quote
		}
		return strconv.Quote(webhook.Hidden)
	})
}

// Outgoing is what a delivery sends, as it may be shown.
type Outgoing struct {
	Override webhook.Override
	Body     Body
	// withheld are the values that a rule made of redacted ones, which an answer may echo.
	withheld []string
}

// Outgoing returns what an event sends with an override, which may be nil and may get changed.
func (r *Request) Outgoing(ctx context.Context, today *rules.Set, event webhook.Event, override *webhook.Override) (Outgoing, error) {
	if override == nil {
		return Outgoing{Body: r.Body(webhook.Event{})}, nil
	}
	out := Outgoing{Override: *override}
	if r.Mask != nil {
		known := r.publicValues(event)
		if err := r.addRerun(ctx, known, today, event); err != nil {
			return Outgoing{}, err
		}
		out.Override.Body = r.Mask.Bytes(override.Body)
		for _, texts := range overrideTexts(&out.Override) {
			for i, text := range texts {
				texts[i], _ = r.Mask.Value(text).(string)
			}
		}
		out.withhold(known, r.guarded)
	}
	out.Body = Body{Data: append([]byte{}, out.Override.Body...), ContentType: override.ContentType, Redacted: r.Mask != nil}
	if !override.Replaced {
		out.Body = r.Body(webhook.Event{})
	}
	return out, nil
}

// addRerun adds what today's rules make of the redacted event.
func (r *Request) addRerun(ctx context.Context, known public, today *rules.Set, event webhook.Event) error {
	redacted, err := r.redactedPayload()
	if err != nil {
		return err
	}
	event.EventID, event.Item = Name(r.Mask, event.EventID), r.Mask.Bytes(event.Item)
	for _, planned := range today.Replan(ctx, r.Head(), redacted, event) {
		if planned.Override == nil {
			continue
		}
		known.add(Decode(planned.Override.Body))
		for _, text := range slices.Concat(overrideTexts(planned.Override)...) {
			known[text] = true
		}
	}
	return nil
}

func (out *Outgoing) withhold(known public, keysToo bool) {
	keep := func(text string) bool {
		if !known[text] && text != "" {
			out.withheld = append(out.withheld, text)
		}
		return known[text] || text == ""
	}
	// The keys of a rule that has since changed are not known either, so they are hidden only from guarded readers.
	keepKey := func(key string) bool { return !keysToo || keep(key) }
	if kept := replaceScalars(Decode(out.Override.Body), keep, keepKey); len(out.withheld) > 0 {
		out.Override.Body = transform.Marshal(kept)
	}
	for _, texts := range overrideTexts(&out.Override) {
		for i, text := range texts {
			if !keep(text) {
				texts[i] = webhook.Hidden
			}
		}
	}
}

// Answer masks what a service said to this request.
func (out *Outgoing) Answer(mask *transform.Mask, answer []byte) string {
	return string(mask.Bytes(out.hideWithheld(answer)))
}

func (out *Outgoing) hideWithheld(answer []byte) []byte {
	const shortestEcho = 4
	for _, text := range out.withheld {
		if len(text) >= shortestEcho {
			answer = bytes.ReplaceAll(answer, []byte(text), []byte(webhook.Hidden))
		}
	}
	return answer
}

// overrideTexts returns the lists of strings in an override, to be read or changed in place.
func overrideTexts(override *webhook.Override) [][]string {
	lists := [][]string{override.Path}
	for _, fields := range []map[string][]string{override.Query, override.Header} {
		for _, values := range fields {
			lists = append(lists, values)
		}
	}
	return lists
}

// Decode returns a body as a jq value: its JSON, or else its text.
func Decode(body []byte) any {
	if value, err := payload.FromJSON(body).Select(payload.Everything); err == nil {
		return value
	}
	return UnescapeHidden(string(body))
}
