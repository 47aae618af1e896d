package client

import (
	"context"
	"iter"
	"net/url"
	"strconv"

	"relay/internal/history"
)

// Page returns one page of the list at path, such as "/events".
func Page[Row any](ctx context.Context, c *Client, path string, query history.Query) (page history.Page[Row], err error) {
	err = c.Get(ctx, path, PageValues(query), &page)
	return page, err
}

// PageValues returns the query parameters that ask for a page.
func PageValues(query history.Query) url.Values {
	values := query.Values()
	values.Set("limit", strconv.Itoa(query.Limit))
	if query.Cursor != "" {
		values.Set("cursor", query.Cursor)
	}
	if query.Oldest {
		values.Set("order", "oldest")
	}
	return values
}

// Pages yields the pages of the list at path until they have held query.Limit
// rows, which may be more than one page can. With 0 it goes on to the end.
func Pages[Row any](ctx context.Context, c *Client, path string, query history.Query) iter.Seq2[history.Page[Row], error] {
	return func(yield func(history.Page[Row], error) bool) {
		for wanted, got := query.Limit, 0; wanted == 0 || got < wanted; {
			if query.Limit = history.MaxLimit; wanted > 0 {
				query.Limit = min(wanted-got, history.MaxLimit)
			}
			page, err := Page[Row](ctx, c, path, query)
			if !yield(page, err) || err != nil || !page.More {
				return
			}
			query.Cursor, got = page.Next, got+len(page.Items)
		}
	}
}
