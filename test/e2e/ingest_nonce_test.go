package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv/relaytest"
)

func TestMailgunSignatureFitsOneBody(t *testing.T) {
	const rules = `
sources:
  mail: {provider: mailgun, secret: signing-key}
  bounces: {provider: mailgun, secret: signing-key}
  late: {provider: mailgun, secret: mistyped}
rules:
  - {name: all, source: [mail, bounces, late], to: "SERVICE"}
`
	now := strconv.FormatInt(time.Now().Unix(), 10)
	event := func(token, id string) []byte {
		mac := hmac.New(sha256.New, []byte("signing-key"))
		mac.Write([]byte(now + token))
		return fmt.Appendf(nil, `{"signature":{"timestamp":%q,"token":%q,"signature":"%x"},"event-data":{"id":%q,"timestamp":1}}`, now, token, mac.Sum(nil), id)
	}
	eachRelayed(t, relaytest.Options{Rules: rules}, func(t *testing.T, r relayed) {
		r.accept("/hooks/mail", nil, string(event("first", "genuine")))
		r.AwaitDeliveries("delivered", 1)
		r.Kill()
		r.Restart()
		require.Equal(t, "duplicate-ignored", r.Post("/hooks/mail", nil, event("first", "genuine")).Status)
		for _, source := range []string{"mail", "bounces", "late"} {
			require.Equal(t, http.StatusUnauthorized, r.Post("/hooks/"+source, nil, event("first", "other")).Code)
		}
		r.accept("/hooks/mail", nil, string(event("second", "other"))) // the rejected one claimed no ID

		r.Reload(r.filled(strings.Replace(rules, "mistyped", "signing-key", 1)))
		r.Run("replay", "--rejected", "--yes")
		rejected := r.requests("--status", "rejected")
		require.Len(t, rejected, 3)
		for _, request := range rejected {
			require.Contains(t, request.Reason, "reused token")
		}

		var racers sync.WaitGroup
		var accepted atomic.Int32
		for i := range 10 {
			racers.Go(func() {
				answer, err := r.Send(http.MethodPost, "/hooks/mail", nil, event("third", strconv.Itoa(i)))
				if assert.NoError(t, err) && answer.Code == http.StatusOK {
					accepted.Add(1)
				}
			})
		}
		racers.Wait()
		require.EqualValues(t, 1, accepted.Load())
		require.Len(t, r.Deliveries(), 3)
	})
}
