package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"relay/internal/pull"
	"relay/internal/sink"
	"relay/internal/sink/httpconn"
)

const (
	// answerPatience is how long the relay may take beyond the wait. A NAT may have dropped the connection in silence.
	answerPatience = 15 * time.Second
	// downloadTimeout bounds a whole pull, with its bodies.
	downloadTimeout = 10 * time.Minute
)

func newClient() *http.Client {
	transport := httpconn.NewTransport(nil)
	transport.ResponseHeaderTimeout = pollWait + answerPatience
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// refusal is an answer other than 200.
type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string {
	return fmt.Sprintf("the relay answered %d: %s", r.status, cmp.Or(r.reason, http.StatusText(r.status)))
}

// lasting reports whether asking again would not help.
func (r *refusal) lasting() bool {
	return r.status < http.StatusInternalServerError && r.status != http.StatusTooManyRequests && r.status != http.StatusRequestTimeout
}

func (a *Agent) call(ctx context.Context, path string, body any, read func(*json.Decoder) error) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.URL+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + a.Token}, "Content-Type": {"application/json"}, "User-Agent": {"relay"}}
	resp, err := a.client.Do(req)
	if err != nil {
		_, cause := sink.Cause(err, pollWait+answerPatience)
		return errors.New(cause)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		var refused pull.Refusal
		_ = json.NewDecoder(io.LimitReader(resp.Body, 4<<10)).Decode(&refused) // a proxy's answer is no JSON
		return &refusal{resp.StatusCode, refused.Error}
	}
	if err := read(json.NewDecoder(resp.Body)); err != nil {
		return fmt.Errorf("read the relay's answer: %w", err)
	}
	_, _ = io.Copy(io.Discard, io.LimitReader(resp.Body, 4<<10)) // so that the connection is used again
	return nil
}

// pull starts each message as soon as it has come, since its lease is running.
func (a *Agent) pull(ctx context.Context, request pull.Request, start starter) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	return a.call(ctx, "", request, func(answer *json.Decoder) error {
		for _, want := range []json.Token{json.Delim('{'), "messages", json.Delim('[')} {
			if token, err := answer.Token(); token != want {
				return cmp.Or(err, errors.New("it has no messages"))
			}
		}
		for answer.More() {
			// The relay worked out the message's timeout before it sent the body, which may take long to come.
			var message pull.Message
			offered := time.Now()
			if err := answer.Decode(&message); err != nil {
				return err
			}
			start(&message, offered)
		}
		_, err := answer.Token()
		return err
	})
}

func (a *Agent) ack(ctx context.Context, ack pull.Ack) (acked pull.Acked, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	err = a.call(ctx, "/ack", ack, func(answer *json.Decoder) error { return answer.Decode(&acked) })
	return acked, err
}
