package transform

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// sha256Hex is the jq function sha256, for an ID made from part of a payload.
func sha256Hex(input any, _ []any) any {
	text, ok := input.(string)
	if !ok {
		return fmt.Errorf("sha256 needs a string, not %s: put tojson before it", Kind(input))
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
