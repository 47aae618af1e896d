// Package tracing exports OpenTelemetry spans: one for a request, and under it one for each attempt.
//
// The IDs of a request's span are derived from the stored request, so any node can add to its trace later without storing
// trace context. Spans hold the relay's own names and IDs, and nothing from a URL, header or body.
package tracing

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"relay/internal/webhook"
)

// Tracer makes spans. A nil Tracer does nothing.
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// FromEnvironment returns nil unless the OTEL_* variables ask for traces.
func FromEnvironment(ctx context.Context, version, node string, logger *slog.Logger) (*Tracer, error) {
	exporter := strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_TRACES_EXPORTER")))
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || exporter == "none" || exporter == "" && setting("ENDPOINT") == "" {
		return nil, nil
	}
	to, err := newExporter(ctx, exporter, logger)
	if err != nil {
		return nil, err
	}
	service, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "relay"), attribute.String("service.version", version), attribute.String("service.instance.id", node),
	), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(to), sdk.WithResource(service), sdk.WithIDGenerator(idGenerator{}))
	return &Tracer{provider: provider, tracer: provider.Tracer("relay")}, nil
}

// Close exports the spans that are left, until ctx ends.
func (t *Tracer) Close(ctx context.Context) {
	if t != nil {
		_ = t.provider.Shutdown(ctx) // the exporter logs failures, and lost spans should not fail the exit
	}
}

// Answered records the span of a request to a source.
func (t *Tracer) Answered(req *webhook.Request, status int) {
	if t == nil || req.Source == "" || req.Status == webhook.Captured {
		return
	}
	span := t.startRequest(req, req.ID)
	span.SetAttributes(attribute.String("relay.source", req.Source), attribute.Int("http.response.status_code", status))
	if req.ID != 0 {
		span.SetAttributes(attribute.String("relay.request.id", req.ID.Request()), attribute.String("relay.request.status", string(req.Status)))
	}
	if status >= http.StatusInternalServerError {
		fail(span, status)
	}
	span.End()
}

// startRequest gives the same IDs and the same sampling decision whenever it is called for a stored request.
func (t *Tracer) startRequest(req *webhook.Request, id webhook.ID) trace.Span {
	ctx := context.Background()
	// The sender's trace is joined only if the request was not rejected and the trace is sampled. So a stranger cannot add to a
	// trace, and a provider that does not sample cannot turn the relay's spans off.
	header := propagation.MapCarrier{"traceparent": req.Header.Get("Traceparent"), "tracestate": strings.Join(req.Header["Tracestate"], ",")}
	sender := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(ctx, header))
	if sender.IsSampled() && req.Status != webhook.Rejected {
		ctx = trace.ContextWithRemoteSpanContext(ctx, sender)
	}
	if id != 0 {
		ctx = withIDsOf(ctx, req, id)
	}
	_, span := t.tracer.Start(ctx, "receive "+req.Source, trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(req.ReceivedAt))
	return span
}

// Attempt is the span of one attempt. The zero Attempt does nothing.
type Attempt struct{ span trace.Span }

// StartAttempt starts a span in the trace of the message's request, and sets the message's TraceParent and TraceState.
func (t *Tracer) StartAttempt(message *webhook.Message) Attempt {
	if t == nil {
		return Attempt{}
	}
	// This copy of the request's span never ends, and so is never exported.
	parent := t.startRequest(message.Request, message.Event.Request).SpanContext()
	d := &message.Delivery
	ctx, span := t.tracer.Start(trace.ContextWithSpanContext(context.Background(), parent), "deliver "+d.Destination,
		trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
			attribute.String("relay.source", message.Event.Source), attribute.String("relay.event.id", d.Event.Event()),
			attribute.String("relay.rule", d.Rule), attribute.String("relay.destination", d.Destination),
			attribute.String("relay.delivery.id", d.Key()), attribute.Int("relay.attempt", d.Attempts+1),
		))
	header := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, header)
	message.TraceParent, message.TraceState = header["traceparent"], header["tracestate"]
	return Attempt{span}
}

// End ends the span. status is that of the service's answer, or 0 if there was none.
func (a Attempt) End(status int, success bool) {
	if a.span == nil {
		return
	}
	if status != 0 {
		a.span.SetAttributes(attribute.Int("http.response.status_code", status))
	}
	if !success {
		fail(a.span, status)
	}
	a.span.End()
}

func fail(span trace.Span, status int) {
	kind := "no_answer"
	if status != 0 {
		kind = strconv.Itoa(status)
	}
	span.SetAttributes(attribute.String("error.type", kind))
	span.SetStatus(codes.Error, "")
}
