package provider

import "time"

// codePresets are for code hosts, and for tools that build and watch software.
var codePresets = map[string]Preset{
	"github": {
		Title:       "GitHub",
		Setup:       "In the repository, open Settings > Webhooks > Add webhook. Enter the URL as Payload URL, and a secret of your choice.",
		Schemes:     []Scheme{hubSignature},
		ID:          orHash(header("x-github-delivery")),
		Type:        dotted(header("x-github-event"), ".action"),
		TypeParents: true,
		Unwrap:      "payload",
		Headers:     []string{"X-Github-*", "X-Hub-Signature"},
	},
	"gitlab": {
		Title:       "GitLab",
		Setup:       "Add a webhook with the URL to the project or group. The secret is its signing token (whsec_...), or a secret token of your choice.",
		Schemes:     []Scheme{gitlabSigningToken(), Token{Header: "X-Gitlab-Token"}},
		ID:          orHash(header("webhook-id"), header("idempotency-key")),
		Type:        dotted(firstOf(".object_kind", ".event_name", header("x-gitlab-event")), ".object_attributes.action"),
		TypeParents: true,
		Headers:     []string{"X-Gitlab-*"},
	},
	"gitea":   gitea("Gitea"),
	"forgejo": gitea("Forgejo"),
	"bitbucket": {
		Title:   "Bitbucket",
		Setup:   "Add a webhook to the repository, with the URL and a secret of your choice.",
		Schemes: []Scheme{Signature{Header: "X-Hub-Signature", Prefix: "sha256="}},
		ID:      orHash(header("x-request-uuid"), header("x-request-id")),
		Type:    header("x-event-key"),
		Headers: []string{"X-Event-Key", "X-Event-Time", "X-Hook-Uuid", "X-Request-Uuid", "X-Request-Id", "X-Attempt-Number"},
	},
	"jira": {
		Title:   "Jira",
		Setup:   "As an administrator, create a webhook with the URL and a secret of your choice. Webhooks of Connect apps use a JWT, and are not covered.",
		Schemes: []Scheme{Signature{Header: "X-Hub-Signature", Prefix: "sha256="}},
		ID:      orHash(header("x-atlassian-webhook-identifier")),
		Type:    ".webhookEvent",
		Headers: []string{"X-Atlassian-Webhook-*"},
	},
	"linear": {
		Title: "Linear",
		Setup: "Create a webhook with the URL. The secret is its signing secret.",
		Schemes: []Scheme{Signature{
			Header: "Linear-Signature", Signed: "{body}",
			Timestamp: &Timestamp{field: "webhookTimestamp", Format: Milliseconds, Tolerance: time.Minute},
		}},
		ID:          orHash(header("linear-delivery")),
		Type:        dotted(".type", ".action"),
		TypeParents: true,
		Headers:     []string{"Linear-*"},
	},
	"sentry": {
		Title:       "Sentry",
		Setup:       "Create an integration with the URL as its webhook URL. The secret is its client secret.",
		Schemes:     []Scheme{Signature{Header: "Sentry-Hook-Signature"}},
		ID:          joinedID(header("sentry-hook-resource"), bodyHashID),
		Type:        dotted(header("sentry-hook-resource"), ".action"),
		TypeParents: true,
		// An issue that is resolved again may send the same body, while retries come within minutes.
		Dedupe:  30 * time.Minute,
		Headers: []string{"Sentry-Hook-*", "Request-Id"},
	},
	"pagerduty": {
		Title:   "PagerDuty",
		Setup:   "Create a v3 webhook subscription with the URL. The secret is the one that PagerDuty gives you for it.",
		Schemes: []Scheme{Signature{Header: "X-PagerDuty-Signature", Prefix: "v1="}},
		ID:      orHash(".event.id", header("x-webhook-id")),
		Type:    ".event.event_type",
		Headers: []string{"X-Pagerduty-*", "X-Webhook-*"},
	},
	"vercel": {
		Title:   "Vercel",
		Setup:   "Create a webhook with the URL. The secret is the webhook's own, or for an integration the integration's secret.",
		Schemes: []Scheme{Signature{Algorithm: SHA1, Header: "X-Vercel-Signature"}},
		ID:      orHash(".id"),
		Type:    ".type",
	},
}

// gitlabSigningToken takes only a whsec_ secret, since any other is a secret token.
func gitlabSigningToken() Scheme {
	s, _ := standardSchemes("Webhook")[0].(Signature)
	s.key = prefixedWhsecKey
	return s
}

func gitea(title string) Preset {
	return Preset{
		Title:       title,
		Setup:       "Add a webhook to the repository, with the URL, the method POST and a secret of your choice.",
		Schemes:     []Scheme{Signature{Header: "X-Gitea-Signature", Signed: "{body-or-payload}"}, Signature{Header: "X-Forgejo-Signature", Signed: "{body-or-payload}"}},
		ID:          orHash(header("x-gitea-delivery"), header("x-forgejo-delivery")),
		Type:        dotted(firstOf(header("x-gitea-event"), header("x-forgejo-event")), ".action"),
		TypeParents: true,
		Unwrap:      "payload",
		Redact:      []string{".secret"},
		Headers:     []string{"X-Gitea-*", "X-Forgejo-*", "X-Gogs-*", "X-Github-*", "X-Hub-Signature*"},
	}
}
