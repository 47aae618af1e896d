package history

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/webhook"
)

const guessableRules = `
sources:
  shop: {verify: none, id: hash, redact: [.email, .pin]}
  batch: {verify: none, id: '.email | sha256', split: '.items[]', redact: [.email]}
  named: {verify: none, id: '"id-" + .email', redact: [.email]}
  plain: {verify: none, id: .id, redact: [.email]}
destinations:
  crm: {url: "http://127.0.0.1:9/"}
rules:
  - {name: keyed, source: shop, transform: '{(.email | @base64): 1}', to: crm}
  - {name: unquoted, source: shop, transform: 'error(.email | ascii_upcase | explode | reverse | implode)', to: crm}
  - {name: doubled, source: shop, when: '.pin * 2 | keys', to: crm}
`

func TestAGuardedReaderCanCheckNoGuess(t *testing.T) {
	each(t, guessableRules, func(t *testing.T, f *fixture) {
		hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
		body := `{"email":"` + email + `","pin":43210,"cents":21}`
		request := f.Post("shop", body, "Content-Digest", hash(body))
		f.Post("batch", `{"items":[{"email":"`+email+`"}]}`)
		f.Post("named", body)
		f.Post("plain", `{"id":"evt_1","email":"`+email+`"}`)
		f.Answer(f.story(request).Events[0].Deliveries[0].ID, webhook.Pending, 400, "no")
		eventHash := hash("POST\n\n\n" + body)

		shown := func() string {
			text := everythingShown(f)
			for _, event := range all(t, f.Events, Query{}) {
				tried, err := f.Try(t.Context(), Trial{ID: event.ID, Transform: "$event"})
				require.NoError(t, err)
				text += strings.ToLower(fmt.Sprint(tried))
			}
			return text
		}
		finds := func(id string) bool {
			_, err := f.Story(t.Context(), id)
			return !IsUnknownID(err)
		}
		clues := []string{eventHash, hash(body), hash(email), hash(`{"email":"` + email + `"}`), strings.ToLower(coded[:8]), "adlez", "86420"}
		for _, guarded := range []bool{false, true} {
			f.Reader = f.For(Access{Guarded: guarded})
			text := shown()
			for _, clue := range clues {
				require.Equal(t, !guarded, strings.Contains(text, clue), "guarded: %v, %s", guarded, clue)
			}
			for _, guess := range []string{eventHash, hash(email), "id-" + email} {
				require.Equal(t, !guarded, finds(guess), guess)
			}
			for _, filter := range []Filter{{Where: `$event.hash == "` + eventHash + `"`}, {Text: eventHash[:20]}} {
				require.Equal(t, guarded, all(t, f.Events, Query{Filter: filter}) == nil, filter)
			}
			require.True(t, finds("evt_1"))
			require.Len(t, all(t, f.Events, Query{Filter: Filter{Text: "cents"}}), 2)
		}
	})
}

func TestAGuardedReaderGetsNoIDOrHashOfAPayloadThatIsAllHidden(t *testing.T) {
	const text = `
sources:
  shop: {verify: none, id: .email, redact: [.email, .card.number]}
  tagged: {verify: none, id: '$event.headers["x-id"]', redact: [.card.number]}`
	each(t, text, func(t *testing.T, f *fixture) {
		// The path .card.number cannot be followed in this body.
		body := `{"email":"` + email + `","card":"none"}`
		f.Post("shop", body)
		f.Post("tagged", body, "X-Id", "evt_1")
		byHash := Filter{Where: fmt.Sprintf(`$event.hash == "%x"`, sha256.Sum256([]byte("POST\n\n\n"+body)))}
		require.Len(t, all(t, f.Events, Query{Filter: byHash}), 2)

		f.Reader = f.For(Access{Guarded: true})
		require.Empty(t, all(t, f.Events, Query{Filter: byHash}))
		require.Equal(t, []string{"evt_1", webhook.Hidden}, pluck(all(t, f.Events, Query{}), func(e Event) string { return e.EventID }))
		_, err := f.Story(t.Context(), email)
		require.True(t, IsUnknownID(err))
	})
}

func TestAGuardedReaderGetsNoSignatureOfAHiddenBody(t *testing.T) {
	const text = `
sources:
  shop: {verify: none, id: .id, redact: [.email]}
destinations:
  signed: {url: "http://127.0.0.1:9/", sign: netlify, secret: a-secret-of-some-length}
  unsigned: {url: "http://127.0.0.1:9/"}
rules:
  - {name: whole, source: shop, to: signed}
  - {name: part, source: shop, transform: '{id}', to: signed}
  - {name: plain, source: shop, to: unsigned}`
	each(t, text, func(t *testing.T, f *fixture) {
		f.Post("shop", `{"id":"evt_1","email":"`+email+`"}`)
		deliveries := all(t, f.Deliveries, Query{})
		require.Len(t, deliveries, 3)
		for _, d := range deliveries {
			_, err := f.Command(t.Context(), d.ID, "")
			require.NoError(t, err, d.Rule)
			// Netlify's signature is a JWT that holds the plain SHA-256 of the body.
			if _, err = f.For(Access{Guarded: true}).Command(t.Context(), d.ID, ""); d.Rule == "whole" {
				require.ErrorContains(t, err, "only an admin")
			} else {
				require.NoError(t, err, d.Rule)
			}
		}
	})
}
