package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"relay/internal/webhook"
)

func TestOrderKey(t *testing.T) {
	t.Parallel()
	assert.Nil(t, onlyDelivery(t, "when: .", `{}`).Order)
	assert.Equal(t, &webhook.Order{Debounce: time.Second}, onlyDelivery(t, "order: {debounce: 1s}", `{}`).Order)
	for _, body := range []string{`{"a":[10,"é"],"b":1}`, `{ "b":1.0, "a":[1e1, "\u00e9"] }`} {
		assert.Equal(t, &webhook.Order{Key: `{"a":[10,"é"],"b":1}`}, onlyDelivery(t, "order: {key: .}", body).Order)
	}
	for _, body := range []string{`null`, `["a",null]`, `{"a":{"b":null}}`} {
		assert.Equal(t, "order.key: gave null, or a value that holds one", onlyDelivery(t, "order: {key: .}", body).Reason)
	}
}

func TestOrderVersion(t *testing.T) {
	t.Parallel()
	const rule, moment = "order: {key: '1', version: .}", "1741082400"
	for version, want := range map[string]string{
		`9007199254740993`: "9007199254740993", `-1.50`: "-1.5", `1e3`: "1000", `-0`: "0", `"0010"`: "10",
		`"1700000000.000100"`:                 "1700000000.0001",
		`"2025-03-04T10:00:00Z"`:              moment,
		`"2025-03-04t10:00:00.000z"`:          moment,
		`"2025-03-04T15:30:00+05:30"`:         moment,
		`"2025-03-04T05:00:00-0500"`:          moment,
		`"2025-03-04 11:00:00+01"`:            moment,
		`"2025-03-04 11:00:00 +0100 CET"`:     moment,
		`"2025-03-04 10:00:00 UTC"`:           moment,
		`" 2025-03-04T10:00 "`:                moment,
		`"Tue, 04 Mar 2025 10:00:00 GMT"`:     moment,
		`"Tue, 4 Mar 2025 11:00:00 +0100"`:    moment,
		`"2025-03-04"`:                        "1741046400",
		`"2025-03-04T10:00:00,123456789012Z"`: moment + ".123456789012",
		`"1969-12-31T23:59:59.25Z"`:           "-0.75",
	} {
		assert.Equal(t, &webhook.Order{Key: "1", Version: want}, onlyDelivery(t, rule, version).Order, version)
	}
	for _, version := range []string{
		`null`, `true`, `[1]`, `""`, `"v2"`, `"1/2"`, `1e999999999`, `"03/04/2025"`, `"2025-02-30"`,
		`"2025-03-04 10:00:00 CST"`, `"Tue, 04 Mar 2025 10:00:00 CST"`,
	} {
		delivery := onlyDelivery(t, rule, version)
		assert.Equal(t, webhook.Failed, delivery.Status, version)
		assert.Contains(t, delivery.Reason, "order.version: gave ")
	}
}
