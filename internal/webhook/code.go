package webhook

import (
	"net/http"
	"strconv"
	"strings"
)

// Code says why an attempt failed, or why a delivery ended without success. Logic must use it, never the text
// of a reason. It holds nothing of a payload or an answer, so it is safe in alerts and River jobs, which are not erased.
type Code string

// The codes of failed attempts, beside those of [StatusCode].
const (
	CodeRefused      Code = "connection_refused"
	CodeNoConnection Code = "no_connection"
	CodeNoProxy      Code = "proxy_unreachable"
	CodeNoSuchHost   Code = "no_such_host"
	CodeTimeout      Code = "timeout"
	CodeClosed       Code = "connection_closed"
	CodeNotTLS       Code = "not_tls"
	CodeHandshake    Code = "tls_handshake"
	CodeCertificate  Code = "certificate"
	CodeNoToken      Code = "no_oauth2_token"
	CodeSuccessWhen  Code = "success_when"
	CodeLeaseExpired Code = "lease_expired"
	CodeTooLarge     Code = "message_too_large"
	CodeUnfit        Code = "message_unfit"
	CodeUnroutable   Code = "unroutable"
	CodeDenied       Code = "access_denied"
	CodeBroker       Code = "broker_error"
	CodeBadRequest   Code = "request_invalid"
	CodeDamaged      Code = "payload_damaged"
	CodeInternal     Code = "internal_fault"
	CodeOther        Code = "other"
)

// The codes of deliveries that ended for a reason other than a failed attempt.
const (
	CodeRuleError Code = "rule_error"
	CodeNoOutput  Code = "no_output"
	CodeStale     Code = "stale"
	CodeDebounced Code = "debounced"
	CodeCrashing  Code = "crashing"
	CodeDiscarded Code = "discarded"
	CodeErased    Code = "erased"
	CodeCancelled Code = "replay_cancelled"
	// CodeReplaced marks a delivery that a replay has replaced with a new one.
	CodeReplaced Code = "replaced"
	// CodeWithdrawn marks a delivery that a replay discarded, and no person. A later replay with the current rules may send it after all.
	CodeWithdrawn Code = "withdrawn"
)

const statusPrefix = "status_"

// StatusCode returns the code of an answer with an HTTP status that is no success.
func StatusCode(status int) Code { return Code(statusPrefix + strconv.Itoa(status)) }

// Status undoes [StatusCode], and returns 0 for any other code.
func (c Code) Status() int {
	status, _ := strconv.Atoi(strings.TrimPrefix(string(c), statusPrefix))
	return status
}

var codeTexts = map[Code]string{
	CodeRefused:      "connection refused",
	CodeNoConnection: "cannot connect",
	CodeNoProxy:      "cannot reach the proxy",
	CodeNoSuchHost:   "the name does not resolve",
	CodeTimeout:      "timed out",
	CodeClosed:       "the service closed the connection",
	CodeNotTLS:       "the service does not speak TLS",
	CodeHandshake:    "the service refused the TLS handshake",
	CodeCertificate:  "the service's certificate is not accepted",
	CodeNoToken:      "no OAuth2 token",
	CodeSuccessWhen:  "the answer does not meet success_when",
	CodeLeaseExpired: "the worker did not answer before its lease ran out",
	CodeTooLarge:     "the message is too large for the broker",
	CodeUnfit:        "the broker cannot take such a message",
	CodeUnroutable:   "the broker has no place for the message",
	CodeDenied:       "the broker denied access",
	CodeBroker:       "the broker did not take the message",
	CodeBadRequest:   "not sent: the request cannot be made",
	CodeDamaged:      "not sent: the stored payload is damaged",
	CodeInternal:     "the relay had a fault of its own: see its log",
	CodeCrashing:     "set aside: the relay died again and again while working on it",
}

// Text describes c in words, for places that must not show the full reason.
func (c Code) Text() string {
	if status := c.Status(); status != 0 {
		return strings.TrimSpace("answered " + strconv.Itoa(status) + " " + http.StatusText(status))
	}
	if text, known := codeTexts[c]; known {
		return text
	}
	return "the reason is left out, as it may quote the payload"
}
