// Package e2e tests the built binary from the outside, on both databases.
package e2e

import (
	"testing"

	"relay/internal/testenv/relaytest"
)

func TestMain(m *testing.M) { relaytest.Main(m) }
