package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"relay/internal/admin"
	"relay/internal/admin/client"
	"relay/internal/backoff"
	"relay/internal/replay"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newJobsCommand, newCancelCommand) }

var jobListing = listing[replay.Job]{
	"jobs", []string{"ID", "STARTED", "STATE", "ENDED", "BY", "ACTION"},
	func(job replay.Job) []string {
		return []string{job.ID, terminal.Time(job.StartedAt), string(job.State), fmt.Sprintf("%d/%d", job.Ended.Total(), job.Queued), job.StartedBy, job.Summary}
	},
}

func newJobsCommand() *cobra.Command {
	return callsAPI(&cobra.Command{
		Use:   "jobs [JOB]",
		Short: "List replays, discards and erasures, or follow one",
		Long: `A replay, a discard or an erasure runs on the server as a job.
Without JOB, this lists the jobs. With JOB, it shows that job's progress.`,
		GroupID: groupAct,
		Example: "  relay jobs\n  relay jobs job_0657d1c2a4f3b0",
		Args:    cobra.MaximumNArgs(1),
	}, func(command *cobra.Command, api *client.Client, args []string) error {
		if len(args) > 0 {
			return callAndFollow(command, api, http.MethodGet, args[0], "")
		}
		var jobs admin.Jobs
		if err := api.Get(command.Context(), "/jobs", nil, &jobs); err != nil {
			return err
		}
		if len(jobs.Items) == 0 && !wantsJSON(command) {
			command.PrintErrln("No jobs yet.")
		}
		return jobListing.printer(command)(jobs.Items)
	})
}

func newCancelCommand() *cobra.Command {
	return callsAPI(&cobra.Command{
		Use:   "cancel JOB",
		Short: "Stop a replay, a discard or an erasure",
		Long: `Stops a job, and takes back any of its deliveries that are still waiting.
It cannot undo what the job has already sent, discarded or erased.`,
		GroupID: groupAct,
		Example: "  relay cancel job_0657d1c2a4f3b0",
		Args:    cobra.ExactArgs(1),
	}, func(command *cobra.Command, api *client.Client, args []string) error {
		return callAndFollow(command, api, http.MethodPost, args[0], "/cancel")
	})
}

func callAndFollow(command *cobra.Command, api *client.Client, method, id, verb string) error {
	if strings.Trim(id, " .") == "" {
		return misuse("the job's ID is empty")
	}
	var job replay.Job
	if err := api.Call(command.Context(), method, "/jobs/"+url.PathEscape(id)+verb, nil, &job); err != nil {
		return err
	}
	return followJob(command, api, job, false)
}

// followJob shows a job's progress until it has nothing left to do but wait, or else only until it has queued everything.
func followJob(command *cobra.Command, api *client.Client, job replay.Job, onlyQueue bool) error {
	const quickPoll, slowPoll = 10 * time.Millisecond, 250 * time.Millisecond
	ctx, bar, told := command.Context(), newJobBar(), ""
	for pause := quickPoll; job.State == replay.Selecting || job.State == replay.Cancelling || job.State == replay.Sending && !onlyQueue; pause = min(2*pause, slowPoll) {
		backoff.Sleep(ctx, pause)
		var next replay.Job
		err := api.Get(ctx, "/jobs/"+job.ID, nil, &next)
		if err != nil {
			_ = bar.Clear() // the bar is only for the eye
			if ctx.Err() != nil {
				err = errors.New("interrupted")
			}
			return fmt.Errorf("%w\nThe job goes on in the server, after a restart too.\n  To follow it: relay jobs %[2]s\n  To stop it:   relay cancel %[2]s", err, job.ID)
		}
		if job = next; job.Problem != "" && job.Problem != told {
			_ = bar.Clear()
			told = job.Problem
			command.PrintErrln("The job reports:", terminal.Line(told))
		}
		drawJob(bar, job)
	}
	_ = bar.Clear()
	return printJob(command, job)
}

// drawJob never fills the bar, which would end it while more may yet be queued. The label changes only with the
// count, so that "done" does not stand beside an old one.
func drawJob(bar *progressbar.ProgressBar, job replay.Job) {
	if job.Ended.Total() < job.Queued {
		bar.ChangeMax64(job.Queued)
		_ = bar.Set64(job.Ended.Total())
	} else if job.State != replay.Selecting {
		return
	}
	bar.Describe(string(job.State))
}

func newJobBar() *progressbar.ProgressBar {
	if term.IsTerminal(int(os.Stderr.Fd())) {
		return newBar(os.Stderr)
	}
	return newBar(io.Discard)
}

func newBar(out io.Writer) *progressbar.ProgressBar {
	return progressbar.NewOptions64(1, progressbar.OptionSetWriter(out), progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(true))
}

func printJob(command *cobra.Command, job replay.Job) error {
	if wantsJSON(command) {
		return terminal.JSON(command.OutOrStdout(), job)
	}
	page := &terminal.Outline{}
	if job.State == replay.Selecting {
		page.Line(0, "Started %[1]s. To follow it: relay jobs %[1]s", job.ID)
	} else {
		outlineCounts(page, job.Counts)
		outlineEnd(page, job)
	}
	_, err := fmt.Fprint(command.OutOrStdout(), page)
	return err
}

func outlineEnd(page *terminal.Outline, job replay.Job) {
	var parts []string
	add := func(n int64, what string) {
		if n > 0 && job.Verb == replay.Replay {
			parts = append(parts, humanize.Comma(n)+" "+what)
		}
	}
	add(job.Ended.Delivered, "delivered")
	add(job.Ended.Failed, "failed")
	add(job.Ended.Skipped, "skipped")
	add(job.Ended.Discarded, "discarded")
	add(job.Ended.Cancelled, "taken back")
	add(job.Queued-job.Ended.Total(), "pending")
	word := map[replay.State]string{replay.Sending: "Queued", replay.Waiting: "Queued", replay.Cancelled: "Cancelled", replay.Done: "Done"}[job.State]
	switch {
	case parts != nil:
		page.Line(0, "%s: %s.", word, strings.Join(parts, ", "))
	case job.Counts.Acting() > 0 || job.State == replay.Cancelled:
		page.Line(0, "%s.", word)
	}
	if job.State == replay.Waiting {
		page.Line(0, "To see what they wait for: relay deliveries --status pending")
		page.Line(0, "To take them back: relay cancel %s", job.ID)
	}
}
