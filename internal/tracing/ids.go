package tracing

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"go.opentelemetry.io/otel/trace"

	"relay/internal/webhook"
)

// seed holds a trace's ID, and then a span's.
type seed [sha256.Size]byte

type seedKey struct{}

// withIDsOf gives the next span the IDs that are derived from a stored request. The source and the time are hashed too, so
// that two installations do not produce the same IDs.
func withIDsOf(ctx context.Context, req *webhook.Request, id webhook.ID) context.Context {
	return context.WithValue(ctx, seedKey{}, seed(sha256.Sum256(fmt.Appendf(nil, "%d %d %s", id, req.ReceivedAt.UnixMicro(), req.Source))))
}

// idGenerator gives a span the IDs that withIDsOf has put in its context, or else random ones.
type idGenerator struct{}

func (idGenerator) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	from, given := ctx.Value(seedKey{}).(seed)
	if !given {
		rand.Read(from[:])
	}
	return trace.TraceID(from[:16]), trace.SpanID(from[16:24])
}

func (i idGenerator) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := i.NewIDs(ctx)
	return id
}
