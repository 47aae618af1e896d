package alert

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"relay/internal/payload"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/terminal"
	"relay/internal/webhook"
)

// alert is the payload of an event of the source "relay".
type alert struct {
	Type        string `json:"type"`
	Text        string `json:"text"`
	Source      string `json:"source,omitempty"`
	EventID     string `json:"event_id,omitempty"`
	Rule        string `json:"rule,omitempty"`
	Destination string `json:"destination,omitempty"`
	Domain      string `json:"domain,omitempty"`
	Delivery    string `json:"delivery,omitempty"`
	Request     string `json:"request,omitempty"`
	Reason      string `json:"reason,omitempty"`
	// Count is how many deliveries or requests the alert stands for. The other fields are those of the latest.
	Count int64     `json:"count,omitempty"`
	Since time.Time `json:"since,omitzero"`
}

// raise runs the rules on an alert, and stores the result together with the change to its incident.
func (r *round) raise(incident store.Incident, a alert) error {
	if !r.listening {
		return r.update(incident)
	}
	body, err := json.Marshal(a)
	if err != nil {
		return err
	}
	req := &webhook.Request{
		Source: rules.AlertSource, Status: webhook.Accepted, ReceivedAt: time.Now().Truncate(time.Microsecond),
		Method: http.MethodPost, Header: http.Header{"Content-Type": {"application/json"}}, Body: body, Size: int64(len(body)),
	}
	p, err := payload.Of(req)
	if err != nil {
		return err
	}
	incident.Alerts, incident.AlertedAt = incident.Alerts+1, r.now
	return r.store.UpdateIncident(r.ctx, incident, req, r.state.Set.Plan(r.ctx, req, p))
}

// maxQuote is how many characters of a reason go into a text.
const maxQuote = 300

// chatMarkup replaces with look-alikes the characters that chat services use for mentions and disguised links.
var chatMarkup = strings.NewReplacer("<", "‹", ">", "›", "@", "＠", "](", "] (")

// quote turns a reason into one short line without chat markup. A reason may hold text from the rules file.
func quote(reason string) string {
	return chatMarkup.Replace(terminal.Shorten(strings.Join(strings.Fields(reason), " "), maxQuote))
}

// elapsed spells the time between two others, as in "5 minutes".
func elapsed(from, to time.Time) string {
	if to.Sub(from) < time.Second {
		return "a moment"
	}
	return strings.TrimSpace(humanize.RelTime(from, to, "", ""))
}
