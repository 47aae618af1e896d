package sinks_test

import (
	"crypto/rand"
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/sink"
	"relay/internal/webhook"
	"relay/test/sinks/servers"
)

func requireDelivered(t *testing.T, keys string) {
	t.Helper()
	result := servers.Sender(t, keys)(servers.NewMessage("{}"))
	require.True(t, result.Success, result.Attempt.Problem)
}

func requireOutage(t *testing.T, keys string, want webhook.Code) {
	t.Helper()
	result := servers.Sender(t, keys)(servers.NewMessage("{}"))
	require.Equal(t, want, result.Attempt.Code, result.Attempt.Problem)
	require.Equal(t, sink.Result{Attempt: result.Attempt, Unreachable: true}, result)
	require.NotContains(t, result.Attempt.Problem, "-password")
}

// noise returns text that no broker can compress to much less than size bytes.
func noise(size int) string {
	random := make([]byte, size)
	rand.Read(random)
	return base64.StdEncoding.EncodeToString(random)[:size]
}
