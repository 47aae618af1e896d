package openid

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
)

const (
	callTimeout = 10 * time.Second
	// rediscoverAfter is how long the provider's description of itself is used before it is fetched again.
	rediscoverAfter = time.Hour
	// maxExchanges bounds the calls to the provider at one time, since a stranger can cause them.
	maxExchanges = 16
	maxRedirects = 5
)

// Client talks to the provider. It does so first when somebody signs in, so a provider that is down stops nothing else.
type Client struct {
	Config
	http        *http.Client
	known       atomic.Pointer[provider]
	discovering singleflight.Group
	exchanges   *semaphore.Weighted
}

type provider struct {
	*oidc.Provider
	scopes       []string
	discoveredAt time.Time
}

// New returns the client for some settings.
func New(config Config) *Client {
	return &Client{
		Config: config, http: &http.Client{Timeout: callTimeout, CheckRedirect: checkRedirect}, exchanges: semaphore.NewWeighted(maxExchanges),
	}
}

// checkRedirect keeps the client's secret and the provider's keys off a connection that others can read or change.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	switch {
	case !isProtected(next.URL.String()):
		return errors.New("the provider redirects to this address, which is not an https:// URL without a user")
	case len(earlier) > maxRedirects:
		return errors.New("the provider redirects too often")
	}
	return nil
}

// Check reports why the provider cannot be used, if it cannot.
func (c *Client) Check(ctx context.Context) error {
	_, err := c.provider(ctx)
	return err
}

// provider shares one fetch among its callers.
func (c *Client) provider(ctx context.Context) (*provider, error) {
	if known := c.known.Load(); known != nil && time.Since(known.discoveredAt) < rediscoverAfter {
		return known, nil
	}
	select {
	case result := <-c.discovering.DoChan("", func() (any, error) { return nil, c.discover() }):
		return c.known.Load(), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Client) discover() error {
	found, err := oidc.NewProvider(oidc.ClientContext(context.Background(), c.http), c.Issuer)
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		return fmt.Errorf("the provider calls itself %.200q, and --oidc-issuer must be exactly that", mismatch.Discovered)
	} else if err != nil {
		return fmt.Errorf("read the provider's settings: %.300s", err.Error())
	}
	var offers struct {
		Scopes []string `json:"scopes_supported"`
		Keys   string   `json:"jwks_uri"`
	}
	if err := found.Claims(&offers); err != nil {
		return fmt.Errorf("read the provider's settings: %w", err)
	}
	endpoints := []string{found.Endpoint().AuthURL, found.Endpoint().TokenURL, offers.Keys}
	if found.UserInfoEndpoint() != "" {
		endpoints = append(endpoints, found.UserInfoEndpoint())
	}
	for _, endpoint := range endpoints {
		if !isProtected(endpoint) {
			return fmt.Errorf("the provider names the endpoint %.200q, which is not an https:// URL", endpoint)
		}
	}
	// Some providers give groups only under this scope, and others refuse a scope that they do not know.
	scopes := []string{oidc.ScopeOpenID, "email", "profile"}
	if slices.Contains(offers.Scopes, "groups") {
		scopes = append(scopes, "groups")
	}
	c.known.Store(&provider{found, scopes, time.Now()})
	return nil
}

func (c *Client) oauth(p *provider, flow Flow) *oauth2.Config {
	config := &oauth2.Config{ClientID: c.ClientID, ClientSecret: string(c.ClientSecret), Endpoint: p.Endpoint(), RedirectURL: flow.RedirectURL, Scopes: p.scopes}
	if c.ClientSecret == "" {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return config
}
