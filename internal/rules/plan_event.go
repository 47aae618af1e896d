package rules

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"relay/internal/transform"
	"relay/internal/webhook"
)

const (
	// MaxIDBytes is the longest event ID that is kept as it is. A longer one is replaced by its hash.
	MaxIDBytes = 4 << 10
	// MaxTypeBytes is the longest event type.
	MaxTypeBytes = 256
)

// split returns the events of the request, each still without its ID and type.
func (a *arrival) split(ctx context.Context) []webhook.Event {
	whole := webhook.Event{Source: a.req.Source, ReceivedAt: a.req.ReceivedAt}
	if a.source.Split == nil {
		return []webhook.Event{whole}
	}
	items, err := a.source.Split.JSON(ctx, a.input(&whole))
	if err == nil && len(items) == 0 {
		err = errors.New("gave nothing")
	}
	if err != nil {
		addNote(&whole, "split", err, "the request is one event")
		return []webhook.Event{whole}
	}
	events := slices.Repeat([]webhook.Event{whole}, len(items))
	for i, item := range items {
		events[i].Item = item
	}
	return events
}

// identify sets the type of the plan's event and then its ID, whose program may use the type.
func (s *Source) identify(ctx context.Context, in *transform.Input, plan *webhook.Plan) {
	event := &plan.Event
	if s.Type != nil {
		var err error
		if event.Type, err = evaluate(ctx, s.Type, in, readType); err != nil {
			addNote(event, "type", err, "the type is empty")
		}
	}
	if s.ID != nil {
		var err error
		if event.EventID, err = evaluate(ctx, s.ID, in, readID); err == nil {
			plan.Dedupe = s.Dedupe
			return
		}
		addNote(event, "id", err, "the event has a fresh ID, and is never a duplicate")
	}
	event.EventID = uuid.NewString()
}

func addNote(event *webhook.Event, key string, err error, outcome string) {
	if event.Note != "" {
		event.Note += ". "
	}
	event.Note += fmt.Sprintf("%s: %v; %s", key, err, outcome)
}

// evaluate returns what read makes of a program's one output, and the zero value after an error.
func evaluate[T any](ctx context.Context, program *transform.Program, in *transform.Input, read func(any) (T, error)) (T, error) {
	var result, zero T
	err := program.One(ctx, in, func(output any) (err error) {
		result, err = read(output)
		return err
	})
	if err != nil {
		return zero, err
	}
	return result, nil
}

func readType(value any) (string, error) {
	text, ok := transform.Scalar(value)
	switch {
	case !ok && value != nil:
		return "", fmt.Errorf("gave %s, where a string is needed", transform.Kind(value))
	case len(text) > MaxTypeBytes:
		return "", fmt.Errorf("gave more than %d bytes", MaxTypeBytes)
	}
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd"), nil
}

// readID refuses whatever different events are likely to share, since they would be dropped as duplicates.
func readID(value any) (string, error) {
	id, isScalar := transform.Scalar(value)
	if !isScalar {
		id = string(transform.Marshal(value))
	}
	switch _, isBool := value.(bool); {
	case value == nil || isBool:
		return "", fmt.Errorf("gave %s", transform.Kind(value))
	case id == "" || !isScalar && (id == "[]" || id == "{}"):
		return "", errors.New("gave an empty value")
	case holdsNull(value):
		return "", errors.New("gave a value that holds a null")
	case len(id) > MaxIDBytes:
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(id))), nil
	}
	return id, nil
}

func holdsNull(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, holdsNull)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), holdsNull)
	}
	_, spelled := transform.Scalar(value)
	return !spelled
}
