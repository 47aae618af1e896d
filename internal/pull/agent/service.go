package agent

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"time"

	"relay/internal/pull"
	"relay/internal/sink"
	"relay/internal/sink/httpconn"
	"relay/internal/sink/httpsink"
	"relay/internal/webhook"
)

// Service returns a target that makes the HTTP call which the relay would have made.
// The agent's TargetURL must be target without its user. Whatever a message says, the call goes to target's host.
func Service(target *url.URL) Target {
	client := httpconn.NewNode().NewClient(httpconn.NewTransport(nil), "")
	return func(ctx context.Context, message *pull.Message) pull.Result {
		began := time.Now()
		unanswered := func(err error) pull.Result {
			_, cause := sink.Cause(err, time.Since(began).Round(100*time.Millisecond))
			return pull.Result{Status: http.StatusBadGateway, Problem: cause}
		}
		req, err := newRequest(ctx, message, target)
		if err != nil {
			return unanswered(err)
		}
		connections := client.Take()
		defer connections.Release()
		resp, err := connections.Do(req)
		if err != nil {
			return unanswered(err)
		}
		answer, err := httpsink.ReadAnswer(resp, message.AnswerLimit)
		if err != nil {
			return unanswered(err)
		}
		result := pull.Result{Status: resp.StatusCode, Answer: string(answer), RetryAfter: resp.Header.Get("Retry-After")}
		// The relay would refuse the whole ack for it.
		if !pull.ValidStatus(result.Status) {
			result.Status, result.Problem = http.StatusInternalServerError, webhook.StatusCode(resp.StatusCode).Text()
		}
		return result
	}
}

func newRequest(ctx context.Context, message *pull.Message, target *url.URL) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, message.Method, "", bytes.NewReader(message.Body))
	if err != nil {
		return nil, err
	}
	path, err := url.PathUnescape(message.Path)
	*req.URL = url.URL{Scheme: target.Scheme, Host: target.Host, Path: cmp.Or(path, "/"), RawPath: message.Path, RawQuery: message.Query}
	maps.Copy(req.Header, message.Headers)
	req.Host = req.Header.Get("Host")
	if user := target.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	return req, err
}
