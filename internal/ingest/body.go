package ingest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

const (
	// firstBuffer is read outside the budget, like the connection's own
	// buffers, so a sender that only declares a length holds no share.
	firstBuffer = 2 << 10
	// secondBuffer is large enough that most bodies are copied only once.
	secondBuffer = 32 << 10
	// smallChunked is how far a body of unknown length reserves room step by step.
	// Past it, the body reserves all that it may need, rather than fill the shared bytes with its parts.
	smallChunked = 128 << 10

	// A sender that holds a share while others wait must send minPace bytes each paceInterval.
	minPace      = 128 << 10
	paceInterval = time.Second
)

var (
	errTooLarge         = errors.New("the body is too large")
	errInflatesTooLarge = fmt.Errorf("%w once decompressed", errTooLarge)
	errTooSlow          = errors.New("the body came too slowly")
)

// readBody reads at most limit bytes, within room. With an error it returns what it had read.
func readBody(w http.ResponseWriter, r *http.Request, limit int64, room *share) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, errTooLarge
	}
	most := r.ContentLength
	if most < 0 {
		most = limit + 1
	}
	body, ended, err := fill(r.Body, make([]byte, 0, min(most, firstBuffer)))
	for !ended && err == nil && int64(len(body)) < most {
		size := min(max(4*int64(len(body)), secondBuffer), most)
		reservation := most
		if r.ContentLength < 0 && size <= smallChunked {
			reservation = size
		}
		if err = room.resize(reservation); err != nil {
			return body, err
		}
		paced := pace(w, r.Body, room.budget)
		body, ended, err = fill(paced, append(make([]byte, 0, size), body...))
		paced.stop()
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return body, errTooSlow
	case err != nil:
		return body, fmt.Errorf("the body broke off after %d bytes: %w", len(body), err)
	case int64(len(body)) > limit:
		return body, errTooLarge
	}
	if cap(body) > firstBuffer {
		err = room.resize(int64(cap(body))) // a body of unknown length may have reserved more
	}
	return body, err
}

// fill reads until buffer is full or the body has ended. io.ReadFull would report a short body and a broken one alike.
func fill(body io.Reader, buffer []byte) (filled []byte, ended bool, err error) {
	for len(buffer) < cap(buffer) && err == nil {
		var n int
		n, err = body.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
	}
	if errors.Is(err, io.EOF) {
		return buffer, true, nil
	}
	return buffer, false, err
}

// pacedReader cuts off a slow sender while others wait for room.
type pacedReader struct {
	body io.Reader

	mu      sync.Mutex
	timer   *time.Timer
	recent  int
	stopped bool
}

func pace(w http.ResponseWriter, body io.Reader, budget *budget) *pacedReader {
	p := &pacedReader{body: body}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(paceInterval, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		switch {
		case p.stopped:
		case p.recent < minPace && budget.waiting.Load() > 0:
			_ = http.NewResponseController(w).SetReadDeadline(time.Now()) // fails only on a closed connection
		default:
			p.recent = 0
			p.timer.Reset(paceInterval)
		}
	})
	return p
}

func (p *pacedReader) Read(buffer []byte) (int, error) {
	n, err := p.body.Read(buffer)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recent += n
	return n, err
}

// stop makes sure that the connection, which may serve another request next, is left alone.
func (p *pacedReader) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	p.timer.Stop()
}
