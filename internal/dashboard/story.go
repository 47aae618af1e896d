package dashboard

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"relay/internal/history"
	"relay/internal/webhook"
)

// A timeline folds all but its first step and its last maxSteps.
const maxSteps = 12

type story struct {
	history.Story
	// Event is set when the story is of one event, and not of a request with none or several.
	Event *history.EventStory
	// Payload is that of the event, or else the request's body.
	Payload content
	// Folded are the steps between the arrival and Steps.
	Folded, Steps []step
	// Resumable has the destinations whose pause the reader may end.
	Resumable map[string]bool
}

// A step is a point of a timeline.
type step struct {
	ID          string
	At          time.Time
	Tone, Title string
	// Took is the time of an attempt.
	Took           string
	Detail, Answer string
	// Actor asked for a replay or a discard.
	Actor string
	// Duplicate is the ID of a request that carried the event again.
	Duplicate string
}

func (d *dashboard) story(r *http.Request) (view, error) {
	told, err := d.service.Story(r.Context(), r.FormValue("id"))
	if err != nil {
		return view{}, err
	}
	page, payloadID := story{Story: told}, told.Request.ID
	v := view{Template: "request", Section: "Requests", Title: "Request " + told.Request.ID, Data: &page}
	switch {
	case len(told.Events) > 1 && told.ID != told.Request.ID:
		// A provider's ID that several sources, or several dedupe windows, share.
		return view{Template: "namesakes", Section: "Events", Title: told.Events[0].EventID, Data: told}, nil
	case len(told.Events) == 1 && told.Request.Status != webhook.Duplicate:
		event := &told.Events[0]
		page.Event, payloadID, page.Steps = event, event.ID, timeline(event)
		page.Resumable = map[string]bool{}
		for _, delivery := range event.Deliveries {
			if delivery.WaitingFor == history.WaitPause {
				page.Resumable[delivery.Destination] = d.service.MayPause(r.Context(), delivery.Destination)
			}
		}
		if folded := len(page.Steps) - maxSteps; folded > 1 {
			page.Folded, page.Steps = page.Steps[:folded], page.Steps[folded:]
		}
		v.Template, v.Section, v.Title, v.Live = "event", "Events", cmp.Or(event.Type, "Event"), true
	}
	if !told.Request.Erased {
		page.Payload, err = d.content(r.Context(), payloadID)
	}
	return v, err
}

func (d *dashboard) command(r *http.Request) ([]byte, error) {
	command, err := d.service.Command(r.Context(), r.FormValue("id"))
	return []byte(command), err
}

// timeline returns what followed an event's arrival, oldest first.
func timeline(event *history.EventStory) (steps []step) {
	for _, again := range event.Requests[1:] {
		s := step{ID: again.ID, At: again.ReceivedAt, Tone: "duplicate", Title: "Arrived again, and was dropped as a duplicate", Duplicate: again.ID}
		if again.Differs {
			s.Tone, s.Title = "warn", "Arrived again with another payload, and was dropped as a duplicate"
		}
		steps = append(steps, s)
	}
	for _, delivery := range event.Deliveries {
		for i, taken := range delivery.Steps {
			steps = append(steps, step{
				ID: fmt.Sprint(delivery.ID, "-step-", delivery.MoreSteps+i), At: taken.At, Tone: "accent",
				Title: taken.Text, Detail: "the delivery to " + delivery.Destination + ", by " + delivery.Rule, Actor: taken.Actor,
			})
		}
		if delivery.Attempts == 0 && delivery.Status != webhook.Pending && (delivery.Status != webhook.Discarded || len(delivery.Steps) == 0) {
			steps = append(steps, step{
				ID: "end-" + delivery.ID, At: delivery.CreatedAt, Tone: string(delivery.Status),
				Title: "Not sent to " + delivery.Destination, Detail: delivery.Reason,
			})
		}
		for _, attempt := range delivery.History {
			s := step{
				ID: fmt.Sprint(delivery.ID, "-", attempt.Number), At: attempt.StartedAt, Tone: string(webhook.Failed),
				Title: fmt.Sprintf("Attempt %d on %s", attempt.Number, delivery.Destination), Detail: attempt.Problem, Answer: attempt.Answer,
				Took: took(attempt),
			}
			if attempt.Problem == "" {
				s.Tone, s.Title = string(webhook.Delivered), "Delivered to "+delivery.Destination
				s.Detail = strings.TrimSpace(fmt.Sprintf("attempt %d %s %s", attempt.Number, attempt.Outcome(), http.StatusText(attempt.StatusCode)))
			}
			steps = append(steps, s)
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return a.At.Compare(b.At) })
	return steps
}
