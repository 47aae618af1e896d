package provider

import "net/http"

// appPresets are for content, customers and accounts, and for the open standards.
var appPresets = map[string]Preset{
	"standard-webhooks": standard("Standard Webhooks", "Webhook", "Svix", "Add the URL as an endpoint. The secret is its signing secret (whsec_...), or its public key (whpk_...)."),
	"svix":              standard("Svix", "Svix", "Webhook", "In the sender's portal, add the URL as an endpoint. The secret is its signing secret (whsec_...)."),
	"clerk":             standard("Clerk", "Svix", "Webhook", "Add the URL as a webhook endpoint. The secret is its signing secret (whsec_...)."),
	"openai":            standard("OpenAI", "Webhook", "Svix", "Add the URL as a webhook endpoint of the project. The secret is its signing secret (whsec_...)."),
	"strapi": {
		Title:   "Strapi",
		Setup:   "In the admin panel, create a webhook with the URL, and tick the events. Add the header Authorization, whose value is Bearer, a space, and a secret of your choice. In production Strapi refuses a URL on localhost or a private network.",
		Schemes: []Scheme{Bearer},
		// Media, releases and workflows have no entry. Their hash holds the millisecond of sending.
		ID:      joinedID(".event", ".model", ".entry.id", ".entry.updatedAt"),
		Type:    firstOf(".event", header("x-strapi-event")),
		Headers: []string{"X-Strapi-*"},
	},
	"hubspot": {
		Title: "HubSpot",
		Setup: "Enter the URL as the target of the app's webhooks. The secret is the app's client secret.",
		Schemes: []Scheme{Signature{
			Header: "X-HubSpot-Signature-v3", Encoding: Base64, Signed: "{method}{hubspot-url}{body}{timestamp}",
			Timestamp: &Timestamp{Header: "X-HubSpot-Request-Timestamp", Format: Milliseconds, Tolerance: DefaultTolerance},
		}},
		Split: "arrays[]",
		// eventId is not unique, and attemptNumber rises on a retry.
		ID:      `if type == "array" then map(del(.attemptNumber)) else del(.attemptNumber) end | tojson | sha256`,
		Type:    ".subscriptionType?",
		Headers: []string{"X-Hubspot-*"},
	},
	"microsoft-graph": {
		Title:   "Microsoft Graph",
		Setup:   "Create a subscription with the URL as notificationUrl, and a secret of your choice as clientState. An item with no id, etag or encrypted content is never a duplicate, since separate changes look alike.",
		Schemes: []Scheme{graphClientState},
		Split:   ".value[]",
		// Every change to a drive or a list sends the same item, so its hash would drop all but the first.
		ID:        `if all(.value[]? // .; .id // .resourceData."@odata.etag" // .resourceData.sequenceNumber // .encryptedContent) then $event.hash else null end`,
		Type:      firstOf(".changeType", ".lifecycleEvent"),
		Redact:    []string{".clientState", ".value[]?.clientState", ".validationTokens"},
		Handshake: graphHandshake,
	},
	"typeform": {
		Title:   "Typeform",
		Setup:   "Add a webhook with the URL to the form, and give it a secret of your choice.",
		Schemes: []Scheme{Signature{Header: "Typeform-Signature", Prefix: "sha256=", Encoding: Base64}},
		ID:      orHash(".event_id"),
		Type:    ".event_type",
	},
	"intercom": {
		Title:     "Intercom",
		Setup:     "Enter the URL as the app's webhook endpoint. The secret is the app's client secret.",
		Schemes:   []Scheme{Signature{Algorithm: SHA1, Header: "X-Hub-Signature", Prefix: "sha1="}},
		ID:        orHash(".id"),
		Type:      ".topic",
		Methods:   []string{http.MethodPost, http.MethodHead},
		Handshake: headHandshake,
	},
	"zendesk": {
		Title: "Zendesk",
		Setup: "Create a webhook with the URL. The secret is its signing secret.",
		Schemes: []Scheme{Signature{
			Header: "X-Zendesk-Webhook-Signature", Encoding: Base64, Signed: "{timestamp}{body}",
			Timestamp: &Timestamp{Header: "X-Zendesk-Webhook-Signature-Timestamp", Format: RFC3339},
		}},
		// The body of a trigger is the user's own, and its "id" is likely a ticket's.
		ID:      orHash(`(objects | select(.type | strings | startswith("zen:")) | .id)`, header("x-zendesk-webhook-invocation-id")),
		Type:    ".type?",
		Methods: []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodGet, http.MethodDelete},
		Headers: []string{"X-Zendesk-*"},
	},
}
