package webhook

import (
	"fmt"
	"io"
)

// Hidden stands where a secret or a redacted value would be shown.
const Hidden = "[hidden]"

// Secret is text that hides itself when printed, logged or marshalled.
// Convert it to a string only where it is used.
type Secret string

// Format hides the secret from every fmt verb.
func (Secret) Format(w fmt.State, _ rune) { _, _ = io.WriteString(w, Hidden) }

// MarshalText hides the secret from JSON, YAML and slog.
func (Secret) MarshalText() ([]byte, error) { return []byte(Hidden), nil }
