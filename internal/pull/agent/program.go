package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"relay/internal/payload"
	"relay/internal/pull"
)

// TokenVariable holds the pull token, which a program does not inherit.
const TokenVariable = "RELAY_PULL_TOKEN"

// variables maps each of a program's variables to its header, whose value is printable ASCII whatever the event holds.
var variables = map[string]string{
	"IDEMPOTENCY_KEY": "Idempotency-Key", "RELAY_EVENT_ID": "Relay-Event-Id", "RELAY_EVENT_TYPE": "Relay-Event-Type",
	"RELAY_SOURCE": "Relay-Source", "RELAY_ATTEMPT": "Relay-Attempt", "RELAY_REPLACES": "Relay-Replaces",
}

// Program returns a target that runs a command, without a shell, with the body on its standard input.
// All that it prints is also copied to log.
func Program(line []string, log io.Writer) (Target, error) {
	if _, err := exec.LookPath(line[0]); err != nil {
		return nil, err
	}
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.EqualFold(name, TokenVariable)
	})
	return func(ctx context.Context, message *pull.Message) pull.Result {
		body, err := payload.New(message.Headers, message.Body, math.MaxInt32)
		if err != nil {
			return pull.Result{Status: http.StatusInternalServerError, Problem: "cannot decompress the body: " + err.Error()}
		}
		output := &outputStart{limit: message.AnswerLimit, log: log}
		command := exec.CommandContext(ctx, line[0], line[1:]...)
		command.Stdin, command.Stdout, command.Stderr, command.Env = bytes.NewReader(body.Bytes()), output, output, slices.Clone(inherited)
		for variable, header := range variables {
			command.Env = append(command.Env, variable+"="+message.Headers.Get(header))
		}
		command.WaitDelay = time.Second // a process that it leaves running may keep the pipes open
		endAsGroup(command)

		began := time.Now()
		err = command.Run()
		output.endLine()
		result := pull.Result{Status: http.StatusOK, Answer: string(output.kept)}
		switch state := command.ProcessState; {
		case state != nil && state.Success():
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			result.Status, result.Problem = http.StatusGatewayTimeout, fmt.Sprintf("the program was ended after %s, at its timeout", time.Since(began).Round(100*time.Millisecond))
		case state == nil:
			result.Status, result.Problem = http.StatusBadGateway, "cannot start the program: "+err.Error()
		default:
			result.Status, result.Problem = http.StatusInternalServerError, "the program failed: "+state.String()
		}
		return result
	}, nil
}

// outputStart keeps the start of what is written to it.
type outputStart struct {
	kept  []byte
	limit int
	log   io.Writer
	// midLine says that the log's last line has not ended.
	midLine bool
}

func (o *outputStart) Write(text []byte) (int, error) {
	o.kept = append(o.kept, text[:min(len(text), max(o.limit-len(o.kept), 0))]...)
	_, _ = o.log.Write(text) // a broken log must not fail the program
	o.midLine = !bytes.HasSuffix(text, []byte("\n"))
	return len(text), nil
}

// endLine keeps the next thing that is printed off the program's last line.
func (o *outputStart) endLine() {
	if o.midLine {
		_, _ = io.WriteString(o.log, "\n")
	}
}
