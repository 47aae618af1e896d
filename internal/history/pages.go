package history

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"relay/internal/store/query"
	"relay/internal/throttle"
	"relay/internal/webhook"
)

// The number of rows in a page.
const (
	DefaultLimit = 50
	MaxLimit     = 1000
)

// CursorNow is the cursor just after the newest row. Oldest first, with several nodes, it may be up to a second earlier.
const CursorNow = "now"

// Query asks for one page of a list.
type Query struct {
	Filter
	// Limit is at most MaxLimit. With 0 it is DefaultLimit.
	Limit int
	// Cursor is the Next of the page before, a row's ID, CursorNow, or "" for the start.
	Cursor string
	// Oldest reverses the order, which is newest first.
	Oldest bool
	// Previews adds the start of each payload to requests and events, and to requests their path and provider's ID.
	Previews bool
}

// Requests returns a page of requests.
func (r *Reader) Requests(ctx context.Context, asked Query) (Page[Request], error) {
	return page(ctx, r, query.Requests, asked, func(s *search, r *query.Record) (view Request, err error) {
		if view, err = s.requestView(r); err == nil && asked.Previews {
			err = s.describeRequest(r, &view)
		}
		if err == nil {
			view.Preview, err = s.preview(r)
		}
		return view, err
	})
}

// Events returns a page of events.
func (r *Reader) Events(ctx context.Context, asked Query) (Page[Event], error) {
	return page(ctx, r, query.Events, asked, func(s *search, r *query.Record) (view Event, err error) {
		if view, err = s.eventView(r); err == nil {
			view.Deferred, err = s.isDeferred(r.Event.ID)
		}
		if err == nil {
			view.Preview, err = s.preview(r)
		}
		return view, err
	})
}

// Deliveries returns a page of deliveries.
func (r *Reader) Deliveries(ctx context.Context, asked Query) (Page[Delivery], error) {
	return page(ctx, r, query.Deliveries, asked, (*search).deliveryView)
}

// LookUpDeliveries returns those of the named deliveries that are stored, in that order.
func (r *Reader) LookUpDeliveries(ctx context.Context, keys []string) ([]Delivery, error) {
	if len(keys) > MaxLimit {
		return nil, Invalid("at most %d deliveries can be looked up at once", MaxLimit)
	}
	s, deliveries := r.snapshot(ctx), []Delivery{}
	for keys := range slices.Chunk(keys, query.LoadStep) {
		ids, named := make([]webhook.ID, len(keys)), map[webhook.ID]string{}
		for i, key := range keys {
			ids[i], _ = webhook.ParseDeliveryID(key)
			named[ids[i]] = key
		}
		records, err := s.rows.Load(s.ctx, query.Deliveries, ids...)
		if err != nil {
			return nil, err
		}
		records = slices.DeleteFunc(s.access.visible(records), func(r *query.Record) bool { return !r.HasKey(named[r.ID]) })
		if deliveries, err = appendViews(deliveries, s, records, (*snapshot).deliveryView); err != nil {
			return nil, err
		}
	}
	return deliveries, nil
}

func appendViews[Row any](rows []Row, s *snapshot, records []*query.Record, view func(*snapshot, *query.Record) (Row, error)) ([]Row, error) {
	for _, record := range records {
		row, err := view(s, record)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// Kind names a list.
type Kind string

// The lists.
const (
	KindRequests   Kind = "requests"
	KindEvents     Kind = "events"
	KindDeliveries Kind = "deliveries"
)

var lists = map[Kind]*query.List{KindRequests: query.Requests, KindEvents: query.Events, KindDeliveries: query.Deliveries}

// Step is a part of a [Reader.Walk].
type Step struct {
	// IDs are rising, at most MaxLimit, and perhaps none.
	IDs []webhook.ID
	// Passed is how far the walk has come. A later walk may go on from it.
	Passed webhook.ID
}

// Walk yields the IDs that filter picks, oldest first, from just above after
// to the newest row there is when it starts. No transaction is open between
// steps, and each is short. After an error it ends.
func (r *Reader) Walk(ctx context.Context, kind Kind, filter Filter, after webhook.ID) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		s, err := r.newSearch(ctx, lists[kind], Query{Filter: filter, Oldest: true})
		var newest webhook.ID
		if err == nil {
			newest, err = r.rows.Newest(ctx, s.list)
		}
		if err != nil {
			yield(Step{}, err)
			return
		}
		s.scan.Pass(after)
		s.scan.StopAt(newest)
		for more := true; more; {
			var step Step
			if err := throttle.Yield(ctx); err != nil {
				yield(step, err)
				return
			}
			s.snapshot = r.snapshot(ctx)
			more, err = s.run(MaxLimit, filter.ReadsPayloads(), func(id webhook.ID, _ *query.Record) error {
				step.IDs = append(step.IDs, id)
				return nil
			})
			if step.Passed = s.scan.Position(); !yield(step, err) || err != nil {
				return
			}
		}
	}
}

func page[Row any](ctx context.Context, r *Reader, l *query.List, asked Query, view func(*search, *query.Record) (Row, error)) (Page[Row], error) {
	page := Page[Row]{Items: []Row{}}
	s, err := r.newSearch(ctx, l, asked)
	if err == nil && asked.Oldest {
		page.HeldBack, err = s.holdBack()
	}
	if err != nil {
		return page, err
	}
	page.More, err = s.run(min(cmp.Or(asked.Limit, DefaultLimit), MaxLimit), true, func(_ webhook.ID, record *query.Record) error {
		row, err := view(s, record)
		page.Items = append(page.Items, row)
		return err
	})
	if err == nil && len(page.Items) == 0 {
		page.Hint, err = s.unknownName(asked.Filter)
	}
	if page.WhereError = s.whereError; page.More || asked.Oldest {
		page.Next = fmt.Sprintf("%014x", int64(max(s.scan.Position(), 0)))
	}
	if page.More {
		page.SearchedTo = s.scan.Position().Time()
	}
	return page, err
}
