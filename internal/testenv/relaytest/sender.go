package relaytest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// OneShotRules relay the webhooks of a [OneShotSender] to service, as the destination "all".
func OneShotRules(service *Service) string {
	return `{sources: {shop: {verify: none, id: .id}}, rules: [{name: all, source: shop, to: "` + service.URL + `"}]}`
}

// OneShotSender posts 100 webhooks a second over connections that it keeps, and never repeats one.
type OneShotSender struct {
	// Accepted counts the webhooks that got 200, and Failed all others. Of those, Refused found the port closed.
	Accepted, Failed, Refused atomic.Int64

	t        testing.TB
	accepted sync.Map
	finish   func()
}

// StartOneShotSender posts to a relay with [OneShotRules] until the test ends.
func StartOneShotSender(t testing.TB, origin string) *OneShotSender {
	s, client := &OneShotSender{t: t}, &http.Client{Timeout: Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	var posts sync.WaitGroup
	var finished atomic.Bool
	posts.Go(func() {
		for id := 0; !finished.Load(); id++ {
			posts.Go(func() { s.post(client, origin, id) })
			time.Sleep(10 * time.Millisecond)
		}
	})
	s.finish = func() { finished.Store(true); posts.Wait() }
	t.Cleanup(s.finish)
	return s
}

func (s *OneShotSender) post(client *http.Client, origin string, id int) {
	// Hiding the reader's type keeps the client from sending a body again by itself.
	body := struct{ *strings.Reader }{strings.NewReader(fmt.Sprintf(`{"id": %d}`, id))}
	answer, err := client.Post(origin+"/hooks/shop", "application/json", body)
	if err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK {
		s.accepted.Store(id, true)
		s.Accepted.Add(1)
		return
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		s.Refused.Add(1)
	}
	s.Failed.Add(1)
}

// AwaitMore waits until that many more webhooks have been accepted.
func (s *OneShotSender) AwaitMore(count int64) {
	s.t.Helper()
	enough := s.Accepted.Load() + count
	Until(s.t, "webhooks to be taken", func() bool { return s.Accepted.Load() >= enough })
}

// AwaitDelivered ends the sending, and waits until service has had each accepted webhook.
// It returns the number of different Idempotency-Keys that service has seen.
func (s *OneShotSender) AwaitDelivered(service *Service) int {
	s.t.Helper()
	s.AwaitMore(20)
	s.finish()
	keys := map[string]bool{}
	Until(s.t, "each accepted webhook to be delivered", func() bool {
		for _, hit := range service.Hits() {
			var event struct{ ID int }
			if json.Unmarshal(hit.Body, &event) == nil {
				s.accepted.Delete(event.ID)
			}
			keys[hit.Key()] = true
		}
		for range s.accepted.Range {
			return false
		}
		return true
	})
	return len(keys)
}
