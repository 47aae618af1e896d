package provider

import (
	"crypto/hmac"
	"fmt"
	"slices"
	"strings"
)

// eachItem is a scheme in which every item of a batch proves itself. One bad item rejects the batch.
type eachItem struct {
	// list is the path of the items, and field that of the proof within one.
	list, field string
	what        string
	key         keyFormat
	// expect returns what field must hold.
	expect func(item any, k key) string
}

var graphClientState = eachItem{
	list: "value", field: "clientState", what: "the secret", key: plainKey,
	expect: func(_ any, k key) string { return string(k.bytes) },
}

var adyenItems = eachItem{
	list: "notificationItems", field: "NotificationRequestItem.additionalData.hmacSignature", what: "HMAC-SHA256", key: hexKey,
	expect: func(item any, k key) string {
		signed := []string{
			"pspReference", "originalReference", "merchantAccountCode", "merchantReference",
			"amount.value", "amount.currency", "eventCode", "success",
		}
		for i, path := range signed {
			signed[i] = spell(dig(item, "NotificationRequestItem."+path))
		}
		return Base64.encode(SHA256.mac(k, []byte(strings.Join(signed, ":"))))
	},
}

func (e eachItem) String() string {
	return fmt.Sprintf("%s in each item's %s", e.what, e.name())
}

func (e eachItem) name() string { return e.field[strings.LastIndex(e.field, ".")+1:] }

func (e eachItem) prepare() (method, error) { return e, nil }

func (e eachItem) parseKey(secret string) (key, error) { return e.key(secret) }

func (e eachItem) items(m *message) ([]any, error) {
	items, _ := m.value(e.list).([]any)
	if len(items) == 0 {
		return nil, absentError("items in field ." + e.list)
	}
	return items, nil
}

func (e eachItem) verify(m *message, keys []key) error {
	items, err := e.items(m)
	for i, item := range items {
		offered := spell(dig(item, e.field))
		if offered == "" {
			return fmt.Errorf("missing %s in item %d", e.name(), i+1)
		}
		if !slices.ContainsFunc(keys, func(k key) bool { return hmac.Equal([]byte(offered), []byte(e.expect(item, k))) }) {
			return wrongSecret(fmt.Sprintf("%s in item %d", e.name(), i+1), keys)
		}
	}
	return err
}

func (e eachItem) sign(m *message, k key) error {
	items, err := e.items(m)
	for i, item := range items {
		if err := m.setField(fmt.Sprintf("%s.%d.%s", e.list, i, e.field), e.expect(item, k)); err != nil {
			return err
		}
	}
	return err
}

func (eachItem) caveat() string { return "" }
