package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
)

const callers = 64

var apiClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}

// call requires a 2xx. body may be nil, and is otherwise sent as JSON.
func call(method, address, token string, body any) []byte {
	var text []byte
	if body != nil {
		text = must(json.Marshal(body))
	}
	req := must(http.NewRequest(method, address, bytes.NewReader(text)))
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	return readAnswer(must(apiClient.Do(req)))
}

func readAnswer(answer *http.Response) []byte {
	defer answer.Body.Close()
	body := must(io.ReadAll(answer.Body))
	expect(answer.StatusCode/100 == 2 && answer.Request.URL.Path != "/sign-in", "%s answered %s: %.200s", answer.Request.URL, answer.Status, body)
	return body
}

func decode[T any](text []byte) (value T) {
	check(json.Unmarshal(text, &value))
	return value
}

// api calls the admin API with the admin token.
func (r *relay) api(method, path string, body any) []byte {
	return call(method, r.admin+"/api/v1"+path, adminToken, body)
}

// list pages through a list until it has ended or has given enough. path has a query.
func (r *relay) list(path string, enough int) (items []json.RawMessage) {
	for cursor := ""; ; {
		page := decode[struct {
			Items []json.RawMessage
			Next  string
			More  bool
		}](r.api(http.MethodGet, path+cursor, nil))
		if items, cursor = append(items, page.Items...), "&cursor="+url.QueryEscape(page.Next); !page.More || len(items) >= enough {
			return items
		}
	}
}

// awaitSettled waits until no delivery is pending. Each look costs the relay a query, so they are a hundredth of the time since began apart.
func (r *relay) awaitSettled(began time.Time) {
	for ; ; time.Sleep(max(time.Since(began)/100, 5*time.Millisecond)) {
		pending := r.list("/deliveries?status=pending&order=oldest&limit=1", 1)
		if len(pending) == 0 {
			return
		}
		expect(time.Since(began) < 10*patience, "a delivery stays pending: %s", pending[0])
	}
}

// signIn returns a function that reads a page of the dashboard.
func (r *relay) signIn() func(path string) []byte {
	browser := &http.Client{Jar: must(cookiejar.New(nil))}
	readAnswer(must(browser.PostForm(r.admin+"/sign-in", url.Values{"token": {adminToken}})))
	return func(path string) []byte { return readAnswer(must(browser.Get(r.admin + path))) }
}

// callsPerSecond has many callers make count steps between them.
func callsPerSecond(count int, step func(i int)) float64 {
	var next atomic.Int64
	var all sync.WaitGroup
	began := time.Now()
	for range callers {
		all.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				step(i)
			}
		})
	}
	all.Wait()
	return float64(count) / time.Since(began).Seconds()
}
