package webhook

import "strings"

// Cause returns the part of a reason that failures can be grouped by. That is all of it, except that
// a redirect loses its target, which may differ for each event and may hold a redacted value.
func (c Code) Cause(reason string) string {
	if c.Status()/100 == 3 {
		return c.Text()
	}
	return reason
}

// Cause is what a delivery has in common with others that failed in the same way.
func (d *Delivery) Cause() string { return d.Code.Cause(d.Reason) }

// quoting has the codes whose reason may hold the words of a broker or a service. A pull worker's come with any status.
var quoting = map[Code]bool{
	CodeSuccessWhen: true, CodeTooLarge: true, CodeUnfit: true, CodeUnroutable: true, CodeDenied: true,
	CodeBroker: true, CodeBadRequest: true, CodeOther: true,
}

// MayQuote reports whether a reason may repeat what was sent, as an answer may.
func (c Code) MayQuote(reason string) bool {
	switch strings.TrimPrefix(reason, c.Text()) {
	case "", " (not retried)", " (no retries left)":
		return false
	}
	return quoting[c] || c.Status() != 0
}

// Unquoted returns a reason that is fit for the log, which no redaction, erasure or encryption reaches.
func (c Code) Unquoted(reason string) string {
	if c.MayQuote(reason) {
		return c.Text()
	}
	return reason
}
