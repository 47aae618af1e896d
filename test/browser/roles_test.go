package browser_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
)

func TestPagesOfferOnlyWhatARoleMayDo(t *testing.T) {
	v := signedIn(t)
	v.service.AnswerWith(http.StatusConflict)
	v.fail("o1")
	offers := func() (controls []string) {
		for _, path := range []string{"/", "/failures", "/deliveries?status=failed", "/show?id=o1", "/status"} {
			v.open(path)
			v.see("#who", "")
			controls = append(controls, evaluate[[]string](v, `[...document.querySelectorAll("#menu a, button, .button")]
				.filter(e => e.checkVisibility()).map(e => e.textContent.trim())`)...)
		}
		return controls
	}
	ofOperators := []string{"Replay…", "Replay all…", "Discard…", "Discard all…", "Replay selected…", "Run today's rules…", "Pause", "Copy as curl", "Catches"}
	ofAdmins := []string{"Keys", "Audit"}
	require.Subset(t, offers(), append(ofAdmins, ofOperators...))

	tokens := map[string]string{}
	for _, role := range []string{"viewer", "operator"} {
		v.open("/keys")
		v.fill("#name", "the-"+role)
		v.fill("#role", role)
		v.click("#new-key button")
		v.see("#made", "the-"+role)
		tokens[role] = v.text("#token")
	}
	signInAs := func(role string) {
		v.click(`form[action="/sign-out"] button`)
		v.typeInto("#sign-in #token", tokens[role]+kb.Enter)
		v.see("#who", "the-"+role)
	}

	signInAs("operator")
	offered := offers()
	require.Subset(t, offered, ofOperators)
	for _, control := range ofAdmins {
		require.NotContains(t, offered, control)
	}
	v.open("/show?id=o1")
	v.click("#deliveries .primary")
	v.click("#confirm")
	v.see("#progress", "1 failed again")

	signInAs("viewer")
	offered = offers()
	for _, control := range append(ofAdmins, ofOperators...) {
		require.NotContains(t, offered, control)
	}
	v.open("/show?id=o1")
	v.see("#timeline", "asked for by the-operator")

	// A page that is left open learns of the revocation by itself.
	v.relay.Run("keys", "revoke", "the-viewer")
	v.see("h1", "Sign in")
}
