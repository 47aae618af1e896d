package provider

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
)

// Handshake is a request by which a provider tests the URL. The relay answers it itself.
type Handshake struct {
	// Description says how the request looks.
	Description string
	// NeedsToken says that it checks [Preset.VerifyToken].
	NeedsToken bool

	// signed says that it is answered only once its signature holds.
	signed bool
	// answer returns nil, nil for any other request.
	answer func(m *message, p *Provider) (*Reply, error)
}

func typed(status int, contentType, body string) *Reply {
	return &Reply{Status: status, Body: body, Header: http.Header{"Content-Type": {contentType}}}
}

// echo returns a caller's text in a way that no browser will run.
func echo(text string) *Reply {
	reply := typed(http.StatusOK, "text/plain; charset=utf-8", text)
	reply.Header.Set("X-Content-Type-Options", "nosniff")
	return reply
}

var emptyOK = &Reply{Status: http.StatusOK}

var slackHandshake = &Handshake{
	Description: "url_verification",
	signed:      true,
	answer: func(m *message, _ *Provider) (*Reply, error) {
		if m.field("type") != "url_verification" {
			return nil, nil
		}
		return echo(m.field("challenge")), nil
	},
}

var twitchHandshake = &Handshake{
	Description: "webhook_callback_verification",
	signed:      true,
	answer: func(m *message, _ *Provider) (*Reply, error) {
		if m.header("Twitch-Eventsub-Message-Type") != "webhook_callback_verification" || m.value("challenge") == nil {
			return nil, nil
		}
		return echo(m.field("challenge")), nil
	},
}

// zoomHandshake must be signed: its answer is an HMAC of the caller's text under the signing key.
var zoomHandshake = &Handshake{
	Description: "endpoint.url_validation",
	signed:      true,
	answer: func(m *message, _ *Provider) (*Reply, error) {
		if m.field("event") != "endpoint.url_validation" {
			return nil, nil
		}
		if m.matched.bytes == nil {
			return nil, errors.New("the handshake needs Zoom's secret token and signature")
		}
		token := m.field("payload.plainToken")
		body, err := json.Marshal(map[string]string{
			"plainToken":     token,
			"encryptedToken": Hex.encode(SHA256.mac(m.matched, []byte(token))),
		})
		return typed(http.StatusOK, "application/json", string(body)), err
	},
}

// isInteraction tells Discord's two modes apart: type 1 is an interaction's
// ping, but also every webhook event, and only those have an "event".
func isInteraction(m *message) bool { return m.value("event") == nil }

var discordHandshake = &Handshake{
	Description: "the ping of webhook events and of interactions",
	signed:      true,
	answer: func(m *message, _ *Provider) (*Reply, error) {
		switch kind := m.field("type"); {
		case kind == "0":
			return typed(http.StatusNoContent, "application/json", ""), nil
		case kind == "1" && isInteraction(m):
			return typed(http.StatusOK, "application/json", `{"type":1}`), nil
		}
		return nil, nil
	},
}

var discordReply = &Reply{
	Status: http.StatusNoContent,
	instead: func(m *message) *Reply {
		if isInteraction(m) {
			return &Reply{Status: http.StatusAccepted}
		}
		return nil
	},
}

var metaHandshake = &Handshake{
	Description: "a GET with hub.challenge, checked against the source's verify_token",
	NeedsToken:  true,
	answer: func(m *message, p *Provider) (*Reply, error) {
		if m.req.Method != http.MethodGet {
			return nil, nil
		}
		query := m.query()
		switch {
		case query.Get("hub.mode") != "subscribe":
			return nil, errors.New("a GET must be the handshake, with hub.mode=subscribe")
		case p.preset.VerifyToken == "":
			return nil, errors.New("the handshake needs a verify_token on the source")
		case !m.presents(credential{"?hub.verify_token", query.Get("hub.verify_token")}, string(p.preset.VerifyToken)):
			return nil, errors.New("wrong verify token: hub.verify_token is not the source's verify_token")
		}
		return echo(query.Get("hub.challenge")), nil
	},
}

var graphHandshake = &Handshake{
	Description: "a request with validationToken",
	answer: func(m *message, _ *Provider) (*Reply, error) {
		if token := m.query().Get("validationToken"); token != "" && m.value("value") == nil {
			return echo(token), nil
		}
		return nil, nil
	},
}

var wooPing = regexp.MustCompile(`^webhook_id=\d+$`)

var wooHandshake = &Handshake{
	Description: "the unsigned webhook_id= ping",
	answer: func(m *message, _ *Provider) (*Reply, error) {
		if wooPing.Match(m.req.Body) {
			return emptyOK, nil
		}
		return nil, nil
	},
}

var headHandshake = &Handshake{
	Description: "a HEAD request",
	answer: func(m *message, _ *Provider) (*Reply, error) {
		if m.req.Method == http.MethodHead {
			return emptyOK, nil
		}
		return nil, nil
	},
}
