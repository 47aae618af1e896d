package pull

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"relay/internal/sink"
	"relay/internal/sink/httpsink"
	"relay/internal/store"
	"relay/internal/webhook"
)

const ackTimeout = 10 * time.Second

func (c *call) ack() {
	var ack Ack
	if !c.read(&ack, MaxAckBytes) {
		return
	}
	if ack.Results == nil || len(ack.Results) > MaxMessages {
		c.refuse(http.StatusBadRequest, "the body needs results: a list of up to %d", MaxMessages)
		return
	}
	ids := make([]webhook.ID, len(ack.Results))
	for i, result := range ack.Results {
		key, _, dotted := strings.Cut(result.Lease, ".")
		var parsed bool
		if ids[i], parsed = webhook.ParseDeliveryID(key); !parsed || !dotted {
			c.refuse(http.StatusBadRequest, "result %d needs lease, as the message gave it", i+1)
			return
		}
		if !ValidStatus(result.Status) {
			c.refuse(http.StatusBadRequest, "result %d needs status, from 200 to 599", i+1)
			return
		}
	}
	// Work that is done is recorded even if the caller leaves.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.r.Context()), ackTimeout)
	defer cancel()
	acked, err := c.record(ctx, ack.Results, ids)
	if err != nil {
		c.refuse(http.StatusServiceUnavailable, "the database is not taking writes; send the results again")
		return
	}
	_ = json.NewEncoder(c.w).Encode(acked) // the caller may have left
}

func (c *call) record(ctx context.Context, results []Result, ids []webhook.ID) (Acked, error) {
	found, err := store.ReadArchive(c.worker.Store).Deliveries(ctx, ids)
	if err != nil {
		return Acked{}, err
	}
	open := make(map[string]*webhook.Delivery, len(found))
	for _, d := range found {
		if _, pulled := store.PulledLease(d); pulled && d.Destination == c.to.Name {
			open[leaseOf(d)] = d
		}
	}
	acked := Acked{Ignored: []string{}}
	var deliveries []*webhook.Delivery
	var taken []Result
	for _, result := range results {
		if d := open[result.Lease]; d == nil {
			acked.Ignored = append(acked.Ignored, result.Lease)
		} else {
			deliveries, taken = append(deliveries, d), append(taken, result)
			delete(open, result.Lease)
		}
	}
	return acked, c.worker.Settle(ctx, deliveries, func(i int) sink.Result { return c.judge(ctx, taken[i]) })
}

func (c *call) judge(ctx context.Context, reported Result) sink.Result {
	hide := sink.Secrets{To: c.to}
	answer := &http.Response{StatusCode: reported.Status, Header: http.Header{"Retry-After": {reported.RetryAfter}}, Body: http.NoBody}
	if reported.Answer != "" {
		answer.Body = io.NopCloser(strings.NewReader(reported.Answer))
	}
	result := httpsink.Judge(ctx, answer, hide)
	if !result.Success && reported.Problem != "" {
		result.Attempt.Problem = hide.Failure(result.Attempt.Code, reported.Problem).Problem
	}
	return result
}
