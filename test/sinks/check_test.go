package sinks_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/rules"
	"relay/internal/sink/kinds"
	"relay/internal/webhook"
	"relay/test/sinks/servers"
)

// slips turn a target's keys into those of a destination that cannot work.
var slips = map[rules.Kind][]struct {
	right, wrong string
	code         webhook.Code
}{
	rules.KindKafka: {{"topic: hooks", "topic: absent", webhook.CodeUnroutable}},
	rules.KindNATS:  {{"hooks.shop", "absent", webhook.CodeUnroutable}},
	rules.KindSQS:   {{"hooks.fifo", "absent", webhook.CodeUnroutable}},
	rules.KindAMQP: {
		{"exchange: hooks", "exchange: absent", webhook.CodeUnroutable},
		{"exchange: hooks, routing_key: shop", "routing_key: absent", webhook.CodeUnroutable},
		{":guest@", ":wrong-password@", webhook.CodeDenied},
	},
	rules.KindRiver: {
		{"queue:", "schema: absent, queue:", webhook.CodeUnroutable},
		{"postgres://postgres:", "postgres://postgres:wrong-password", webhook.CodeDenied},
	},
}

// checkSendsNothing makes the checks of `relay doctor`.
func (s *suite) checkSendsNothing(t *testing.T) {
	before := len(s.received())
	result := kinds.Check(t.Context(), servers.Destination(t, s.Keys()))
	require.True(t, result.Success, result.Attempt.Problem)
	for _, slip := range slips[s.name] {
		to := servers.Destination(t, strings.Replace(s.Keys(), slip.right, slip.wrong, 1))
		// The second look shows that the first created nothing.
		for range 2 {
			attempt := kinds.Check(t.Context(), to).Attempt
			require.Equal(t, slip.code, attempt.Code, attempt.Problem)
			require.NotContains(t, attempt.Problem, "wrong-password")
		}
	}
	require.Len(t, s.received(), before)
}
