package main

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// sink is every service. It finds an event by the ID in the body, wherever a transform put it.
type sink struct {
	url string
	// runs has each *run by its tag.
	runs sync.Map
	// intercept, if set, may answer a request in the sink's place.
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func startSink() *sink {
	requireLoopback(*sinkAddress)
	listener := must(net.Listen("tcp", *sinkAddress))
	s := &sink{url: "http://" + listener.Addr().String() + "/"}
	go func() { check(http.Serve(listener, s)) }()
	return s
}

func (s *sink) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if req.URL.Path == "/side" {
		_, _ = io.Copy(io.Discard, req.Body) // only intercept looks at these, and they may be large
	}
	body, _ := io.ReadAll(req.Body)
	if intercept := s.intercept.Load(); intercept != nil && (*intercept)(w, req) {
		return
	}
	_, id, inJSON := bytes.Cut(body, []byte(`"id":"`))
	if !inJSON {
		_, id, _ = bytes.Cut(body, []byte(` id="`))
	}
	id, _, _ = bytes.Cut(id, []byte(`"`))
	tag, digits, _ := bytes.Cut(id, []byte("-"))
	found, known := s.runs.Load(string(tag))
	i, err := strconv.Atoi(string(digits))
	if !known || err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	r := found.(*run)
	if r.arrivals[i].Add(1) == int64(r.copies) {
		r.arrived[i].Store(int64(time.Since(r.start)))
		r.complete.Add(1)
	}
	time.Sleep(r.delay)
}

// intercepting puts intercept in front of the sink, until the returned function is called.
func (s *sink) intercepting(intercept func(http.ResponseWriter, *http.Request) bool) (undo func()) {
	s.intercept.Store(&intercept)
	return func() { s.intercept.Store(nil) }
}
