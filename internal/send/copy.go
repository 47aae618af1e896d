package send

import (
	"context"
	"net/http"
	"net/url"

	"relay/internal/rules"
	"relay/internal/webhook"
)

// Copy returns the request that a first attempt of parcel would be, for a
// service at target that is no destination.
func Copy(ctx context.Context, parcel *webhook.Parcel, target *url.URL, from *rules.Source) (*http.Request, error) {
	return newRequest(ctx, parcel, &rules.Destination{URL: target}, from)
}
