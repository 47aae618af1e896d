package browser_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv/relaytest"
)

func TestReplayByKeyboardAlone(t *testing.T) {
	v := visit(t)
	v.service.AnswerWith(http.StatusConflict)
	v.post("/hooks/shop", `{"id":"o1","type":"order.paid"}`)
	v.relay.AwaitDeliveries("failed", 1)
	v.service.AnswerWith(http.StatusOK)
	follow := func(selector string) {
		v.tabTo(selector)
		v.do(chromedp.KeyEvent(kb.Enter))
	}

	v.open("/#main")
	v.until(`document.querySelector("#token") && location.hash === "#main" && !document.querySelector("[role=alert]")`)
	v.tabTo("#token")
	v.do(chromedp.KeyEvent(relaytest.Token + kb.Enter))
	follow(`#concerns a[href="/failures"]`)
	v.see("h1", "Failures")
	v.do(chromedp.KeyEvent("j" + kb.Enter))
	follow("#deliveries .primary")

	v.see(".facts", "order.paid → orders")
	v.until(`document.querySelector("#confirm")`)
	follow(`.tabs a[href*="new-key"]`)
	v.see("#effects", "under a new key")
	follow("[data-back]")
	follow("#deliveries .primary")
	follow("#confirm")
	v.see("#progress", "1 delivered")

	follow(`#menu a[href="/deliveries"]`)
	v.tabTo("select[name=status]")
	v.do(chromedp.KeyEvent(kb.ArrowDown + kb.ArrowDown))
	follow("#filters button")
	v.until(`location.search === "?status=" + document.querySelector("select[name=status]").options[2].value`)
}

func TestASecondClickPostsNothing(t *testing.T) {
	v := signedIn(t)
	refused := evaluate[[]bool](v, `{
		const refused = [];
		addEventListener("submit", (submit) => (refused.push(submit.defaultPrevented), submit.preventDefault()));
		const button = document.querySelector("#welcome button");
		button.click();
		button.click();
		refused
	}`)
	require.Equal(t, []bool{false, true}, refused)
}
