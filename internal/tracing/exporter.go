package tracing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
)

const prefix = "OTEL_EXPORTER_OTLP_"

// retries fit in an export's default timeout of 10 s. The library's own first wait would take half of that.
var retries = otlptracehttp.RetryConfig{Enabled: true, InitialInterval: 250 * time.Millisecond, MaxInterval: 4 * time.Second, MaxElapsedTime: 10 * time.Second}

// setting returns an exporter's variable for traces, or else the one for all signals.
func setting(name string) string {
	return cmp.Or(strings.TrimSpace(os.Getenv(prefix+"TRACES_"+name)), strings.TrimSpace(os.Getenv(prefix+name)))
}

// newExporter builds an exporter from the OTEL_* variables. Its errors quote no URL or header, which may hold a secret.
func newExporter(ctx context.Context, kind string, logger *slog.Logger) (sdk.SpanExporter, error) {
	if err := checkSettings(kind); err != nil {
		return nil, err
	}
	options := []otlptracehttp.Option{otlptracehttp.WithRetry(retries)}
	if setting("ENDPOINT") == "" {
		options = append(options, otlptracehttp.WithInsecure()) // The specification's default is http://localhost:4318.
	}

	// The library only logs an invalid variable, and would then export without that header or certificate. So its log is
	// captured while it starts, and any line is an error.
	var faults []error
	const withWarnings = 1
	otel.SetLogger(funcr.New(func(_, line string) { faults = append(faults, errors.New(line)) }, funcr.Options{Verbosity: withWarnings}))
	exporter, err := otlptracehttp.New(ctx, options...)
	otel.SetLogger(logr.FromSlogHandler(logger.Handler()))
	if err := errors.Join(append(faults, err)...); err != nil {
		return nil, fmt.Errorf("read the %s* variables: %w", prefix, err)
	}
	return &quietExporter{SpanExporter: exporter, logger: logger}, nil
}

// checkSettings finds the mistakes that the library silently ignores.
func checkSettings(kind string) error {
	if kind != "" && kind != "otlp" {
		return fmt.Errorf("OTEL_TRACES_EXPORTER is %q: give otlp or none", kind)
	}
	if protocol := setting("PROTOCOL"); protocol != "" && protocol != "http/json" && !strings.EqualFold(protocol, "http/protobuf") {
		return fmt.Errorf("%sPROTOCOL is %q: give http/protobuf or http/json, which collectors take on port 4318", prefix, protocol)
	}
	if text := setting("ENDPOINT"); text != "" {
		if endpoint, err := url.Parse(text); err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.User != nil {
			return fmt.Errorf("%sENDPOINT: give a URL such as http://localhost:4318, with any credentials in %[1]sHEADERS", prefix)
		}
	}
	if (setting("CLIENT_CERTIFICATE") == "") != (setting("CLIENT_KEY") == "") {
		return fmt.Errorf("give both %sCLIENT_CERTIFICATE and %[1]sCLIENT_KEY, or neither", prefix)
	}
	return nil
}

// quietExporter logs only the first of consecutive failures. It returns no error, because the SDK would print each one.
type quietExporter struct {
	sdk.SpanExporter
	logger *slog.Logger
	// failing needs no lock, since only one goroutine exports.
	failing bool
}

var anyURL = regexp.MustCompile(`"?https?://\S+[^\s:]`)

func (e *quietExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	if err != nil && !e.failing {
		e.logger.Warn("spans are dropped until the collector takes them", "error", fmt.Sprintf("%.300s", anyURL.ReplaceAllString(err.Error(), "the collector")))
	}
	e.failing = err != nil
	return nil
}
