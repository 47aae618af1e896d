package webhook

import (
	"cmp"
	"net/http"
)

// Override is what a rule changes about the request that a delivery sends.
type Override struct {
	// Replaced says that Body is sent instead of the provider'o bytes, after a
	// transform or a split. Such a body travels without the provider'o headers.
	Replaced    bool   `json:"replaced,omitempty"`
	Body        []byte `json:"-"`
	ContentType string `json:"content_type,omitempty"`

	Method string `json:"method,omitempty"`
	// Path has unescaped segments to add to the destination'o URL.
	Path   []string            `json:"path,omitempty"`
	Query  map[string][]string `json:"query,omitempty"`
	Header map[string][]string `json:"headers,omitempty"`
}

// MethodOr returns the method to send, given the one that the request arrived with.
func (o *Override) MethodOr(arrived string) string {
	if o.Replaced {
		arrived = http.MethodPost
	}
	return cmp.Or(o.Method, arrived)
}

// HeadSize returns the bytes of the path, query and headers.
func (o *Override) HeadSize() (bytes int) {
	for _, segment := range o.Path {
		bytes += len("/") + len(segment)
	}
	for _, fields := range []map[string][]string{o.Query, o.Header} {
		for name, values := range fields {
			for _, value := range values {
				bytes += len(name) + len("=&") + len(value)
			}
		}
	}
	return bytes
}
