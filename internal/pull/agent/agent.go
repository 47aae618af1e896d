// Package agent is `relay pull`: it fetches a destination's deliveries, hands each to a local service or program, and reports the results.
package agent

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"relay/internal/backoff"
	"relay/internal/pull"
)

const (
	// pollWait is under the 30 s after which some proxies end a silent call.
	pollWait = 25 * time.Second
	// After a failed call, the pause before the next grows from one of these to the other.
	minPause, maxPause = 100 * time.Millisecond, 5 * time.Second
	// stopGrace lets a call that is under way at the stop bring its messages, whose leases would otherwise run out.
	stopGrace = time.Second
	// maxAckAnswers bounds the answers in one ack, each byte of which may take six in JSON.
	maxAckAnswers = pull.MaxAckBytes / 8
	// lateAck is how long a result is still offered after its lease's time, which counts until the relay notices.
	lateAck = 5 * time.Second
)

// Target does the work of one message, and gives up when ctx ends. It need not set the result's lease.
type Target func(ctx context.Context, message *pull.Message) pull.Result

// Outcome is a result, once the relay has been told of it or cannot be.
type Outcome struct {
	// Message has no body or headers.
	Message pull.Message
	Result  pull.Result
	Took    time.Duration
	// Recorded is false if the lease ran out first, so that the relay may send the message again.
	Recorded bool

	expires time.Time
}

// Agent works for one destination.
type Agent struct {
	// URL ends in /pull/NAME.
	URL, Token string
	// TargetURL is where Target sends messages, or "".
	TargetURL   string
	Target      Target
	Concurrency int
	// Report is called with the outcomes of each ack, and Notify for each change of the connection, with nil once it works.
	Report func([]Outcome)
	Notify func(error)

	client *http.Client
}

// Run works until ctx ends, and then finishes and reports what it has begun.
// It fails only if the relay refuses its very first call, which is a fault in the set-up.
func (a *Agent) Run(ctx context.Context) error {
	a.client = newClient()
	defer a.client.CloseIdleConnections()
	outcomes, reported := make(chan Outcome, a.Concurrency), make(chan struct{})
	go func() {
		defer close(reported)
		a.report(outcomes)
	}()
	var working sync.WaitGroup
	slots := make(chan struct{}, a.Concurrency)
	err := a.fetch(ctx, slots, func(message *pull.Message, offered time.Time) {
		slots <- struct{}{}
		working.Go(func() {
			outcomes <- a.work(message, offered)
			<-slots
		})
	})
	working.Wait()
	close(outcomes)
	<-reported
	return err
}

// starter begins the work on a message, whose lease has been running since offered.
type starter func(message *pull.Message, offered time.Time)

// fetch asks for as many messages as there are free slots, so that no lease runs while its message waits.
func (a *Agent) fetch(ctx context.Context, slots chan struct{}, start starter) error {
	calling, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()

	accepted, connected, pause := false, false, minPause
	for ctx.Err() == nil {
		select {
		case slots <- struct{}{}:
			<-slots
		case <-ctx.Done():
			return nil
		}
		request := pull.Request{Max: cap(slots) - len(slots), Wait: "0s", URL: a.TargetURL}
		if connected {
			request.Wait = pollWait.String()
		}
		err := a.pull(calling, request, start)
		if refused, ok := errors.AsType[*refusal](err); ok && refused.lasting() && !accepted {
			return err
		}
		if err == nil && !connected || err != nil && pause == minPause && ctx.Err() == nil {
			a.Notify(err)
		}
		if connected = err == nil; connected {
			accepted, pause = true, minPause
		} else if backoff.Sleep(ctx, pause) {
			pause = min(2*pause, maxPause)
		}
	}
	return nil
}

// work ends a little before the lease does, so that a timeout is reported as one.
func (a *Agent) work(message *pull.Message, offered time.Time) Outcome {
	lease, _ := time.ParseDuration(message.Timeout) // the relay wrote it
	began, expires := time.Now(), offered.Add(lease)
	ctx, cancel := context.WithDeadline(context.Background(), expires.Add(-min(lease/10, time.Second)))
	defer cancel()
	result := a.Target(ctx, message)
	result.Lease, message.Body, message.Headers = message.Lease, nil, nil
	return Outcome{Message: *message, Result: result, Took: time.Since(began), expires: expires}
}

// report sends together the outcomes that have gathered during the call before.
func (a *Agent) report(outcomes <-chan Outcome) {
	for first := range outcomes {
		batch := []Outcome{first}
		for size := len(first.Result.Answer); len(outcomes) > 0 && len(batch) < pull.MaxMessages && size < maxAckAnswers-first.Message.AnswerLimit; {
			batch = append(batch, <-outcomes)
			size += len(batch[len(batch)-1].Result.Answer)
		}
		a.insist(batch)
		a.Report(batch)
	}
}

// insist sends an ack until the relay takes it, or all its leases have run out. It marks the outcomes that were recorded.
func (a *Agent) insist(batch []Outcome) {
	var ack pull.Ack
	until := time.Now()
	for _, outcome := range batch {
		if ack.Results = append(ack.Results, outcome.Result); outcome.expires.After(until) {
			until = outcome.expires
		}
	}
	ctx, cancel := context.WithDeadline(context.Background(), until.Add(lateAck))
	defer cancel()
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		acked, err := a.ack(ctx, ack)
		if err == nil {
			for i := range batch {
				batch[i].Recorded = !slices.Contains(acked.Ignored, batch[i].Result.Lease)
			}
			return
		}
		// A proxy may take less than the relay does, and would refuse the same body every time.
		if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusRequestEntityTooLarge {
			if half := len(batch) / 2; half > 0 {
				a.insist(batch[:half])
				a.insist(batch[half:])
			}
			return
		}
		if !backoff.Sleep(ctx, pause) {
			return
		}
	}
}
