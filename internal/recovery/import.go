package recovery

import (
	"context"
	"net/http"
	"time"

	"relay/internal/payload"
	"relay/internal/recovery/feed"
	"relay/internal/store"
	"relay/internal/webhook"
)

// importBytes bounds what one transaction imports.
const importBytes = 1 << 20

// importFrom reads the page with the first of the due events again, and imports them in order until one is not on that page.
func (r *run) importFrom(ctx context.Context, due []store.MissingEvent) error {
	listed, err := r.relist(ctx, due[0])
	if err != nil {
		return err
	}
	r.clearProblem()
	var batch []imported
	size := 0
	for i, event := range due {
		entry, found := listed[event.EventID]
		if i > 0 && (!found || event.Ref != "" || size > importBytes) {
			break
		}
		switch arrived, err := r.arrived(ctx, event); {
		case err != nil:
			return err
		case arrived:
			r.change.Removed = append(r.change.Removed, event.EventID)
		case !found:
			r.recordTry(event)
		case entry.Body == nil:
			r.giveUp(event, "is not in "+r.traits.Title+"'s list in a form that can be imported")
		case int64(len(entry.Body)) > r.config.MaxBody:
			r.giveUp(event, "is larger than --max-body")
		default:
			next, err := r.prepareImport(ctx, entry)
			if err != nil {
				return err
			}
			batch, size = append(batch, next), size+next.size()
		}
	}
	return r.storeImports(ctx, batch)
}

// relist returns the entries, by event ID, of the page that now has an event, or nil if none has. New entries push older
// ones on to GitLab's later pages, so it reads on from the page where the event was.
func (r *run) relist(ctx context.Context, event store.MissingEvent) (map[string]feed.Entry, error) {
	for name := event.Page; ; {
		page, err := r.feed.List(ctx, r.Hook, name)
		if err != nil {
			return nil, err
		}
		listed, passed := map[string]feed.Entry{}, false
		for _, entry := range page.Entries {
			listed[entry.EventID], passed = entry, !entry.At.IsZero() && entry.At.Before(event.At)
		}
		if _, found := listed[event.EventID]; found {
			return listed, nil
		} else if passed || page.Next == "" || page.Next == name {
			return nil, nil
		}
		name = page.Next
	}
}

// imported is an entry, turned into the request that the provider would have sent.
type imported struct {
	eventID string
	request *webhook.Request
	plans   []webhook.Plan
}

// size estimates how many bytes it takes to store.
func (i imported) size() int {
	const row = 4096
	total := row + len(i.request.Body)
	for _, plan := range i.plans {
		for _, delivery := range plan.Deliveries {
			total += row + delivery.Size()
		}
	}
	return total
}

func (r *run) prepareImport(ctx context.Context, entry feed.Entry) (imported, error) {
	req := &webhook.Request{
		Source: r.source.Name, Status: webhook.Accepted, ReceivedAt: time.Now(), Origin: r.config.PublicURL,
		Reason: "imported from " + r.traits.Title + "'s API and signed by the relay, as it had not arrived",
		Method: http.MethodPost, Header: entry.Header, Body: entry.Body,
	}
	if err := r.source.Provider.Sign(req, r.source.Base()); err != nil {
		return imported{}, feed.Permanent("an imported event cannot be signed: " + err.Error())
	}
	r.source.Provider.RemoveCredentials(req)
	body, err := payload.Of(req)
	if err != nil {
		return imported{}, err
	}
	return imported{entry.EventID, req, r.config.Rules().PlanLate(ctx, req, body)}, nil
}

func (r *run) storeImports(ctx context.Context, batch []imported) error {
	if len(batch) == 0 {
		return nil
	}
	if err := r.config.Store.Write(ctx, func(tx *store.Tx) error {
		for _, next := range batch {
			if err := tx.Receive(next.request, next.plans); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return err
	}
	for _, next := range batch {
		r.Counts.Imported++
		r.change.Removed = append(r.change.Removed, next.eventID)
	}
	return nil
}
