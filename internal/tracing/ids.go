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

// withIDsOf makes the next span the one of a stored request. The source and the time keep installations apart.
func withIDsOf(ctx context.Context, req *webhook.Request, id webhook.ID) context.Context {
	return context.WithValue(ctx, seedKey{}, seed(sha256.Sum256(fmt.Appendf(nil, "%d %d %s", id, req.ReceivedAt.UnixMicro(), req.Source))))
}

// ids gives a span the IDs that its context asks for, or else random ones.
type ids struct{}

func (ids) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	from, given := ctx.Value(seedKey{}).(seed)
	if !given {
		rand.Read(from[:])
	}
	return trace.TraceID(from[:16]), trace.SpanID(from[16:24])
}

func (i ids) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := i.NewIDs(ctx)
	return id
}
