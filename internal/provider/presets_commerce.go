package provider

import "net/http"

// commercePresets are for payments and shops.
var commercePresets = map[string]Preset{
	"stripe": {
		Title: "Stripe",
		Setup: "Add the URL as a webhook endpoint. The secret is its signing secret (whsec_...), not an API key.",
		Schemes: []Scheme{Signature{
			Header: "Stripe-Signature", Prefix: "v1=",
			Timestamp: &Timestamp{Prefix: "t=", Tolerance: DefaultTolerance},
		}},
		ID:     orHash(".id"),
		Type:   ".type",
		Redact: []string{"try .data.object.client_secret"},
	},
	"paddle": {
		Title: "Paddle Billing",
		Setup: "Add the URL as a notification destination. The secret is the destination's secret key.",
		Schemes: []Scheme{Signature{
			Header: "Paddle-Signature", Prefix: "h1=", separator: ";", Signed: "{timestamp}:{body}",
			Timestamp: &Timestamp{Prefix: "ts=", Tolerance: DefaultTolerance},
		}},
		ID:      orHash(".event_id"),
		Type:    ".event_type",
		Headers: []string{"Paddle-*"},
	},
	"square": {
		Title:   "Square",
		Setup:   "Add a webhook subscription with the URL. The secret is its signature key.",
		Schemes: []Scheme{Signature{Header: "X-Square-Hmacsha256-Signature", Encoding: Base64, Signed: "{url}{body}"}},
		ID:      orHash(".event_id"),
		Type:    ".type",
		Headers: []string{"Square-*"},
	},
	"adyen": {
		Title:   "Adyen",
		Setup:   "Create a webhook that sends JSON to the URL. The secret is its HMAC key.",
		Schemes: []Scheme{adyenItems, Signature{Header: "HmacSignature", Encoding: Base64, key: hexKey}},
		Split:   ".notificationItems[]?.NotificationRequestItem",
		ID:      joinedID(".eventCode", ".pspReference", ".success"),
		Type:    firstOf(".eventCode", ".type"),
		Reply:   typed(http.StatusOK, "text/plain", "[accepted]"),
		Headers: []string{"Protocol"},
	},
	"lemonsqueezy": {
		Title:   "Lemon Squeezy",
		Setup:   "Create a webhook with the URL and a signing secret of your choice.",
		Schemes: []Scheme{Signature{Header: "X-Signature"}},
		ID:      bodyHashID,
		Type:    firstOf(".meta.event_name", header("x-event-name")),
		Headers: []string{"X-Event-Name"},
	},
	"shopify": {
		Title: "Shopify",
		Setup: "Subscribe the URL in your app's configuration, and use the app's client secret. For a webhook made in the shop's admin, use the key shown with it.",
		Schemes: []Scheme{
			Signature{Header: "X-Shopify-Hmac-Sha256", Encoding: Base64},
			Signature{Header: "Shopify-Hmac-Sha256", Encoding: Base64},
		},
		ID:      orHash(header("x-shopify-webhook-id"), header("shopify-webhook-id")),
		Type:    firstOf(header("x-shopify-topic"), header("shopify-topic")),
		Headers: []string{"X-Shopify-*", "Shopify-*"},
	},
	"woocommerce": {
		Title:   "WooCommerce",
		Setup:   "Add a webhook with the URL and a secret of your choice.",
		Schemes: []Scheme{Signature{Header: "X-WC-Webhook-Signature", Encoding: Base64, key: unescapedKey}},
		// The delivery ID names only the second of sending. It tells apart bodies that have no time, such as a deletion's.
		ID: joinedID(header("x-wc-webhook-topic"), bodyHashID,
			"(if .date_modified then empty else "+header("x-wc-webhook-delivery-id")+" // empty end)"),
		Type:      header("x-wc-webhook-topic"),
		Handshake: wooHandshake,
		Headers:   []string{"X-Wc-Webhook-*"},
	},
}
