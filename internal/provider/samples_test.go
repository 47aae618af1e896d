package provider_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/webhook"
)

// sample is one event, shaped as its provider sends it.
type sample struct {
	presets, eventType string
	// wire is header lines, if any, and then the body on the last line.
	wire string
	// retry has pairs of old and new text: all that a retry changes.
	retry []string
	// others has such pairs too. Each alone makes a different event.
	others []string
}

func (s sample) request(t *testing.T, edits []string) *webhook.Request {
	t.Helper()
	for i := 0; i < len(edits); i += 2 {
		require.Contains(t, s.wire, edits[i])
	}
	lines := strings.Split(strings.NewReplacer(edits...).Replace(s.wire), "\n")
	return post(lines[len(lines)-1], lines[:len(lines)-1]...)
}

func edit(pairs ...string) []string { return pairs }

const (
	form     = "Content-Type: " + formType + "\n"
	whatsApp = `{"object":"whatsapp_business_account","entry":[{"id":"102","changes":[{"field":"messages","value":{"messaging_product":"whatsapp",`
)

var samples = []sample{
	{"github", "issues.opened", "X-GitHub-Event: issues\nX-GitHub-Delivery: 72d3\n" + `{"action":"opened","issue":{"id":1}}`, nil, edit("72d3", "9f1c")},
	{"github", "push", form + "X-GitHub-Event: push\nX-GitHub-Delivery: 72d3\npayload=%7B%22ref%22%3A%22main%22%7D", nil, edit("72d3", "9f1c")},
	{"gitlab", "merge_request.open", "Idempotency-Key: f5e5\nX-Gitlab-Event-UUID: chain\nX-Gitlab-Webhook-UUID: try1\n" +
		`{"object_kind":"merge_request","object_attributes":{"id":9,"action":"open"}}`, edit("try1", "try2"), edit("f5e5", "a0b1")},
	{"gitea forgejo", "pull_request.closed", form + "X-Gitea-Event: pull_request\nX-Gitea-Delivery: f626\npayload=%7B%22action%22%3A%22closed%22%7D", nil, edit("f626", "0c7a")},
	{"bitbucket", "repo:push", "X-Event-Key: repo:push\nX-Hook-UUID: hook\nX-Request-UUID: afe2\nX-Attempt-Number: 1\n" + `{"push":{}}`, edit("Number: 1", "Number: 2"), edit("afe2", "b771")},
	{"jira", "jira:issue_updated", "X-Atlassian-Webhook-Identifier: 8815\nX-Atlassian-Webhook-Retry: 0\n" +
		`{"webhookEvent":"jira:issue_updated","issue":{"id":"10002"}}`, edit("Retry: 0", "Retry: 1"), edit("8815", "8816")},
	{"linear", "Issue.update", "Linear-Delivery: 234d\n" + `{"action":"update","type":"Issue","data":{"id":"i"},"webhookId":"w","webhookTimestamp":1676056940508}`,
		edit("940508", "999999"), edit("234d", "77aa")},
	{"sentry", "issue.resolved", "Sentry-Hook-Resource: issue\nRequest-ID: r1\n" + `{"action":"resolved","data":{"issue":{"id":"100"}}}`,
		edit("r1", "r2"), edit(`"100"`, `"101"`, "Resource: issue", "Resource: comment")},
	{"pagerduty", "incident.triggered", `{"event":{"id":"01BW","event_type":"incident.triggered","data":{"id":"PGR0"}}}`, nil, edit("01BW", "01BX")},
	{"vercel", "deployment.created", `{"id":"uev_1","type":"deployment.created","payload":{"deployment":{"id":"dpl_1"}}}`, nil, edit("uev_1", "uev_2")},

	{"stripe", "invoice.paid", `{"id":"evt_1","type":"invoice.paid","pending_webhooks":2,"data":{"object":{"id":"in_1"}}}`, edit(":2,", ":1,"), edit("evt_1", "evt_2")},
	{"paddle", "transaction.paid", `{"event_id":"evt_1","event_type":"transaction.paid","notification_id":"ntf_1","data":{"id":"txn_1"}}`, edit("ntf_1", "ntf_2"), edit("evt_1", "evt_2")},
	{"square", "payment.updated", `{"merchant_id":"M","type":"payment.updated","event_id":"ac3a","data":{"id":"p"}}`, nil, edit("ac3a", "b00b")},
	{"adyen", "AUTHORISATION", `{"live":"false","notificationItems":[{"NotificationRequestItem":{"eventCode":"AUTHORISATION","pspReference":"7914","success":"false",` +
		`"amount":{"value":1130,"currency":"EUR"},"eventDate":"2026-05-06T17:15:34+02:00"}}]}`,
		edit("17:15", "17:45"), edit("7914", "7915", "AUTHORISATION", "CAPTURE", `"success":"false"`, `"success":"true"`)},
	{"lemonsqueezy", "subscription_updated", `{"meta":{"event_name":"subscription_updated"},"data":{"id":"1","attributes":{"status":"active"}}}`, nil, edit("active", "paused")},
	{"shopify", "orders/create", "X-Shopify-Topic: orders/create\nX-Shopify-Event-Id: same\nX-Shopify-Webhook-Id: b545\n" + `{"id":820982911946154508}`, nil, edit("b545", "c656")},
	{"shopify", "orders/paid", "Content-Type: text/xml\nShopify-Topic: orders/paid\nShopify-Webhook-Id: b545\n<order/>", nil, edit("b545", "c656")},
	{"woocommerce", "order.updated", "X-WC-Webhook-Topic: order.updated\nX-WC-Webhook-Delivery-ID: second1\n" + `{"id":727,"date_modified":"2026-03-22T16:28:08"}`,
		edit("second1", "second2"), edit("727", "728", "order.updated", "order.created")},
	{"woocommerce", "product.deleted", "X-WC-Webhook-Topic: product.deleted\nX-WC-Webhook-Delivery-ID: second1\n" + `{"id":7}`, nil, edit("7}", "8}", "second1", "second2")},

	{"slack", "app_mention", "X-Slack-Retry-Num: 0\n" + `{"type":"event_callback","event_id":"Ev1","event":{"type":"app_mention"}}`, edit("Num: 0", "Num: 1"), edit("Ev1", "Ev2")},
	{"slack", "/deploy", form + "command=%2Fdeploy&text=now&trigger_id=13.73", nil, edit("13.73", "13.74")},
	{"slack", "block_actions", form + "payload=%7B%22type%22%3A%22block_actions%22%2C%22trigger_id%22%3A%2213.73%22%7D", nil, edit("13.73", "13.74")},
	{"zoom", "meeting.started", "x-zm-request-id: r1\n" + `{"event":"meeting.started","event_ts":1626230691572,"payload":{"object":{"id":"1"}}}`, edit("r1", "r2"), edit("691572", "699999")},
	{"discord", "ENTITLEMENT_CREATE", `{"version":1,"application_id":"12","type":1,"event":{"type":"ENTITLEMENT_CREATE","data":{"id":"55"}}}`, nil, edit("55", "56")},
	{"discord", "interaction.2", `{"id":"786","application_id":"12","type":2,"data":{"id":"771","name":"roll"}}`, nil, edit("786", "787")},
	{"telegram", "message", `{"update_id":10000,"message":{"message_id":1,"text":"hi"}}`, nil, edit("10000", "10001")},
	{"twitch", "channel.follow", "Twitch-Eventsub-Message-Id: befa\nTwitch-Eventsub-Message-Retry: 0\nTwitch-Eventsub-Message-Type: notification\n" +
		"Twitch-Eventsub-Subscription-Type: channel.follow\n" + `{"subscription":{"id":"s"},"event":{}}`, edit("Retry: 0", "Retry: 1"), edit("befa", "84c1")},
	{"twitch", "revocation", "Twitch-Eventsub-Message-Id: befa\nTwitch-Eventsub-Message-Type: revocation\nTwitch-Eventsub-Subscription-Type: channel.follow\n{}", nil, edit("befa", "84c1")},
	{"meta", "messages", whatsApp + `"statuses":[{"id":"wamid.A","status":"sent","recipient_id":"155"}]}}]}]}`, nil, edit("sent", "delivered", "wamid.A", "wamid.B", "155", "156")},
	{"meta", "messaging", `{"object":"page","entry":[{"id":"1","time":1458,"messaging":[{"timestamp":77,"message":{"mid":"m_1","text":"hi"}}]}]}`, edit("1458", "1999"), edit("m_1", "m_2", "77", "78")},
	{"meta", "feed", `{"object":"page","entry":[{"id":"1","time":1458,"changes":[{"field":"feed","value":{"verb":"add","post_id":"4_5"}}]}]}`, nil, edit("1458", "1999", "add", "remove")},
	{"twilio", "sent", form + "I-Twilio-Idempotency-Token: t1\nMessageSid=SM1&MessageStatus=sent", nil, edit("t1", "t2")},
	{"twilio", "ringing", form + "CallSid=CA1&CallStatus=ringing", nil, edit("ringing", "completed")},
	{"sendgrid", "open", `[{"email":"a@example.com","event":"open","sg_event_id":"FOTF","sg_message_id":"m"}]`, nil, edit("FOTF", "Z3y7")},
	{"sendgrid", "deferred", `[{"email":"a@example.com","event":"deferred","timestamp":1513299569}]`, nil, edit("569", "999")},
	{"mailgun", "delivered", `{"signature":{"token":"t1"},"event-data":{"id":"CPgf","timestamp":1521472262.908181,"event":"delivered"}}`,
		edit("t1", "t2"), edit("CPgf", "Ase7", "1521472262", "1521558662")},

	{"standard-webhooks openai", "response.completed", "webhook-id: msg_1\nwebhook-timestamp: 100\n" + `{"type":"response.completed","data":{"id":"r"}}`, edit("100", "200"), edit("msg_1", "msg_2")},
	{"svix clerk resend", "user.created", "svix-id: msg_1\nsvix-timestamp: 100\n" + `{"type":"user.created","data":{"id":"u"}}`, edit("100", "200"), edit("msg_1", "msg_2")},
	{"strapi", "entry.update", `{"event":"entry.update","createdAt":"10:00:00.100","model":"article","entry":{"id":3,"documentId":"d","updatedAt":"10:00:00.050"}}`,
		edit(".100", ".900"), edit(`"id":3`, `"id":4`, ".050", ".060", "entry.update", "entry.publish", "article", "page")},
	{"strapi", "media.create", `{"event":"media.create","createdAt":"10:00:00.100","media":{"id":1}}`, nil, edit(`"id":1`, `"id":2`)},
	{"strapi", "entry.create", `{"event":"entry.create","createdAt":"10:00:00.100","model":"article","entry":{"id":3}}`, nil, edit(".100", ".101")},
	{"hubspot", "contact.propertyChange", `[{"eventId":100,"subscriptionType":"contact.propertyChange","attemptNumber":0,"objectId":123,"propertyName":"email"}]`,
		edit(`"attemptNumber":0`, `"attemptNumber":1`), edit("123", "124", "email", "phone")},
	{"microsoft-graph", "updated", `{"value":[{"subscriptionId":"s","changeType":"updated","resourceData":{"id":"AAMk","@odata.etag":"W/1"}}]}`, nil, edit("W/1", "W/2")},
	{"typeform", "form_response", `{"event_id":"LtWX","event_type":"form_response","form_response":{"form_id":"lT4Z"}}`, nil, edit("LtWX", "01HQ")},
	{"intercom", "conversation.user.replied", `{"type":"notification_event","id":"notif_1","topic":"conversation.user.replied","delivery_attempts":1}`, edit(":1}", ":2}"), edit("notif_1", "notif_2")},
	{"zendesk", "zen:event-type:ticket.created", "X-Zendesk-Webhook-Invocation-Id: 835\n" + `{"id":"cbe4","type":"zen:event-type:ticket.created","detail":{"id":"35"}}`, edit("835", "836"), edit("cbe4", "d1f0")},
	{"zendesk", "", "X-Zendesk-Webhook-Id: hook\nX-Zendesk-Webhook-Invocation-Id: 835\n" + `{"id":"35","status":"open"}`, nil, edit("835", "836")},
}
