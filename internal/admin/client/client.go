// Package client calls a relay's API.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"relay/internal/admin"
	"relay/internal/admin/token"
	"relay/internal/auth"
	"relay/internal/webhook"
)

// ErrUnreachable marks a call that got no answer from a relay.
var ErrUnreachable = errors.New("no answer from a relay")

// Client calls one relay. A refusal comes back as an [*admin.Error].
type Client struct {
	base   *url.URL
	tokens []webhook.Secret
	http   *http.Client
}

// New returns a client for the admin address, which is HOST:PORT or a URL. If
// given is empty, it looks for the token that a server on this machine has
// left for its user, and beside sqliteFile.
func New(address string, given webhook.Secret, sqliteFile string) (*Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(strings.TrimSuffix(address, "/"))
	if err != nil || base.Host == "" || base.User != nil || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("--admin must be HOST:PORT, or an http or https URL without a password")
	}
	if host := base.Hostname(); host == "" || net.ParseIP(host).IsUnspecified() {
		base.Host = net.JoinHostPort("localhost", base.Port())
	}
	tokens, err := token.Find(given, net.JoinHostPort(base.Hostname(), base.Port()), sqliteFile)
	if err != nil {
		return nil, err
	}
	keepAnswer := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{base: base, tokens: tokens, http: &http.Client{CheckRedirect: keepAnswer}}, nil
}

// URL returns the admin address as a URL, without a final slash.
func (c *Client) URL() string { return c.base.String() }

// Get is [Client.Call] for a GET with a query.
func (c *Client) Get(ctx context.Context, path string, query url.Values, out any) error {
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	return c.Call(ctx, http.MethodGet, path, nil, out)
}

// Call sends in as JSON, unless it is nil, to path below [admin.Prefix], and
// decodes the answer into out. The caller escapes what it puts in path.
func (c *Client) Call(ctx context.Context, method, path string, in, out any) error {
	body, err := c.Open(ctx, method, path, in)
	if err != nil {
		return err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	if err != nil {
		return c.unreachable(ctx, err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(out); err != nil {
		return fmt.Errorf("%s does not answer as a relay's admin address: %w", c.base, err)
	}
	return nil
}

// Open is [Client.Call] for a download. The caller closes the body.
func (c *Client) Open(ctx context.Context, method, path string, in any) (io.ReadCloser, error) {
	var body []byte
	if in != nil {
		var err error
		if body, err = json.Marshal(in); err != nil {
			return nil, err
		}
	}
	// Without a token the call is still made, to tell a relay that is not running from one that wants a token.
	tokens := c.tokens
	if len(tokens) == 0 {
		tokens = []webhook.Secret{""}
	}
	var refusal *admin.Error
	for _, token := range tokens {
		request, err := http.NewRequestWithContext(ctx, method, c.URL()+admin.Prefix+path, bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+string(token))
		request.Header.Set("Content-Type", "application/json")
		response, err := c.http.Do(request)
		if err != nil {
			return nil, c.unreachable(ctx, errors.Unwrap(err))
		}
		if response.StatusCode == http.StatusOK {
			return response.Body, nil
		}
		if refusal = c.refusal(response); refusal.Status != http.StatusUnauthorized {
			break
		}
	}
	return nil, refusal
}

func (c *Client) unreachable(ctx context.Context, cause error) error {
	return cmp.Or(ctx.Err(), fmt.Errorf("%w at %s (%w): start one with 'relay serve', or give its --admin address", ErrUnreachable, c.base, cause))
}

func (c *Client) refusal(response *http.Response) *admin.Error {
	defer response.Body.Close()
	refusal := &admin.Error{}
	err := json.NewDecoder(response.Body).Decode(refusal)
	switch {
	case err != nil || refusal.Status != response.StatusCode || refusal.Message == "":
		refusal.Message = fmt.Sprintf("%s answered %d, and not as a relay's API does: give --admin the address that 'relay serve' has as --admin, not --listen", c.base, response.StatusCode)
	case refusal.Status == http.StatusUnauthorized && len(c.tokens) == 0:
		refusal.Message = fmt.Sprintf("the relay at %s needs its admin token: set RELAY_ADMIN_TOKEN, or give its SQLite file as --db", c.base)
	case refusal.Status == http.StatusUnauthorized && strings.HasPrefix(string(c.tokens[0]), auth.KeyPrefix):
		refusal.Message = fmt.Sprintf("the relay at %s refused the key: it has been revoked, has expired, or is another relay's", c.base)
	case refusal.Status == http.StatusUnauthorized:
		refusal.Message = fmt.Sprintf("the relay at %s refused the admin token: set RELAY_ADMIN_TOKEN as the server has it, or unset it and give the server's SQLite file as --db", c.base)
	}
	refusal.Status = response.StatusCode
	return refusal
}
