package provider

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"time"

	"relay/internal/webhook"
)

const twilioBodyHash = "bodySHA256"

// twilioBody covers a body that is no form by its hash in the signed URL.
type twilioBody struct{}

func bodyHash(m *message) string {
	sum := sha256.Sum256(m.body())
	return hex.EncodeToString(sum[:])
}

func (twilioBody) check(m *message) error {
	if query := m.query(); query.Has(twilioBodyHash) {
		if !strings.EqualFold(query.Get(twilioBodyHash), bodyHash(m)) {
			return errors.New("the body does not match the signed " + twilioBodyHash)
		}
		return nil
	}
	if _, err := url.ParseQuery(string(m.body())); len(m.body()) > 0 && (err != nil || !m.isForm()) {
		return errors.New("the body is not signed: it is no form, and the URL has no " + twilioBodyHash)
	}
	return nil
}

func (twilioBody) bind(m *message) error {
	if !m.isForm() && len(m.body()) > 0 {
		m.req.Query = strings.TrimPrefix(m.req.Query+"&"+twilioBodyHash+"="+bodyHash(m), "&")
	}
	return nil
}

// mailgunTolerance outlasts Mailgun's eight hours of retries, which are said to keep their first signature.
const mailgunTolerance = 9 * time.Hour

// oneBody makes the token a nonce, which the store accepts with one body only. Mailgun signs
// just a timestamp and a token, so whoever saw one request could otherwise forge any event.
type oneBody struct{ timestamp, token string }

func (b oneBody) check(m *message) error {
	// The value counts and not the bytes, since a retry may have a new multipart boundary.
	value, err := m.payload.Value()
	if err != nil {
		return err
	}
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	// Named as it is signed, so that moving a digit between the two fields makes no new token.
	signed := []byte(m.field(b.timestamp) + m.field(b.token))
	m.req.Nonce = &webhook.Nonce{Value: sha256.Sum256(signed), Body: sha256.Sum256(body)}
	return nil
}

func (b oneBody) bind(m *message) error { return m.setField(b.token, rand.Text()) }
