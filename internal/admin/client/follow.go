package client

import (
	"context"
	"errors"
	"net/http"
	"time"

	"relay/internal/admin"
	"relay/internal/backoff"
)

// How long [Follow] waits when there is nothing new, and when the relay is away.
const (
	pollEvery  = 200 * time.Millisecond
	retryEvery = time.Second
)

// Follow calls poll until ctx ends or poll fails for good: at once while it
// reports more, and otherwise after a pause. It rides out a relay that is
// stopped or whose database is away, and tells notice when that starts and ends.
func Follow(ctx context.Context, notice func(string), poll func() (more bool, err error)) error {
	for away := false; ; {
		more, err := poll()
		refusal, refused := errors.AsType[*admin.Error](err)
		wait := pollEvery
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, ErrUnreachable), refused && refusal.Status >= http.StatusInternalServerError:
			if !away {
				notice("Lost the relay, and will go on from here when it is back.")
			}
			away, wait = true, retryEvery
		case err != nil:
			return err
		case away:
			notice("The relay is back.")
			away = false
			fallthrough
		default:
			if more {
				continue
			}
		}
		if !backoff.Sleep(ctx, wait) {
			return nil
		}
	}
}
