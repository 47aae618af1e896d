package provider

import (
	"net/http"
	"time"
)

// metaSplit gives each message, status or change in an envelope of its own, so
// that code written for Meta's shape still reads it.
const metaSplit = `def lists($names): [$names[] as $name | select(.[$name] | type == "array" and length > 0) | $name];
def singly($names): lists($names) as $found | if $found == [] then . else
  delpaths([$found[] | [.]]) as $rest | $found[] as $name | $rest + {($name): (.[$name][] | [.])} end;
def by_contact: (reduce (.contacts[]? | select(.wa_id | strings)) as $c ({}; . + {($c.wa_id): $c})) as $contacts
  | singly(["messages", "statuses"])
  | $contacts[.messages[0].from // .statuses[0].recipient_id // ""] as $own | if $own then .contacts = [$own] end;
select(lists(["entry"]) != []) | singly(["entry"])
| .entry[0] = (.entry[0] | singly(["changes", "messaging", "standby"]))
| if (.entry[0].changes[0].value | type) == "object"
  then .entry[0].changes[0].value = (.entry[0].changes[0].value | by_contact) end`

// metaID trusts an ID only in an envelope of one item, so that it is right with "split: false" too.
const metaID = `[.entry[]? | (.changes[]?.value | (.messages?, .statuses? | arrays)[] // {}),
  (.messaging[]? | {id: .message.mid, status: .timestamp})]
| if length == 1 and .[0].id
  then .[0] | [.id, .status, .recipient_id, .recipient_participant_id | values] | join(":") else $event.hash end`

// messagingPresets are for chat, mail, calls and video.
var messagingPresets = map[string]Preset{
	"slack": {
		Title:     "Slack",
		Setup:     "While the relay runs, enter the URL as the app's request URL for events, interactions or slash commands. The secret is the app's signing secret.",
		Schemes:   []Scheme{versionZero("X-Slack", DefaultTolerance)},
		ID:        orHash(".event_id"),
		Type:      firstOf(".event.type", ".type", ".command"),
		Unwrap:    "payload",
		Redact:    []string{".token", ".response_url"},
		Reply:     emptyOK,
		Handshake: slackHandshake,
		Headers:   []string{"X-Slack-*"},
	},
	"zoom": {
		Title:     "Zoom",
		Setup:     "Give the app an event subscription with the URL, and validate it while the relay runs. The secret is the app's secret token.",
		Schemes:   []Scheme{versionZero("X-Zm", 0)},
		ID:        bodyHashID,
		Type:      ".event",
		Redact:    []string{".download_token"},
		Handshake: zoomHandshake,
		Headers:   []string{"X-Zm-*"},
	},
	"discord": {
		Title: "Discord",
		Setup: "While the relay runs, enter the URL as the application's endpoint for webhook events or interactions. The secret is its public key. Your service answers an interaction through Discord's API, within 3 s.",
		Schemes: []Scheme{Signature{
			Algorithm: publicEd25519, Header: "X-Signature-Ed25519", key: hexEd25519Key,
			Signed: "{timestamp}{body}", Timestamp: &Timestamp{Header: "X-Signature-Timestamp"},
		}},
		ID:        orHash(".id"),
		Type:      firstOf(".event.type", `"interaction.\(.type)"`),
		Redact:    []string{".token"},
		Reply:     discordReply,
		Handshake: discordHandshake,
	},
	"telegram": {
		Title:   "Telegram",
		Setup:   "Call the Bot API's setWebhook with the URL as url, and a secret of your choice as secret_token (letters, digits, _ and -).",
		Schemes: []Scheme{Token{Header: "X-Telegram-Bot-Api-Secret-Token"}},
		ID:      orHash(".update_id"),
		Type:    `keys - ["update_id"] | first`,
		Reply:   emptyOK,
	},
	"twitch": {
		Title: "Twitch",
		Setup: "Create an EventSub subscription whose transport has the URL as callback, and a secret of your choice (10 to 100 characters) as secret.",
		Schemes: []Scheme{Signature{
			Header: "Twitch-Eventsub-Message-Signature", Prefix: "sha256=",
			Signed:    "{header:Twitch-Eventsub-Message-Id}{timestamp}{body}",
			Timestamp: &Timestamp{Header: "Twitch-Eventsub-Message-Timestamp", Format: RFC3339, Tolerance: 10 * time.Minute},
		}},
		ID: orHash(header("twitch-eventsub-message-id")),
		// A revocation names its subscription's type, but is no event of that type.
		Type:      header("twitch-eventsub-subscription-type") + ` | if ` + header("twitch-eventsub-message-type") + ` == "revocation" then "revocation" end`,
		Handshake: twitchHandshake,
		Headers:   []string{"Twitch-Eventsub-*"},
	},
	"meta": {
		Title:     "Meta (WhatsApp, Messenger, Instagram)",
		Setup:     "While the relay runs, give the app's webhook the URL and the source's verify_token. The secret is the app secret.",
		Schemes:   []Scheme{hubSignature},
		Split:     metaSplit,
		ID:        metaID,
		Type:      `.entry[0].changes[0].field // (.entry[0] | select(.messaging) | "messaging") // .object`,
		Methods:   postAndGet,
		Handshake: metaHandshake,
		Headers:   []string{"X-Hub-Signature"},
	},
	"twilio": {
		Title: "Twilio",
		Setup: "Enter the URL as a number's or a service's webhook, or as a status callback. The secret is the account's Auth Token.",
		Schemes: []Scheme{Signature{
			Algorithm: SHA1, Header: "X-Twilio-Signature", Encoding: Base64, Signed: "{url}{sorted-form}", binding: twilioBody{},
		}},
		ID:      orHash(header("i-twilio-idempotency-token")),
		Type:    firstOf(".EventType", ".MessageStatus", ".SmsStatus", ".CallStatus"),
		Methods: postAndGet,
		Reply:   typed(http.StatusOK, "text/xml", "<Response/>"),
		Headers: []string{"I-Twilio-*", "X-Home-Region"},
	},
	"sendgrid": {
		Title: "SendGrid",
		Setup: "Create an event webhook with the URL, and have it signed. The secret is its public verification key.",
		Schemes: []Scheme{Signature{
			Algorithm: publicECDSA, Header: "X-Twilio-Email-Event-Webhook-Signature", Encoding: Base64, key: ecdsaKey,
			Signed: "{timestamp}{body}", Timestamp: &Timestamp{Header: "X-Twilio-Email-Event-Webhook-Timestamp"},
		}},
		Split: ".[]",
		ID:    orHash(".sg_event_id?"),
		Type:  ".event?",
	},
	"mailgun": {
		Title: "Mailgun",
		Setup: "Add the URL as a webhook for each kind of event. The secret is the webhook signing key.",
		Schemes: []Scheme{
			mailgunSignature("signature.", "signature"),
			mailgunSignature("signature.", "parent-signature"),
			mailgunSignature("", "signature"),
		},
		ID:     joinedID(`."event-data".id`, `."event-data".timestamp`),
		Type:   `."event-data".event`,
		Redact: []string{".signature.token?", ".token"},
	},
	"resend": standard("Resend", "Svix", "Webhook", "Add the URL as a webhook endpoint. The secret is its signing secret (whsec_...)."),
}

// versionZero is Slack's scheme, which Zoom shares.
func versionZero(prefix string, tolerance time.Duration) Signature {
	return Signature{
		Header: prefix + "-Signature", Prefix: "v0=", Signed: "v0:{timestamp}:{body}",
		Timestamp: &Timestamp{Header: prefix + "-Request-Timestamp", Tolerance: tolerance},
	}
}

// mailgunSignature reads the fields under block: an event has them in an object, and routed mail in its form.
func mailgunSignature(block, name string) Signature {
	return Signature{
		field: block + name, Signed: "{timestamp}{field:" + block + "token}",
		Timestamp: &Timestamp{field: block + "timestamp", Tolerance: mailgunTolerance},
		binding:   oneBody{timestamp: block + "timestamp", token: block + "token"},
	}
}
