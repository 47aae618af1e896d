package history

import (
	"cmp"
	"slices"
	"strings"

	"relay/internal/redact"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/webhook"
)

// identify gives a request that has no event of its own, such as a capture, the one that its source would make of it.
// The source's jq runs on the redacted request, since for a catch URL it is the reader's own.
func (r *Reader) identify(s *snapshot, on *sample, result *TrialResult) error {
	shown, err := r.Redact(s.ctx, on.request.Stored, s.set)
	if err != nil {
		return err
	}
	request, set := *shown.Request, on.request.Rules
	if strings.HasPrefix(request.Source, store.CatchPrefix) {
		catches, err := r.store.Catches(s.ctx)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(catches, func(c store.Catch) bool { return c.Name == request.Source })
		if at < 0 {
			return NotFound("the catch URL %s has just been adopted or deleted", request.Source)
		}
		request.Source = unusedName("new-source", func(name string) bool { return s.set.Sources[name] != nil })
		token := catches[at].Token
		if s.access.NoCatchTokens {
			token = "${CATCH_TOKEN}"
		}
		if set, err = result.draftSource(&request, token, shown); err != nil {
			result.Problem = err.Error()
			return nil
		}
	}
	on.request = &redact.Request{Stored: &request, Payload: shown.Payload, Rules: set}
	var sources []*rules.Source
	if source := set.Sources[request.Source]; source != nil {
		sources = append(sources, source)
	}
	on.event = rules.NewSet(sources, nil, nil).Plan(s.ctx, &request, shown.Payload)[0].Event
	return nil
}

// draftSource writes the source that would adopt a capture, and loads what it wrote.
func (t *TrialResult) draftSource(capture *webhook.Request, token webhook.Secret, shown Redacted) (set *rules.Set, err error) {
	value, _ := shown.Payload.Value() // a payload that cannot be read has no fields
	fields, _ := value.(map[string]any)
	firstText := func(names ...string) string {
		for _, name := range names {
			if text, _ := fields[name].(string); text != "" {
				return "." + name
			}
		}
		return ""
	}
	// A field "id" is often that of the thing that changed, and would make its later events duplicates.
	t.Tried.SourceID = cmp.Or(t.Tried.SourceID, new(cmp.Or(firstText("event_id", "eventId"), "hash")))
	t.Tried.SourceType = cmp.Or(t.Tried.SourceType, new(firstText("type", "event_type", "eventType", "event", "action")))
	t.Source, err = rules.TokenSource{
		Name: capture.Source, Token: token, Method: capture.Method,
		ID: strings.TrimSpace(*t.Tried.SourceID), Type: strings.TrimSpace(*t.Tried.SourceType),
	}.YAML()
	if err != nil {
		return nil, err
	}
	// With NoSecrets, a reference in what was typed reads no variable and no file.
	return rules.Parse("source", []byte("sources:\n"+t.Source), rules.Options{NoSecrets: true})
}
