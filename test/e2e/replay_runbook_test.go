package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85/webhook"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

const runbookRules = `
sources:
  stripe: {provider: stripe, secret: whsec_the_right_one}
destinations:
  billing: {url: $A}
rules:
  - {name: paid-invoices, source: stripe, to: billing, retries: 1, transform: '{cents: .amount}'}
`

// runbook is one section of a guide, whose commands a test must all run, in order.
type runbook struct {
	replaying
	text     string
	commands []string
}

func (r replaying) runbook(guide, heading string) *runbook {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "guides", guide))
	require.NoError(r.t, err)
	_, text, found := strings.Cut(string(page), "## "+heading+"\n")
	require.True(r.t, found, heading)
	text, _, _ = strings.Cut(text, "\n## ")
	book := &runbook{r, text, regexp.MustCompile(`(?m)^ +relay .*`).FindAllString(text, -1)}
	r.t.Cleanup(func() { require.Empty(r.t, book.commands, "commands that were not run") })
	return book
}

// next runs the next command with its placeholders filled, and says yes if it would ask.
func (b *runbook) next(placeholders ...string) string {
	b.t.Helper()
	line, file, _ := strings.Cut(strings.NewReplacer(placeholders...).Replace(b.commands[0]), " > ")
	args := strings.Fields(line)[1:]
	if b.commands = b.commands[1:]; args[0] == "replay" || args[0] == "erase" {
		args = append(args, "--yes")
	}
	output := b.Run(args...)
	if file != "" {
		b.save(file, output)
	}
	return output
}

func (b *runbook) save(name, content string) {
	require.NoError(b.t, os.WriteFile(filepath.Join(b.Dir, name), []byte(content), 0o600))
}

func (r replaying) invoice(secret string, number int) relaytest.Answer {
	body := fmt.Appendf(nil, `{"id":"evt_%d","type":"invoice.paid","amount":%[1]d,"amount_paid":%[1]d00}`, number)
	signed := webhook.GenerateTestSignedPayload(&webhook.UnsignedPayload{Payload: body, Secret: secret, Timestamp: time.Now()})
	return r.Post("/hooks/stripe", http.Header{"Stripe-Signature": {signed.Header}}, body)
}

const rightSecret = "whsec_the_right_one"

func TestRunbookServiceWasDown(t *testing.T) {
	eachReplaying(t, runbookRules, func(t *testing.T, r replaying) {
		book := r.runbook("runbook.md", "The service was down all weekend")
		r.a.AnswerWith(http.StatusGone)
		r.invoice(rightSecret, 1)
		r.AwaitDeliveries("failed", 1)
		r.a.AnswerWith(http.StatusInternalServerError)
		r.invoice(rightSecret, 2)
		relaytest.Until(t, "a retry to wait", func() bool { return r.Deliveries()[0].Attempts == 1 })
		r.a.AnswerWith(http.StatusOK)

		require.Regexp(t, `billing +\w+ +1 +1 `, book.next())
		require.Contains(t, book.next(), "evt_1")
		require.Equal(t, "1 retry to make now\nDone: 1 delivered.\n", book.next())
		require.Equal(t, "1 delivery to send again under the same key\nDone: 1 delivered.\n", book.next())
		require.Empty(t, book.next())
		require.Len(t, r.a.Hits(), 4)
		require.Len(t, hitsByKey(r.a.Hits()), 2)
	})
}

func TestRunbookTransformWasWrong(t *testing.T) {
	eachReplaying(t, runbookRules, func(t *testing.T, r replaying) {
		book := r.runbook("runbook.md", "A transform was wrong for two days")
		r.invoice(rightSecret, 1)
		r.AwaitDeliveries("delivered", 1)
		r.a.AnswerWith(http.StatusGone)
		r.invoice(rightSecret, 2)
		r.AwaitDeliveries("failed", 1)
		r.a.AnswerWith(http.StatusOK)

		book.next()
		r.invoice(rightSecret, 3)
		corrected := strings.Replace(runbookRules, ".amount", ".amount_paid", 1)
		book.save("rules.new.yaml", r.withURLs(corrected))
		require.Contains(t, book.next(), "would reshape 3 events")
		r.edit(corrected)
		require.Contains(t, book.next(), "  - .body.cents: 2\n  + .body.cents: 200\n")
		again := book.commands[0]
		require.Contains(t, book.next(), "3 deliveries with a changed result")
		book.next()
		r.AwaitDeliveries("delivered", 4)
		require.Contains(t, book.next(), "replay --current-rules --include-delivered --rule paid-invoices")

		book.commands = []string{again}
		require.Equal(t, "3 deliveries unchanged\nNothing to do.\n", book.next())
		require.ElementsMatch(t, []string{`{"cents":100,"event_id":"evt_1"}`, `{"cents":200,"event_id":"evt_2"}`, `{"cents":300,"event_id":"evt_3"}`},
			hitBodies(r.a.Hits()[2:]))
		require.Len(t, hitsByKey(r.a.Hits()), 5)
		r.AwaitDeliveries("discarded", 2)
	})
}

func TestRunbookSecretWasWrong(t *testing.T) {
	eachReplaying(t, strings.Replace(runbookRules, rightSecret, "whsec_a_wrong_one", 1), func(t *testing.T, r replaying) {
		book := r.runbook("runbook.md", "The secret was wrong for an hour")
		for _, number := range []int{1, 1, 2} {
			require.Equal(t, http.StatusUnauthorized, r.invoice(rightSecret, number).Code)
		}
		r.invoice("whsec_forged", 3)
		require.Equal(t, 4, strings.Count(book.next(), "rejected"))
		r.edit(runbookRules)
		require.Equal(t, "accepted", r.invoice(rightSecret, 2).Status)

		const counts = "1 request to accept, now verified\n1 request still rejected\n2 requests verified, but a duplicate\n"
		require.Equal(t, counts+"A dry run: nothing was done.\n", r.Run("replay", "--rejected", "--dry-run"))
		require.Equal(t, counts+"Done: 1 delivered.\n", book.next())
		r.AwaitDeliveries("delivered", 2)
		require.Len(t, r.a.Hits(), 2)
		require.Equal(t, "duplicate-ignored", r.invoice(rightSecret, 1).Status)
	})
}

func TestRunbookNewProvider(t *testing.T) {
	eachReplaying(t, runbookRules, func(t *testing.T, r replaying) {
		book := r.runbook("custom-sender.md", "Record, then describe")
		path := regexp.MustCompile(`/h/(\w+)`).FindStringSubmatch(book.next())
		const first = `{"id":"o1","kind":"order.paid"}`
		r.Post(path[0], nil, []byte(first))
		r.Post(path[0], nil, []byte(`{"id":"o2","kind":"order.paid"}`))
		listed := regexp.MustCompile(`req_\w+`).FindAllString(book.next(), -1)
		ids := []string{"REQUEST", listed[1], "OTHER", listed[0]}
		require.Contains(t, book.next(ids...), "order.paid")
		require.Contains(t, book.next(ids...), `+ .id: "o2"`)
		book.next(ids...)

		added := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(book.text)[1]
		r.edit(strings.NewReplacer("${ACME_TOKEN}", path[1], "http://billing.internal/webhooks", "$A").Replace(added))
		require.Contains(t, book.next(), "acme-orders")
		relaytest.Until(t, "the captures to be adopted", func() bool {
			return len(relaytest.List[struct{}](r.Relay, "requests", "--source", "acme", "--status", "captured")) == 2
		})
		book.next(ids...)
		r.Post(path[0], nil, []byte(`{"id":"o3","kind":"order.paid"}`))
		require.Contains(t, hitBodies(r.a.Await(2)), first)
		require.Equal(t, "1 request to erase\nDone.\n", book.next())
	})
}
