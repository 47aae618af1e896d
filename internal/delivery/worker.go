// Package delivery makes attempts. First tries, River's retries and replays
// all go through one function: it sends a message, and records what came of that.
package delivery

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"relay/internal/backoff"
	"relay/internal/jobs"
	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/store"
	"relay/internal/tracing"
	"relay/internal/webhook"
)

const (
	// retryPause is the wait before the database is asked again.
	retryPause = 250 * time.Millisecond
	// These bound reads from the database. After a failover, an old connection may never answer.
	firstReadTimeout = 5 * time.Second
	maxReadTimeout   = time.Minute
	// recordingGrace is how long a node that is stopping tries to record an outcome.
	recordingGrace = 2 * time.Second
	// missingKeyPause is how long a delivery waits whose payload this node cannot decrypt.
	missingKeyPause = 10 * time.Second
)

// Worker makes the attempts of one node.
type Worker struct {
	Store  *store.Store
	Rules  func() *rules.Set
	Sinks  *sink.Pool
	Logger *slog.Logger
	// Attempted, if set, is told how long each attempt took. Tracer may be nil too.
	Attempted func(destination string, took time.Duration)
	Tracer    *tracing.Tracer

	bodies bodyBudget
	// sending ends when attempts are cut short. recording ends a little later, so that an answer that has come is still stored.
	sending, recording context.Context
	cutShort           context.CancelFunc
	// underWay is held for reading while leases are being worked on.
	underWay sync.RWMutex
}

// Start has the store admit deliveries, and adds the worker for River's retries. Call it before River starts.
func (w *Worker) Start(ctx context.Context) error {
	var stopRecording context.CancelFunc
	w.sending, w.cutShort = context.WithCancel(context.Background())
	w.recording, stopRecording = context.WithCancel(context.Background())
	context.AfterFunc(w.sending, func() { time.AfterFunc(recordingGrace, stopRecording) })
	jobs.AddWorker(w.Store.Jobs(), &retryWorker{Worker: w})
	return w.Store.StartAttempts(ctx, w.work)
}

// Stop starts no more attempts, and waits for those under way. Once ctx ends, it cuts them short and hands them back.
func (w *Worker) Stop(ctx context.Context) {
	w.Store.Drain()
	defer w.cutShort()
	defer context.AfterFunc(ctx, w.cutShort)()
	w.underWay.Lock()
	defer w.underWay.Unlock()
}

// work is a [store.Work]. The attempts run side by side, and each frees its slot as it ends.
func (w *Worker) work(leases []store.Lease) {
	w.underWay.RLock()
	defer w.underWay.RUnlock()
	messages := w.read(leases)
	var others sync.WaitGroup
	defer others.Wait()
	for i := 1; i < len(leases); i++ {
		others.Go(func() { w.deliver(leases[i], &messages[i], 0) })
	}
	w.deliver(leases[0], &messages[0], 0)
}

// read gives empty messages if the node stops before the database has answered.
func (w *Worker) read(leases []store.Lease) (messages []store.Message) {
	if w.retryRead(func(ctx context.Context) (err error) {
		messages, err = w.Store.Messages(ctx, leases)
		return err
	}) != nil {
		return make([]store.Message, len(leases))
	}
	return messages
}

// deliver makes one attempt and records its outcome. jobRetries is how many more the River job that makes it has, if one does.
func (w *Worker) deliver(lease store.Lease, message *store.Message, jobRetries int) *store.Outcome {
	outcome := w.attempt(lease, message, w.send)
	*message = store.Message{} // its slice lasts as long as the slowest attempt
	outcome.JobGoesOn = jobRetries > 0 && outcome.Status == webhook.Pending
	// This fails only at shutdown, after which another node or the next start makes the attempt again.
	_ = w.retryUntilDone(w.recording, func() error { return w.Store.Finish(w.recording, outcome) })
	return outcome
}

// attempt returns an outcome without an Attempt when the delivery should just wait again.
func (w *Worker) attempt(lease store.Lease, message *store.Message, send func(*webhook.Message, *rules.Destination, *rules.Source) sink.Result) (outcome *store.Outcome) {
	handBack, set := &store.Outcome{Lease: lease}, w.Rules()
	// A reload may have removed the destination since the delivery was admitted.
	destination := set.Destinations[lease.Destination]
	if destination == nil || message.Message == nil || message.Delivery.Status != webhook.Pending || w.sending.Err() != nil {
		return handBack
	}
	d := &message.Delivery
	// Without this, a delivery that causes a panic would crash the relay again after every restart.
	defer func() {
		if cause := recover(); cause != nil {
			w.Logger.Error("panic in an attempt", "delivery", d.Key(), "cause", cause, "stack", string(debug.Stack()))
			outcome = w.judge(set, lease, d, panicked())
		}
	}()
	if message.Damage == nil && message.Size > store.SmallBody {
		release, err := w.holdBody(lease, message, destination.Spacing)
		defer release()
		if unreadable(err) {
			message.Damage = err
		} else if err != nil {
			return handBack
		}
	}
	if errors.Is(message.Damage, store.ErrKeyMissing) {
		w.Logger.Error("a delivery waits for an encryption key", "delivery", d.Key(), "error", message.Damage)
		return &store.Outcome{Lease: lease, Wait: missingKeyPause}
	} else if message.Damage != nil {
		return w.judge(set, lease, d, damaged(message.Damage))
	}
	result := send(message.Message, destination, set.Sources[message.Event.Source])
	if result.Interrupted {
		return handBack
	}
	if w.Attempted != nil {
		w.Attempted(d.Destination, result.Attempt.Duration)
	}
	return w.judge(set, lease, d, result)
}

func (w *Worker) send(message *webhook.Message, to *rules.Destination, from *rules.Source) sink.Result {
	if to.Pull != nil {
		return sink.Result{Interrupted: true} // a reload has made it so since the delivery was admitted
	}
	span := w.Tracer.StartAttempt(message)
	result := w.Sinks.Attempt(w.sending, message, to, from)
	span.End(result.Attempt.StatusCode, result.Success)
	return result
}

var errLeaseLost = errors.New("the delivery must be admitted anew")

// holdBody gives a message its large body, once the node has room for it. Call release even after an error.
func (w *Worker) holdBody(lease store.Lease, message *store.Message, spacing time.Duration) (release func(), err error) {
	hold := w.bodies.ask(lease.Destination, message.BodyID(), message.Size)
	if hold.granted() && !message.Unread {
		return hold.release, nil
	}
	message.SetBody(nil) // a body that waits must not be in memory
	asked := time.Now()
	if err := hold.await(w.sending); err != nil {
		return hold.release, err
	}
	// Attempts that waited for memory would all start at once and break the rate, so they are admitted again.
	if spacing > 0 && time.Since(asked) > max(spacing, 10*time.Millisecond) {
		return hold.release, errLeaseLost
	}
	body, err := hold.load(func() (body []byte, err error) {
		err = w.retryRead(func(ctx context.Context) (err error) {
			body, err = w.Store.LoadBody(ctx, message.BodyID())
			return err
		})
		return body, err
	})
	if message.SetBody(body); err != nil {
		return hold.release, err
	}
	// The wait may have been long enough for a discard, or for another node to take over.
	holds := false
	if err = w.retryRead(func(ctx context.Context) (err error) {
		holds, err = w.Store.Holds(ctx, lease)
		return err
	}); err == nil && !holds {
		err = errLeaseLost
	}
	return hold.release, err
}

// retryRead is retryUntilDone with a time limit on each try, which grows, since the link may be slow and not dead.
func (w *Worker) retryRead(read func(context.Context) error) error {
	timeout := firstReadTimeout
	return w.retryUntilDone(w.sending, func() error {
		ctx, cancel := context.WithTimeout(w.sending, timeout)
		defer cancel()
		err := read(ctx)
		if ctx.Err() != nil {
			timeout = min(2*timeout, maxReadTimeout)
		}
		return err
	})
}

// unreadable reports whether asking the database again would give the same bytes, which this node cannot decode.
func unreadable(err error) bool {
	return errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrKeyMissing)
}

// retryUntilDone calls step until it succeeds, meets damage, or ctx ends: the database may be down for a while.
func (w *Worker) retryUntilDone(ctx context.Context, step func() error) error {
	for logged := false; ; logged = true {
		err := step()
		if err == nil || ctx.Err() != nil || unreadable(err) {
			return err
		}
		if !logged && w.Store.Ready() == nil {
			w.Logger.Warn("a delivery waits for the database", "error", err)
		}
		backoff.Sleep(ctx, retryPause)
	}
}
