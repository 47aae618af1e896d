package server

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Each place in the code may log a burst of lines about a source or destination, and then one in each interval.
const (
	logBurst    = 20
	logInterval = 10 * time.Second
)

// thinned returns a logger for lines that come as often as traffic does. The
// first line after a gap says how many like it were left out.
func thinned(logger *slog.Logger) *slog.Logger {
	return slog.New(thinner{logger.Handler(), &lineKinds{byKey: map[lineKey]*lineKind{}}})
}

type thinner struct {
	slog.Handler
	kinds *lineKinds
}

type lineKey struct {
	caller  uintptr
	subject string
}

type lineKind struct {
	limiter *rate.Limiter
	leftOut int
}

type lineKinds struct {
	mu    sync.Mutex
	byKey map[lineKey]*lineKind
}

func (k *lineKinds) allow(key lineKey, now time.Time) (allowed bool, leftOut int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	kind := k.byKey[key]
	if kind == nil {
		kind = &lineKind{limiter: rate.NewLimiter(rate.Every(logInterval), logBurst)}
		k.byKey[key] = kind
	}
	if !kind.limiter.AllowN(now, 1) {
		kind.leftOut++
		return false, 0
	}
	leftOut, kind.leftOut = kind.leftOut, 0
	return true, leftOut
}

func (t thinner) Handle(ctx context.Context, record slog.Record) error {
	key := lineKey{caller: record.PC}
	record.Attrs(func(attr slog.Attr) bool {
		if attr.Key == "source" || attr.Key == "destination" {
			key.subject = attr.Value.String()
		}
		return true
	})
	allowed, leftOut := t.kinds.allow(key, record.Time)
	if !allowed {
		return nil
	}
	if leftOut > 0 {
		record = record.Clone()
		record.AddAttrs(slog.Int("left_out", leftOut))
	}
	return t.Handler.Handle(ctx, record)
}

func (t thinner) WithAttrs(attrs []slog.Attr) slog.Handler {
	return thinner{t.Handler.WithAttrs(attrs), t.kinds}
}

func (t thinner) WithGroup(name string) slog.Handler {
	return thinner{t.Handler.WithGroup(name), t.kinds}
}
