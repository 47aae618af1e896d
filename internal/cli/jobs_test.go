package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/replay"
)

func TestAJobsLabelFitsItsCount(t *testing.T) {
	t.Parallel()
	var screen strings.Builder
	bar, job := newBar(&screen), replay.Job{State: replay.Selecting}
	drawJob(bar, job)
	require.Contains(t, screen.String(), "selecting")

	job.State, job.Queued, job.Ended.Delivered = replay.Sending, 3, 1
	drawJob(bar, job)
	require.Regexp(t, `sending[^\r]*1/3`, screen.String())

	job.State, job.Ended.Delivered = replay.Done, 3
	drawJob(bar, job)
	require.NotContains(t, screen.String(), "done")
}
