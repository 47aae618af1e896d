package provider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// fetchTimeout is short enough that the sender is still waiting for the relay's answer.
	fetchTimeout  = 3 * time.Second
	maxFetchBytes = 256 << 10
)

var fetchClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// statusError is an answer other than 200.
type statusError int

func (e statusError) Error() string { return fmt.Sprintf("it answered %d", int(e)) }

// parseHTTPS reads a URL that the relay may call.
func parseHTTPS(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil {
		return nil, errors.New("is not an https:// URL without a user")
	}
	return parsed, nil
}

// fetch gets address, or posts JSON to it. An error names only the host, since the rest may hold a token.
func fetch(address *url.URL, postedJSON string) (body []byte, err error) {
	defer func() {
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		if err != nil {
			err = fmt.Errorf("%w at %s: %w", ErrUnavailable, address.Host, err)
		}
	}()
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), strings.NewReader(postedJSON))
	if err != nil {
		return nil, err
	}
	if postedJSON != "" {
		req.Method, req.Header = http.MethodPost, http.Header{"Content-Type": {"application/json"}}
	}
	answer, err := fetchClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return nil, statusError(answer.StatusCode)
	}
	return io.ReadAll(http.MaxBytesReader(nil, answer.Body, maxFetchBytes))
}
