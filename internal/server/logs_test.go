package server

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAFloodOfLinesIsThinnedAndCounted(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		logger := thinned(slog.New(slog.NewTextHandler(&log, nil))).With("node", "a")
		for i := range 5003 {
			destination := "billing"
			switch i {
			case 5000:
				destination = "search"
				logger.Info("another line", "destination", "billing")
			case 5002:
				time.Sleep(logInterval)
			}
			logger.Warn("failed", "destination", destination)
		}
		lines := strings.Split(strings.TrimSpace(log.String()), "\n")
		require.Len(t, lines, logBurst+3)
		require.Contains(t, lines[logBurst], "another line")
		require.Contains(t, lines[logBurst+1], "destination=search")
		require.Contains(t, lines[logBurst+2], "destination=billing left_out=4981")
	})
}
