package demo

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"relay/internal/history"
	"relay/internal/webhook"
)

const (
	tourEventID = "evt_demo_1"
	tourEvent   = `{"id":"` + tourEventID + `","type":"invoice.paid","data":{"object":{"customer":"cus_42","amount_paid":4900}}}`
	tourTimeout = time.Minute
)

// Tour sends one webhook through the relay, then a repeat and a forgery, and writes what happens to out. It returns the
// event's story as the relay recorded it.
func (d *Demo) Tour(ctx context.Context, out io.Writer) (history.Story, error) {
	ctx, cancel := context.WithTimeout(ctx, tourTimeout)
	defer cancel()
	fmt.Fprintf(out, "The relay is running at %s, with the rules in %s.\n", d.Server.URL, d.Dir)

	genuine, err := d.sign("stripe", "", "", tourEvent)
	if err != nil {
		return history.Story{}, err
	}
	forged := *genuine
	forged.Body = bytes.Replace(genuine.Body, []byte("4900"), []byte("1"), 1)
	send := func(title string, req *webhook.Request) error {
		answer, err := d.post(ctx, req)
		fmt.Fprintf(out, "\n%s\n   sent:   %s\n   answer: %s\n", title, req.Body, answer)
		return err
	}

	if err := send("1. Stripe sends a signed webhook. The relay verifies it, stores it, and only then answers.", genuine); err != nil {
		return history.Story{}, err
	}
	fmt.Fprintln(out, "\n2. A rule transforms it for billing, which is flaky. The relay retries under the same key.")
	if err := d.followBilling(ctx, out); err != nil {
		return history.Story{}, err
	}
	if err := send("3. Stripe sends the same event again. Billing does not hear of it.", genuine); err != nil {
		return history.Story{}, err
	}
	if err := send("4. Somebody changes the amount, so the signature no longer holds.", &forged); err != nil {
		return history.Story{}, err
	}
	fmt.Fprintf(out, "\n5. It is all on record. This is `relay show %s`:\n\n", tourEventID)
	return d.finishedStory(ctx)
}

func (d *Demo) followBilling(ctx context.Context, out io.Writer) error {
	for {
		select {
		case got := <-d.services.calls:
			fmt.Fprintf(out, "   attempt %s  Idempotency-Key: %s  %s  -> %d\n", got.attempt, got.key, got.body, got.status)
			if got.status == http.StatusOK {
				return nil
			}
		case <-ctx.Done():
			return fmt.Errorf("wait for the delivery: %w", ctx.Err())
		}
	}
}

// finishedStory waits for the last outcome, which is recorded just after billing has answered.
func (d *Demo) finishedStory(ctx context.Context) (story history.Story, err error) {
	for {
		if err := d.api.Get(ctx, "/story", url.Values{"id": {tourEventID}}, &story); err != nil || story.Events[0].Deliveries[0].Status != webhook.Pending {
			return story, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
