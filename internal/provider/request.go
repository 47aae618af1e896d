package provider

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/sjson"

	"relay/internal/payload"
	"relay/internal/webhook"
)

// request is a [webhook.Request] with the state that verifying or signing it needs.
type request struct {
	req     *webhook.Request
	payload *payload.Payload
	base    string
	// target replaces the request's own URL when signing for a destination.
	target string
	// proof takes the place of the credentials that were removed from a stored request.
	proof *proof

	// item, if set, is the part of a batch that fields are read from.
	item *item

	// identity has the private key, if signing needs one. id is the value for signed headers that a new request lacks.
	identity Identity
	id       string

	variant variant
	matched match
}

// item is one element of a batch. path is the prefix of its fields' paths in the body.
type item struct {
	value any
	path  string
}

// match is the scheme and the key that verified a signature.
type match struct {
	signer *signer
	key    key
}

// variant is a set of flags for the details in which senders build the signed text differently. Each combination is tried.
type variant uint8

const (
	// decompressed signs a compressed body as it was before compression.
	decompressed variant = 1 << iota
	// otherPort signs the URL without its port if it has one, and with the default port if it has none.
	otherPort
	allVariants = decompressed | otherPort
)

func (r *request) header(name string) string {
	if values := r.req.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (r *request) compressed() bool { return r.header("Content-Encoding") != "" }

func (r *request) body() []byte {
	if r.variant&decompressed != 0 {
		return r.payload.Bytes()
	}
	return r.req.Body
}

func (r *request) isForm() bool {
	mediaType, _, _ := strings.Cut(r.header("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), "application/x-www-form-urlencoded")
}

func (r *request) url() string {
	if r.target != "" {
		return r.target
	}
	address := r.req.Origin
	if r.variant&otherPort != 0 {
		address = togglePort(address)
	}
	address += r.base + r.req.Path
	if r.req.Query != "" {
		address += "?" + r.req.Query
	}
	return address
}

// pathAndQuery returns the URL without its scheme and host.
func (r *request) pathAndQuery() string {
	address, err := url.Parse(r.url())
	if err != nil {
		return ""
	}
	return address.RequestURI()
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

func (r *request) query() url.Values {
	values, _ := payload.ParseQuery(r.req.Query) // a query with too many fields counts as empty
	return values
}

// value returns what the body holds at a dotted path, or nil. It decodes as the rules do, so that a repeated JSON key cannot
// show one value to the verifier and another to the rules.
func (r *request) value(path string) any {
	if r.item != nil {
		return valueAt(r.item.value, path)
	}
	wanted := payload.Everything
	for _, name := range slices.Backward(strings.Split(path, ".")) {
		wanted = &payload.Selection{Fields: map[string]*payload.Selection{name: wanted}}
	}
	root, err := r.payload.Document().Select(wanted)
	if err != nil {
		return nil
	}
	return valueAt(root, path)
}

func (r *request) field(path string) string { return scalarText(r.value(path)) }

// valueAt follows a dotted path through JSON objects, and returns nil if it leads nowhere.
func valueAt(value any, path string) any {
	for name := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		value = object[name]
	}
	return value
}

// scalarText returns a JSON string, number or boolean as text, and anything else as "".
func scalarText(value any) string {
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

// setField writes value into a new copy of a JSON or form body, and leaves its other bytes alone.
func (r *request) setField(path string, value any) (err error) {
	var body []byte
	whole := path
	if r.item != nil {
		whole = r.item.path + path
	}
	switch {
	case r.compressed():
		err = errors.New("the body is compressed")
	case r.payload.JSON() != nil:
		body, err = sjson.SetBytes(r.payload.JSON(), whole, value)
	case r.isForm() && !strings.Contains(whole, "."):
		body = []byte(withPair(string(r.req.Body), whole, scalarText(value)))
	case r.isForm():
		return absentError("field ." + path) // another scheme may suit a form
	default:
		err = errors.New("the body is neither JSON nor a form")
	}
	if err != nil {
		return fmt.Errorf("cannot set .%s: %w", path, err)
	}
	r.req.Body = body
	if r.payload, err = payload.Of(r.req); err != nil || r.item == nil {
		return err
	}
	return r.item.set(path, value)
}

// set repeats in the decoded item a change that was made to the body.
func (it *item) set(path string, value any) error {
	text, err := json.Marshal(it.value)
	if err == nil {
		text, err = sjson.SetBytes(text, path, value)
	}
	if err == nil {
		it.value, err = payload.FromJSON(text).Select(payload.Everything)
	}
	return err
}
