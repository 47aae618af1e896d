package provider

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/sjson"

	"relay/internal/payload"
	"relay/internal/webhook"
)

// message is a request while it is verified or signed.
type message struct {
	req     *webhook.Request
	payload *payload.Payload
	base    string
	// target replaces the request's own URL when signing for a destination.
	target string
	// proof stands in for the credentials of a stored request.
	proof *proof

	reading reading
	// matched is the key that verified a signature.
	matched key
}

// reading is a set of departures from the plain way to build the signed text,
// for points on which senders differ.
type reading uint8

const (
	// inflated signs a compressed body as it was before compression.
	inflated reading = 1 << iota
	// otherPort signs the URL without its port, or with the one implied.
	otherPort
	allReadings = inflated | otherPort
)

func (m *message) header(name string) string {
	if values := m.req.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (m *message) compressed() bool { return m.header("Content-Encoding") != "" }

func (m *message) body() []byte {
	if m.reading&inflated != 0 {
		return m.payload.Bytes()
	}
	return m.req.Body
}

func (m *message) isForm() bool {
	mediaType, _, _ := strings.Cut(m.header("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), "application/x-www-form-urlencoded")
}

func (m *message) url() string {
	if m.target != "" {
		return m.target
	}
	address := m.req.Origin
	if m.reading&otherPort != 0 {
		address = togglePort(address)
	}
	address += m.base + m.req.Path
	if m.req.Query != "" {
		address += "?" + m.req.Query
	}
	return address
}

func togglePort(origin string) string {
	parsed, err := url.Parse(origin)
	switch {
	case err != nil:
		return origin
	case parsed.Port() != "":
		parsed.Host = strings.TrimSuffix(parsed.Host, ":"+parsed.Port())
	case parsed.Scheme == "https":
		parsed.Host += ":443"
	default:
		parsed.Host += ":80"
	}
	return parsed.String()
}

func (m *message) query() url.Values {
	values, _ := payload.ParseQuery(m.req.Query) // a query with too many fields counts as empty
	return values
}

// value returns what the body holds at a dotted path, or nil. It reads the
// value that rules see, so that a repeated key cannot show each a different body.
func (m *message) value(path string) any {
	wanted := payload.Everything
	for _, name := range slices.Backward(strings.Split(path, ".")) {
		wanted = &payload.Selection{Fields: map[string]*payload.Selection{name: wanted}}
	}
	root, err := m.payload.Document().Select(wanted)
	if err != nil {
		return nil
	}
	return dig(root, path)
}

func (m *message) field(path string) string { return spell(m.value(path)) }

func dig(value any, path string) any {
	for name := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		value = object[name]
	}
	return value
}

// spell gives a JSON scalar as text, and anything else as "".
func spell(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case json.Number:
		return value.String()
	case bool:
		return strconv.FormatBool(value)
	}
	return ""
}

// setField writes value into the JSON body, and leaves its other bytes alone.
func (m *message) setField(path string, value any) error {
	if m.payload.JSON() == nil || m.compressed() {
		return fmt.Errorf("cannot set .%s: the body is not plain JSON", path)
	}
	body, err := sjson.SetBytes(m.payload.JSON(), path, value)
	if err != nil {
		return fmt.Errorf("cannot set .%s: %w", path, err)
	}
	m.req.Body = body
	m.payload, err = payload.Of(m.req)
	return err
}
