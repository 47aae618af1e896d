package broker

import (
	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/webhook"
)

// Check runs look, and reports its result as [Send] does for an attempt. look sends no message, and says what it has confirmed.
func Check(to *rules.Destination, look func() (confirmed string, err error)) sink.Result {
	confirmed, err := look()
	if err != nil {
		return failure(err, to)
	}
	return sink.Result{Success: true, Attempt: webhook.Attempt{Answer: []byte(confirmed)}}
}
