package history

import (
	"slices"
	"strings"
	"time"

	"relay/internal/payload"
	"relay/internal/redact"
	"relay/internal/store/query"
	"relay/internal/transform"
	"relay/internal/webhook"
)

// previewLength is how many characters of a payload a row of a list shows.
const previewLength = 120

// oneLine returns the start of a text, with each run of white space as one space.
func oneLine(text string) string {
	start := text[:min(len(text), 8*previewLength)]
	line := []rune(strings.Join(strings.Fields(start), " "))
	if len(line) > previewLength || len(start) < len(text) {
		return string(line[:min(len(line), previewLength)]) + "…"
	}
	return string(line)
}

// previewOf returns the start of a record's payload. One that is too large to read for a list has none.
func (s *snapshot) previewOf(r *query.Record) (string, error) {
	if r.Request.Erased || r.Request.Size > query.LargeBody {
		return "", nil
	}
	o, event, err := s.openEvent(r)
	if err != nil {
		return "", err
	}
	if json := o.Payload.JSON(); json != nil && o.Mask == nil && event.Item == nil {
		return oneLine(string(json)), nil
	}
	value, _ := o.Subject(event).Payload.Select(payload.Everything) // what cannot be decoded has no preview
	if text, isScalar := transform.Scalar(value); isScalar || value == nil {
		return oneLine(text), nil
	}
	return oneLine(string(transform.Marshal(value))), nil
}

// describeRequest adds the path and the provider's ID to a request's row.
func (s *snapshot) describeRequest(r *query.Record, view *Request) error {
	mask, err := s.mask(r)
	if err != nil {
		return err
	}
	view.Path = mask.Text(r.Request.Path)
	if hasEvents(r.Request) {
		first, err := s.rows.FirstEventOf(s.ctx, r.ID)
		view.EventID = redact.Name(mask, first.EventID)
		return err
	}
	if r.Request.Size > query.LargeBody {
		return nil
	}
	o, err := s.open(r)
	if err != nil {
		return err
	}
	view.EventID = append(s.unstoredEventIDs(o), "")[0]
	return nil
}

func hasEvents(request *webhook.Request) bool {
	return request.Status == webhook.Accepted || request.Status == webhook.Duplicate
}

// unstoredEventIDs returns the provider's IDs in a request that made no events, as they may be shown.
func (s *snapshot) unstoredEventIDs(o *redact.Request) (ids []string) {
	if hasEvents(o.Stored) || o.Stored.Erased {
		return nil
	}
	for _, id := range o.Rules.EventIDs(s.ctx, o.Stored, o.Payload) {
		ids = append(ids, redact.Name(o.Mask, id))
	}
	return ids
}

// rejectedSearchTime bounds a look-up among rejected requests, whose bodies anyone can choose.
const rejectedSearchTime = 2 * time.Second

// findRejected returns the newest rejected request that has a provider's ID, or nil.
func (s *snapshot) findRejected(eventID string) (*query.Record, error) {
	scan := s.rows.Scan(query.Requests, s.access.narrow(query.Filter{Status: string(webhook.Rejected)}), false)
	for more := true; more; {
		batch, err := scan.Step(s.ctx, query.LoadStep)
		if err != nil {
			return nil, err
		}
		records, err := s.rows.Load(s.ctx, query.Requests, batch.Matches...)
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			if time.Since(s.began) > rejectedSearchTime {
				return nil, NotFound("no event has the ID %q, and there was no time to read every rejected request. "+
					"To read them all: relay requests --status rejected --text ID", eventID)
			}
			o, err := s.open(r)
			if err != nil || slices.Contains(s.unstoredEventIDs(o), eventID) {
				return r, err
			}
		}
		scan.Pass(batch.Last)
		more = batch.More
	}
	return nil, nil
}
