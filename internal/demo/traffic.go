package demo

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"time"

	"relay/internal/service"
)

// A sample is a kind of webhook. In its body, <n> is a number, <id> a token, and <a|b> one of the choices.
type sample struct{ source, eventType, body string }

const (
	invoice = `{"id":"evt_<id>","object":"event","type":"","livemode":false,"data":{"object":{"id":"in_<id>","object":"invoice",` +
		`"customer":"cus_<id>","customer_email":"buyer<n>@example.com","currency":"<usd|eur>","amount_paid":<0|900|4900|4900|12000|29900>,` +
		`"lines":{"data":[{"description":"<Starter|Team|Business> plan","quantity":<1|3|12>}],"has_more":false}}}}`
	subscription = `{"id":"evt_<id>","object":"event","type":"","livemode":false,"data":{"object":{"id":"sub_<id>","object":"subscription",` +
		`"customer":"cus_<id>","status":"<active|trialing|past_due>","plan":{"nickname":<"Starter"|"Starter"|"Team"|"Team"|"Team"|"Team"|"Business"|"Business"|null>}}}}`
	repository = `"repository":{"id":<n>,"full_name":"example/<api|web|docs>"},"sender":{"login":"<release-bot|deps-bot>"}`
)

var samples = []sample{
	{"stripe", "invoice.paid", invoice},
	{"stripe", "invoice.paid", invoice},
	{"stripe", "customer.subscription.updated", subscription},
	{"stripe", "customer.subscription.created", subscription},
	{"github", "push", `{"ref":"refs/heads/<main|main|next>","before":"<id>","after":"<id>",` + repository + `}`},
	{"github", "pull_request.opened", `{"action":"","number":<n>,"pull_request":{"title":"<Update the lock file|Cache the price list>"},` + repository + `}`},
	{"shopify", "orders/create", `{"id":8209829119461<n>,"name":"#<n>","total_price":"<19.90|54.00|129.50>","currency":"EUR",` +
		`"line_items":[{"sku":"<MUG-01|TEE-02|CAP-03>","quantity":<1|2>}]}`},
}

const (
	// burst is how many webhooks are sent without a pause at the start, so that the dashboard is not empty.
	burst                         = 250
	duplicateShare, rejectedShare = 0.07, 0.02
)

// SendTraffic prints a link to the dashboard, and sends sample webhooks until ctx ends.
func (d *Demo) SendTraffic(ctx context.Context, out io.Writer) error {
	if err := d.sendTraffic(ctx, out); ctx.Err() == nil {
		return err
	}
	return nil
}

func (d *Demo) sendTraffic(ctx context.Context, out io.Writer) error {
	if err := d.catchSamples(ctx); err != nil {
		return err
	}
	var link service.Link
	if err := d.api.Call(ctx, http.MethodPost, "/sign-in-links", nil, &link); err != nil {
		return err
	}
	fmt.Fprintf(out, "\n6. Traffic is now flowing from three providers, and not all is well. See it on the dashboard:\n\n   %s\n\n", d.Server.AdminURL+link.Path)
	fmt.Fprintf(out, "   That link works once. This demo's admin token is %s. Ctrl-C ends it.\n", string(d.Server.AdminToken))

	for sent, began := 0, time.Now(); ; sent++ {
		if err := d.sendSample(ctx, samples[rand.IntN(len(samples))]); err != nil {
			return err
		}
		if sent > burst {
			perSecond := 3 + 1.5*math.Sin(time.Since(began).Minutes()/2)
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(time.Duration(rand.ExpFloat64() / perSecond * float64(time.Second))):
			}
		}
	}
}

// sendSample sends a webhook: mostly once, at times twice, and at times changed after it was signed.
func (d *Demo) sendSample(ctx context.Context, s sample) error {
	req, err := d.sign(s.source, "", s.eventType, fill(s.body))
	if err != nil {
		return err
	}
	draw := rand.Float64()
	// All rejections go to the one Shopify sample, so its chance is scaled by the number of samples.
	if draw < rejectedShare*float64(len(samples)) && s.source == "shopify" {
		req.Body = append(req.Body, '\n')
	}
	if _, err = d.post(ctx, req); err == nil && draw > 1-duplicateShare {
		_, err = d.post(ctx, req)
	}
	return err
}

// catchSamples makes a catch URL, with a few hits to compare.
func (d *Demo) catchSamples(ctx context.Context) error {
	var catch service.Catch
	if err := d.api.Call(ctx, http.MethodPost, "/catches", nil, &catch); err != nil {
		return err
	}
	for range 3 {
		req, err := d.sign("stripe", "", "invoice.paid", fill(invoice))
		if err == nil {
			_, err = postTo(ctx, catch.URL, req)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var placeholder = regexp.MustCompile(`<[^>]+>`)

func fill(body string) string {
	return placeholder.ReplaceAllStringFunc(body, func(placeholder string) string {
		switch placeholder {
		case "<n>":
			return fmt.Sprint(10000 + rand.IntN(90000))
		case "<id>":
			return fmt.Sprintf("%016x", rand.Uint64())
		}
		choices := strings.Split(strings.Trim(placeholder, "<>"), "|")
		return choices[rand.IntN(len(choices))]
	})
}
