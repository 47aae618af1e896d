package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// load is a run of webhooks. Its zero values mean GitHub's signature, 64 senders, full speed and 1 KB.
type load struct {
	// urls are posted to in turn.
	urls  []string
	count int
	// batch is how many events a request holds, and copies how many times each must arrive.
	batch, copies int
	senders       int
	rate          float64
	// delay is how long the service takes to answer.
	delay time.Duration
	// items are the JSON values that fill the bodies.
	items [][]byte
	// format makes a body of the two parts of its ID, its number and an item. With it comes a contentType.
	format, contentType string
	sign                signer
	// signAhead, in place of sign, makes every request before the clock starts. A private key is slower than the relay.
	signAhead func(id string, body []byte) request
}

// run is a load under way. Times count from start.
type run struct {
	load
	start    time.Time
	tag      string
	ahead    []request
	sent     []time.Duration
	arrivals []atomic.Int64
	arrived  []atomic.Int64
	complete atomic.Int64
	// answers has the ms that each event waited for its 200, and refusals counts the 503s before those.
	answers  []float64
	refusals atomic.Int64
}

type result struct {
	// perSecond counts events from the first send to the last arrival, and p50 and p99 are end to end, in ms.
	perSecond, p50, p99 float64
}

const patience = 60 * time.Second

// relayAll sends a load and waits until all of it has arrived.
func (s *sink) relayAll(l load) result { return s.send(l).await() }

// send returns once the relay has acknowledged the whole load.
func (s *sink) send(l load) *run {
	l.batch, l.copies = max(l.batch, 1), max(l.copies, 1)
	if l.senders == 0 {
		l.senders = 64
	}
	if l.items == nil {
		l.items = fillers(1024)
	}
	if l.sign == nil {
		l.sign = signAsGitHub
	}
	l.count -= l.count % l.batch
	r := &run{
		load: l, start: time.Now(), tag: fmt.Sprintf("%08x", rand.Uint32()),
		sent: make([]time.Duration, l.count), arrivals: make([]atomic.Int64, l.count), arrived: make([]atomic.Int64, l.count),
		answers: make([]float64, l.count),
	}
	if l.signAhead != nil {
		for i := range l.count {
			r.ahead = append(r.ahead, l.signAhead(r.tag+"-"+strconv.Itoa(i), r.event(i)))
		}
		r.start = time.Now()
	}
	s.runs.Store(r.tag, r)
	var next atomic.Int64
	var senders sync.WaitGroup
	for i := range l.senders {
		senders.Go(func() {
			from := sender{url: must(url.Parse(l.urls[i%len(l.urls)])), contentType: l.contentType}
			defer from.close()
			for first := int(next.Add(int64(l.batch))) - l.batch; first < l.count; first = int(next.Add(int64(l.batch))) - l.batch {
				r.post(&from, first)
			}
		})
	}
	senders.Wait()
	return r
}

// request is a webhook with its header lines.
type request struct {
	headers string
	body    []byte
}

func (r *run) event(i int) []byte {
	return fmt.Appendf(nil, cmp.Or(r.format, `{"id":"%s-%d","action":"opened","number":%d,"items":%s}`), r.tag, i, i, r.items[i%len(r.items)])
}

// request returns the one that starts with an event.
func (r *run) request(first int) request {
	if r.ahead != nil {
		return r.ahead[first]
	}
	var events [][]byte
	for i := first; i < first+r.batch; i++ {
		events = append(events, r.event(i))
	}
	body := events[0]
	if r.batch > 1 {
		body = fmt.Appendf(nil, "[%s]", bytes.Join(events, []byte(",")))
	}
	return request{r.sign(r.tag+"-"+strconv.Itoa(first), body), body}
}

func (r *run) post(from *sender, first int) {
	sent := time.Since(r.start)
	if r.rate > 0 {
		// Latency counts from when the event was due, so a stalled relay cannot hide its queue.
		due := time.Duration(float64(first) / r.rate * float64(time.Second))
		if due > sent {
			time.Sleep(due - sent)
			due = time.Since(r.start)
		}
		sent = due
	}
	for i := first; i < first+r.batch; i++ {
		r.sent[i] = sent
	}
	req := r.request(first)
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		// Only overload, which large bodies cause, is worth another try.
		status := must(from.post(req.headers, req.body))
		if status/100 == 2 {
			for i := first; i < first+r.batch; i++ {
				r.answers[i] = milliseconds(time.Since(r.start) - sent)
			}
			return
		}
		r.refusals.Add(1)
		if status != http.StatusServiceUnavailable || time.Now().After(deadline) {
			check(fmt.Errorf("the relay answered %d", status))
		}
	}
}

// await waits until every event has arrived.
func (r *run) await() result {
	for seen, progress := int64(0), time.Now(); seen < int64(r.count); time.Sleep(10 * time.Millisecond) {
		if now := r.complete.Load(); now > seen {
			seen, progress = now, time.Now()
		} else if time.Since(progress) > patience {
			check(fmt.Errorf("%d acknowledged events did not arrive", int64(r.count)-seen))
		}
	}
	var last time.Duration
	trips := make([]float64, r.count)
	for i := range trips {
		arrived := time.Duration(r.arrived[i].Load())
		last, trips[i] = max(last, arrived), milliseconds(arrived-r.sent[i])
	}
	return result{float64(r.count) / last.Seconds(), quantile(trips, .5), quantile(trips, .99)}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// sender is a keep-alive HTTP/1.1 connection, kept bare so that the load costs little CPU.
type sender struct {
	url         *url.URL
	contentType string
	conn        net.Conn
	in          *bufio.Reader
}

func (s *sender) post(headers string, body []byte) (status int, err error) {
	if s.conn == nil {
		if s.conn, err = net.Dial("tcp", s.url.Host); err != nil {
			return 0, err
		}
		s.in = bufio.NewReader(s.conn)
	}
	_ = s.conn.SetDeadline(time.Now().Add(patience))
	_, writeErr := s.conn.Write(fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n%s\r\n%s",
		s.url.RequestURI(), s.url.Host, cmp.Or(s.contentType, "application/json"), len(body), headers, body))
	answer, err := http.ReadResponse(s.in, nil)
	if err != nil {
		return 0, errors.Join(writeErr, err)
	}
	if _, err = io.Copy(io.Discard, answer.Body); answer.Close || writeErr != nil {
		s.close()
	}
	return answer.StatusCode, err
}

func (s *sender) close() {
	if s.conn != nil {
		_ = s.conn.Close()
		s.conn = nil
	}
}
