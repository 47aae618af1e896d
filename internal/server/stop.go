package server

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// Stopping takes at most about 24 s, which fits the 30 s that supervisors usually allow.
const (
	// attemptGrace is for the attempts and jobs that are running.
	attemptGrace = 10 * time.Second
	// requestGrace is for the requests that are being read. The port stays open for up to half as long before it.
	requestGrace = 6 * time.Second
	// closingGrace is for the last writes to the database.
	closingGrace = 5 * time.Second
)

// onStop registers a step of stopping. It runs before those that were registered earlier.
func (s *Server) onStop(stop func() error) { s.stops = append(s.stops, stop) }

func (s *Server) stop() (err error) {
	for _, stop := range slices.Backward(s.stops) {
		err = errors.Join(err, stop())
	}
	return err
}

// background runs a task until the server stops. The task returns when its context ends.
func (s *Server) background(task func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { task(ctx) })
	s.onStop(func() error {
		cancel()
		running.Wait()
		return nil
	})
}

// within gives a step of stopping a time limit.
func within(limit time.Duration, stop func(context.Context) error) func() error {
	return func() error {
		ctx, cancel := context.WithTimeout(context.Background(), limit)
		defer cancel()
		return stop(ctx)
	}
}
