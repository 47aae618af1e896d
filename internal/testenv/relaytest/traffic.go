package relaytest

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/stretchr/testify/require"
)

// Answer is the relay's answer to a webhook.
type Answer struct {
	Code   int
	Header http.Header
	Body   []byte
	// Status and ID are those of the usual JSON answer.
	Status, ID string
}

// Post sends a webhook to a path of the public address. Any goroutine may call it.
func (r *Relay) Post(path string, header http.Header, body []byte) Answer {
	r.t.Helper()
	answer, err := r.Send(http.MethodPost, path, header, body)
	if err != nil {
		r.t.Errorf("post %s: %v", path, err)
	}
	return answer
}

// Send is Post for any method, and for a relay that may not answer.
func (r *Relay) Send(method, path string, header http.Header, body []byte) (Answer, error) {
	request, err := http.NewRequest(method, r.URL+path, bytes.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	if header != nil {
		request.Header = header
	}
	response, err := (&http.Client{Timeout: Patience}).Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	answer := Answer{Code: response.StatusCode, Header: response.Header}
	answer.Body, err = io.ReadAll(response.Body)
	var usual struct{ Status, ID string }
	_ = json.Unmarshal(answer.Body, &usual) // some providers get other answers
	answer.Status, answer.ID = usual.Status, usual.ID
	return answer, err
}

// GitHub returns the headers with which GitHub would send body.
func GitHub(secret, event, deliveryID string, body []byte) http.Header {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return http.Header{
		"Content-Type":        {"application/json"},
		"X-Github-Event":      {event},
		"X-Github-Delivery":   {deliveryID},
		"X-Hub-Signature-256": {fmt.Sprintf("sha256=%x", mac.Sum(nil))},
	}
}

// Delivery is a line of `relay deliveries --json`.
type Delivery struct {
	ID, Rule, Destination, Status, Reason string
	EventID                               string `json:"event_id"`
	Attempts                              int
	NextAttemptAt                         time.Time `json:"next_attempt_at"`
}

// Deliveries lists deliveries, newest first, with the list's filter flags.
func (r *Relay) Deliveries(filter ...string) []Delivery {
	r.t.Helper()
	return List[Delivery](r, append([]string{"deliveries", "--limit", "1000"}, filter...)...)
}

// AwaitDeliveries waits until count deliveries have a status, and requires that no more have.
func (r *Relay) AwaitDeliveries(status string, count int) []Delivery {
	r.t.Helper()
	var found []Delivery
	Until(r.t, fmt.Sprintf("%d deliveries to be %s", count, status), func() bool {
		found = r.Deliveries("--status", status)
		return len(found) >= count
	})
	require.Len(r.t, found, count)
	return found
}
