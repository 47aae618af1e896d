package dashboard

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"relay/internal/history"
	"relay/internal/replay"
	"relay/internal/service"
	"relay/internal/webhook"
)

// quickPreview is how long a page waits for a preview. It then shows without one, and asks again.
const quickPreview = 60 * time.Millisecond

// A proposal is an action, as a URL spells it.
type proposal struct {
	Action replay.Action
	// Like stands for the group of failures that the action picks, if it picks one.
	Like history.Delivery
	// Gone says that the group has no failures left, so that there is no action.
	Gone bool
	// Chosen are the deliveries among its IDs.
	Chosen []history.Delivery
	// stamp changes with the rules, and when one of those deliveries ends anew.
	stamp string
}

type preview struct {
	proposal
	// URL is the page's own, and Way the value of its parameter "way".
	URL, Way string
	// Outdated says that an earlier preview was confirmed too late.
	Outdated bool
	// Result is nil while the preview takes long. Start is then not set either.
	Result *replay.Preview
	Start  string
}

// readProposal reads a verb, a way to replay, and what to act on: IDs, the list filters, or a cause of failures.
func (d *dashboard) readProposal(r *http.Request) (p proposal, err error) {
	way, a := r.FormValue("way"), &p.Action
	*a = replay.Action{Verb: replay.Verb(r.FormValue("verb")), IDs: r.Form["id"]}
	a.CurrentRules, a.NewKey, a.AsNew = way == "current-rules", way == "new-key", way == "as-new"
	a.Through, _ = strconv.ParseInt(r.FormValue("through"), 10, 64) // a first preview has none
	if a.Filter, err = readFilter(r); err != nil {
		return p, err
	}
	switch rejected := a.Filter.Status == string(webhook.Rejected); {
	case rejected && a.Verb == replay.Replay:
		a.Rejected, a.Filter.Status = true, ""
	case rejected && a.Verb == replay.Erase:
	case a.Verb != replay.Replay && a.Verb != replay.Discard:
		return p, history.Invalid("the verb must be replay or discard, or erase for rejected requests")
	}
	a.IncludeDelivered = a.CurrentRules && (r.FormValue("delivered") != "" || a.Filter.Status == string(webhook.Delivered))
	if _, err := d.service.Authorize(r.Context(), service.PermissionTo(a.Verb), r.Pattern); err != nil {
		return p, err
	}
	if key := r.FormValue("cause"); key != "" {
		if err := d.pickCause(r.Context(), &p, key); err != nil || p.Gone {
			return p, err
		}
	}
	if err := a.Check(); err != nil {
		return p, err
	}
	p.Chosen, err = d.service.LookUpDeliveries(r.Context(), a.IDs)
	p.stamp = stamp(d.service.Rules(r.Context()).Hash, p.Chosen)
	return p, err
}

// pickCause aims a proposal at the group of failures that has the key now.
func (d *dashboard) pickCause(ctx context.Context, p *proposal, key string) error {
	causes, err := d.service.Causes(ctx)
	at := slices.IndexFunc(causes.Items, func(c history.Cause) bool { return c.Key == key })
	if p.Gone = at < 0; err != nil || p.Gone {
		return err
	}
	// The stored reason may hold redacted values, so no page carries it.
	p.Like, p.Action.Reason, err = d.service.CauseOf(ctx, causes.Items[at].Newest.ID)
	if p.Gone = errors.As(err, new(history.NotFoundError)); p.Gone {
		return nil
	}
	p.Action.Filter = history.Filter{Status: string(webhook.Failed), Rule: p.Like.Rule, Destination: p.Like.Destination}
	p.Action.InRule = p.Action.Reason == ""
	return err
}

func stamp(rulesHash string, deliveries []history.Delivery) string {
	hash := sha256.New()
	fmt.Fprintln(hash, rulesHash)
	for _, delivery := range deliveries {
		if delivery.Status != webhook.Pending {
			fmt.Fprintln(hash, delivery.ID, delivery.Status, delivery.Attempts, delivery.Reason)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

func (d *dashboard) preview(r *http.Request) (view, error) {
	p, err := d.readProposal(r)
	if err != nil {
		return view{}, err
	}
	page := &preview{proposal: p, URL: link(r.URL.RequestURI(), "wait", "", "outdated", ""), Way: r.FormValue("way"), Outdated: r.Form.Has("outdated")}
	v := view{Template: "preview", Section: "Failures", Title: "Preview", Data: page}
	if p.Gone {
		return v, nil
	}
	ctx := r.Context()
	if r.FormValue("wait") == "" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, quickPreview)
		defer cancel()
	}
	// A preview stores what it counted, which a link on another site must not bring about.
	p.Action.DryRun = r.Header.Get("Sec-Fetch-Site") == "cross-site"
	result, err := d.service.Preview(ctx, p.Action)
	if ctx.Err() != nil {
		return v, nil
	}
	// What starts is what was previewed: no later rows, and no times that have moved on.
	fixed := p.Action.Filter.Values()
	page.Result = &result
	page.Start = link("/jobs?"+r.URL.RawQuery, "wait", "", "outdated", "", "since", fixed.Get("since"), "until", fixed.Get("until"),
		"through", fmt.Sprint(result.Through), "stamp", p.stamp)
	return v, err
}

// Has reports whether the result counts an effect.
func (p *preview) Has(effect replay.Effect) bool { return p.Result.Counts[effect] > 0 }

// Example returns the one delivery that stands for what is picked, or nil.
func (p *preview) Example() *history.Delivery {
	switch {
	case p.Like.ID != "":
		return &p.Like
	case len(p.Chosen) == 1:
		return &p.Chosen[0]
	}
	return nil
}
