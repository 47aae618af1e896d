package demo

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"relay/internal/webhook"
)

// sign returns a request as the provider of a source would send it now. Without id or eventType, the body gives them.
func (d *Demo) sign(source, id, eventType, body string) (*webhook.Request, error) {
	from := d.rules.Sources[source]
	req := &webhook.Request{
		Source: source, ReceivedAt: time.Now(), Origin: d.Server.URL, Method: http.MethodPost,
		Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(body),
	}
	if err := from.Provider.Label(req, id, eventType); err != nil {
		return nil, err
	}
	return req, from.Provider.Sign(req, from.Base())
}

// post sends a request to the relay, and returns the status and body of the answer.
func (d *Demo) post(ctx context.Context, req *webhook.Request) (string, error) {
	return postTo(ctx, req.Origin+d.rules.Sources[req.Source].Base(), req)
}

func postTo(ctx context.Context, url string, req *webhook.Request) (string, error) {
	call, err := http.NewRequestWithContext(ctx, req.Method, url, bytes.NewReader(req.Body))
	if err != nil {
		return "", err
	}
	call.Header = req.Header
	answer, err := http.DefaultClient.Do(call)
	if err != nil {
		return "", err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	return fmt.Sprint(answer.StatusCode, " ", strings.TrimSpace(string(body))), err
}
