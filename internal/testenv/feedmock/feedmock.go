// Package feedmock plays GitHub, GitLab and Stripe on loopback: each sends webhooks once, and lists them over its API.
// The mocks follow the providers' API descriptions, and have not been compared with the live services.
package feedmock

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// The credentials that every mock expects and uses.
const (
	Token  = "the-token-for-the-providers-api"
	Secret = "whsec_dGhlLXNlY3JldC1vZi10aGUtd2ViaG9vay0xMjM0NQ=="
)

// Provider is one mock. Its events are numbered from 1, and have the number in the payload's field n.
type Provider struct {
	// Name is the preset's, and that of the source which the webhook posts to.
	Name string
	// URL is its API's.
	URL string

	mu        sync.Mutex
	dialect   dialect
	relay     string
	events    int
	attempts  []Attempt
	calls     []string
	intercept func(http.ResponseWriter, *http.Request) bool
	settings  Settings
}

// Settings are the ways in which real accounts differ.
type Settings struct {
	// Disabled is the state of a GitLab webhook or a Stripe endpoint.
	Disabled bool
	// Undated leaves the times out of GitLab's list, as its older versions do.
	Undated bool
	// EndpointVersion is the API version of the Stripe endpoint.
	EndpointVersion string
	// AppKey checks the token of a GitHub App.
	AppKey any
}

// Attempt is one try to send an event.
type Attempt struct {
	Serial, Event int
	At            time.Time
	// Status is 0 if there was no answer.
	Status     int
	Redelivery bool
	// Type is that of a Stripe event, and Oversize says that GitLab did not log the payload.
	Type     string
	Oversize bool
	// Installation is that of a GitHub App, or 0.
	Installation int
}

type dialect interface {
	routes(p *Provider, mux *http.ServeMux)
	request(a Attempt) (http.Header, []byte)
	// keys are those of recover that name the webhook.
	keys() string
}

// Names are those of the providers that [New] plays.
var Names = []string{"github", "gitlab", "stripe"}

// New runs a mock until the test ends.
func New(t testing.TB, name string) *Provider {
	p := &Provider{Name: name, dialect: map[string]dialect{"github": gitHub{}, "gitlab": gitLab{}, "stripe": stripe{}}[name]}
	mux := http.NewServeMux()
	p.dialect.routes(p, mux)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.calls = append(p.calls, r.Method+" "+r.URL.RequestURI())
		intercept := p.intercept
		p.mu.Unlock()
		switch {
		case intercept != nil && intercept(w, r):
		case r.Header.Get("Authorization") != "Bearer "+Token && !p.isApp(r):
			// Stripe quotes the key in such an answer.
			http.Error(w, `{"message":"Bad credentials: `+r.Header.Get("Authorization")+`"}`, http.StatusUnauthorized)
		default:
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Source returns the YAML of a source for this provider, with recover.
func (p *Provider) Source() string {
	return fmt.Sprintf(`{provider: %s, secret: %q, recover: {token: %s, api_url: %q, %s}}`, p.Name, Secret, Token, p.URL, p.dialect.keys())
}

// SendTo sets the relay's public address. While that is "", no attempt gets an answer.
func (p *Provider) SendTo(relay string) { p.change(func() { p.relay = relay }) }

// Set changes the account.
func (p *Provider) Set(settings Settings) { p.change(func() { p.settings = settings }) }

// Intercept has handle see each API call first. It reports whether it has answered.
func (p *Provider) Intercept(handle func(http.ResponseWriter, *http.Request) bool) {
	p.change(func() { p.intercept = handle })
}

// Calls returns the API calls since it was last called, each as a method and a target.
func (p *Provider) Calls() (calls []string) {
	p.change(func() { calls, p.calls = p.calls, nil })
	return calls
}

// Emit makes count events now, and tries once to send each.
func (p *Provider) Emit(count int) {
	for range count {
		p.EmitAs(Attempt{At: time.Now()})
	}
}

// EmitAs makes one event, whose first attempt is like a. If a names an event, it is that one for another installation.
func (p *Provider) EmitAs(a Attempt) {
	if a.Event == 0 {
		p.change(func() { p.events++; a.Event = p.events })
	}
	p.send(a)
}

// Redeliver sends an event again, as a person or the provider's own retry would.
func (p *Provider) Redeliver(event int) {
	attempts, _ := p.snapshot()
	p.repeat(attempts[slices.IndexFunc(attempts, func(a Attempt) bool { return a.Event == event })])
}

func (p *Provider) repeat(a Attempt) {
	a.At, a.Redelivery = time.Now(), true
	p.send(a)
}

func (p *Provider) send(a Attempt) {
	var relay string
	p.change(func() { relay = p.relay })
	if a.Status = 0; relay != "" {
		header, body := p.dialect.request(a)
		req, _ := http.NewRequest(http.MethodPost, relay+"/hooks/"+p.Name, bytes.NewReader(body))
		req.Header = header
		if resp, err := http.DefaultClient.Do(req); err == nil {
			_, _ = io.Copy(io.Discard, resp.Body)
			_ = resp.Body.Close()
			a.Status = resp.StatusCode
		}
	}
	p.change(func() {
		a.Serial = len(p.attempts) + 1
		p.attempts = append(p.attempts, a)
	})
}

func (p *Provider) change(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

// snapshot returns the attempts, newest first.
func (p *Provider) snapshot() (attempts []Attempt, settings Settings) {
	p.change(func() { attempts, settings = slices.Clone(p.attempts), p.settings })
	slices.Reverse(attempts)
	return attempts, settings
}

func olderThan(days time.Duration) func(Attempt) bool {
	return func(a Attempt) bool { return time.Since(a.At) > days*24*time.Hour }
}

type object = map[string]any

func encode(value any) []byte {
	encoded, _ := json.Marshal(value) // plain data only
	return encoded
}

func reply(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(encode(value))
}
