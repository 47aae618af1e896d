package rules

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"relay/internal/cputime"
	"relay/internal/transform"
	"relay/internal/webhook"
)

const (
	// MaxIDBytes is the longest event ID that is kept as it is. A longer one is replaced by its hash.
	MaxIDBytes = 4 << 10
	// MaxTypeBytes is the longest event type.
	MaxTypeBytes = 256
)

// maxIdentityTime is the processor time for the IDs and types of one batch.
const maxIdentityTime = 4 * time.Second

// identifyAll returns a plan without deliveries for each event of the request. It also returns the first
// event's input, so that the rules need not decode it again. Most requests have only that event. The only error is [ErrBusy].
func (a *arrival) identifyAll(ctx context.Context, budget *transform.Budget) (plans []webhook.Plan, first *transform.Input, err error) {
	events, err := a.split(ctx, budget)
	if err != nil {
		return nil, nil, err
	}
	var processor cputime.Stopwatch
	if len(events) > 1 {
		processor = cputime.Start()
		defer processor.Stop()
	}
	plans = make([]webhook.Plan, len(events))
	for i := range plans {
		plans[i].Event = events[i]
		in := a.input(&plans[i].Event)
		if in.Budget = budget; i == 0 {
			first = in
		} else if processor.Spent() > maxIdentityTime {
			budget.Deadline = time.Now()
		}
		if err := a.source.identify(ctx, in, &plans[i]); err != nil {
			return nil, nil, err
		}
		if err := a.fingerprint(ctx, in, &plans[i]); err != nil {
			return nil, nil, err
		}
	}
	return plans, first, nil
}

// split returns the events of the request, each still without its ID and type. The only error is [ErrBusy].
func (a *arrival) split(ctx context.Context, budget *transform.Budget) ([]webhook.Event, error) {
	whole := webhook.Event{Source: a.req.Source, ReceivedAt: a.req.ReceivedAt}
	if a.source.Split == nil {
		return []webhook.Event{whole}, nil
	}
	in := a.input(&whole)
	in.Budget = budget
	if batch, err := a.isBatch(ctx, in); !batch {
		return []webhook.Event{whole}, err
	}
	items, err := a.source.Split.JSON(ctx, in)
	if err == nil && len(items) == 0 {
		err = errors.New("gave nothing")
	}
	if errors.Is(err, ErrBusy) {
		return nil, err
	} else if err != nil {
		addNote(&whole, "split", err, "the request is one event")
		return []webhook.Event{whole}, nil
	}
	events := slices.Repeat([]webhook.Event{whole}, len(items))
	for i, item := range items {
		events[i].Item = item
	}
	return events, nil
}

// identify sets the type of the plan's event and then its ID, whose program may use the type. The only error is [ErrBusy].
func (s *Source) identify(ctx context.Context, in *transform.Input, plan *webhook.Plan) (err error) {
	event := &plan.Event
	if s.Type != nil {
		if event.Type, err = evaluate(ctx, s.Type, in, readType); errors.Is(err, ErrBusy) {
			return err
		} else if err != nil {
			addNote(event, "type", err, "the type is empty")
		}
	}
	if s.ID != nil {
		if event.EventID, err = evaluate(ctx, s.ID, in, readID); err == nil {
			plan.Dedupe = s.Dedupe
			return nil
		} else if errors.Is(err, ErrBusy) {
			return err
		}
		addNote(event, "id", err, "the event has a fresh ID, and is never a duplicate")
	}
	event.EventID = uuid.NewString()
	return nil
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
