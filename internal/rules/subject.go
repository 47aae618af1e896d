package rules

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"strings"
	"time"

	"relay/internal/payload"
	"relay/internal/transform"
	"relay/internal/webhook"
)

// Subject returns what jq sees of a stored event: "." and $event. Before
// showing or filtering it, pass it through the Input method of [Set.Mask].
func (s *Set) Subject(req *webhook.Request, p *payload.Payload, event webhook.Event) *transform.Input {
	return s.source(req.Source).receive(req, p).input(&event)
}

// Items returns the events that a request would be split into, without their IDs and types, or nil if it is no batch.
func (s *Set) Items(ctx context.Context, req *webhook.Request, p *payload.Payload) []webhook.Event {
	events, err := s.source(req.Source).receive(req, p).split(ctx, nil)
	if err != nil || events[0].Item == nil {
		return nil
	}
	return events
}

// Mask returns what hides the redacted values of a request and any secret that
// its body repeats, there and in all that came from it.
func (s *Set) Mask(ctx context.Context, req *webhook.Request, p *payload.Payload) *transform.Mask {
	return s.source(req.Source).receive(req, p).mask(ctx).With(s.SecretMask(req.Source), p)
}

// SecretMask hides a source's token and secrets. For the relay's own alerts, and for
// a name that the rules lack, as after a renaming, it hides those of every source.
func (s *Set) SecretMask(source string) *transform.Mask {
	if mask, ok := s.secrets[source]; ok {
		return mask
	}
	return s.allSecrets
}

// source returns an empty source for a catch URL, or for a name that is gone from the rules.
func (s *Set) source(name string) *Source {
	if source := s.Sources[name]; source != nil {
		return source
	}
	return &Source{Name: name}
}

// arrival is a request under evaluation. It keeps what the events of a batch share.
type arrival struct {
	source  *Source
	req     *webhook.Request
	payload *payload.Payload
	// shared holds the fields of $event that have been worked out for the whole request.
	shared map[string]any
}

func (s *Source) receive(req *webhook.Request, p *payload.Payload) *arrival {
	p.Unwrap(s.Unwrap)
	return &arrival{source: s, req: req, payload: p}
}

func (a *arrival) mask(ctx context.Context) *transform.Mask {
	if a.source.Redactor == nil {
		return nil
	}
	events, err := a.split(ctx, nil)
	if err != nil || ctx.Err() != nil {
		return transform.HideAll
	}
	var items []*payload.Document
	for _, event := range events {
		if event.Item != nil {
			items = append(items, payload.FromJSON(event.Item))
		}
	}
	return a.source.Redactor.Mask(ctx, a.payload.Document(), items...)
}

var eventFields = []string{"id", "type", "source", "received_at", "method", "path", "query", "headers", "hash"}

// input reads event at each run, so a program sees the ID and the type once they are set.
func (a *arrival) input(event *webhook.Event) *transform.Input {
	in := &transform.Input{Now: a.req.ReceivedAt, Header: a.header}
	if event.Item != nil {
		in.Payload = payload.FromJSON(event.Item)
	} else {
		in.Payload = a.payload.Document()
	}
	in.Event = func(selection *payload.Selection) any {
		object := map[string]any{}
		for _, name := range eventFields {
			if selection.Whole {
				object[name] = a.field(event, name, selection)
			} else if part := selection.Fields[name]; part != nil {
				object[name] = a.field(event, name, part)
			}
		}
		return object
	}
	return in
}

func (a *arrival) field(event *webhook.Event, name string, part *payload.Selection) any {
	switch {
	case name == "id":
		return event.EventID
	case name == "type":
		return event.Type
	case name == "hash" && event.Item != nil:
		sum := sha256.Sum256(event.Item)
		return hex.EncodeToString(sum[:])
	case name == "headers" && !part.Whole:
		return a.headers(part)
	}
	if a.shared == nil {
		a.shared = map[string]any{}
	}
	if a.shared[name] == nil {
		a.shared[name] = a.requestField(name)
	}
	return a.shared[name]
}

func (a *arrival) requestField(name string) any {
	switch name {
	case "source":
		return a.req.Source
	case "received_at":
		return a.req.ReceivedAt.UTC().Format(time.RFC3339) // Whole seconds, or fromdate could not read it.
	case "method":
		return a.req.Method
	case "path":
		return segments(a.req.Path)
	case "query":
		fields, _ := payload.ParseQuery(a.req.Query) // A query past the limit on fields reads as empty.
		return payload.Fields(fields)
	case "headers":
		return a.headers(payload.Everything)
	default:
		hash := sha256.New()
		fmt.Fprintf(hash, "%s\n%s\n%s\n", a.req.Method, strings.TrimSuffix(a.req.Path, "/"), a.req.Query)
		hash.Write(a.payload.Bytes())
		return hex.EncodeToString(hash.Sum(nil))
	}
}

var removedHeaders = strings.ToLower(webhook.RemovedHeaders)

func (a *arrival) headers(selection *payload.Selection) map[string]any {
	object := map[string]any{}
	if selection.Whole {
		for name, values := range a.req.Header {
			object[strings.ToLower(name)] = strings.Join(values, ", ")
		}
	}
	for name := range selection.Fields {
		if value := a.header(name); value != nil {
			object[name] = value
		}
	}
	delete(object, removedHeaders)
	return object
}

// header returns one entry of $event.headers, whose names are in lower case, or nil.
func (a *arrival) header(name string) any {
	if values := a.req.Header.Values(name); len(values) > 0 && name == strings.ToLower(name) && name != removedHeaders {
		return strings.Join(values, ", ")
	}
	return nil
}

func segments(escapedPath string) []any {
	list := []any{}
	for segment := range strings.FieldsFuncSeq(escapedPath, func(r rune) bool { return r == '/' }) {
		if unescaped, err := url.PathUnescape(segment); err == nil {
			segment = unescaped
		}
		list = append(list, segment)
	}
	return list
}
