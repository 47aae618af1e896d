package store

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCleanedTextKeepsToItsLimit(t *testing.T) {
	t.Parallel()
	require.LessOrEqual(t, len(cleanText(strings.Repeat("\x00a\xff", maxReason), maxReason)), maxReason+len("…"))
}
