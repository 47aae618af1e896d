package ingest

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"relay/internal/provider"
	"relay/internal/webhook"
)

// lingerTime is how long the rest of a refused body is read and thrown away.
const lingerTime = 5 * time.Second

// answer is what the sender gets. A refusal gives only a short cause: the reason is for the operator.
type answer struct {
	status int
	header http.Header
	body   string
}

var jsonHeader = http.Header{"Content-Type": {"application/json"}}

var (
	notFound   = refusal(http.StatusNotFound, "no such URL")
	unverified = refusal(http.StatusUnauthorized, "the signature or token was not accepted")
	notAllowed = refusal(http.StatusUnauthorized, "this address may not send here")
	looping    = refusal(http.StatusBadRequest, "the event is in a loop")
	brokenBody = refusal(http.StatusBadRequest, "the body is cut short or wrongly compressed")
	tooLarge   = refusal(http.StatusRequestEntityTooLarge, "the body is too large")
	badMethod  = refusal(http.StatusMethodNotAllowed, "this method is not taken here")
	tooMany    = refusal(http.StatusTooManyRequests, "too many requests")

	notStored  = refusal(http.StatusServiceUnavailable, "not stored: try again").with("Retry-After", "5")
	overloaded = refusal(http.StatusServiceUnavailable, "too busy: try again").with("Retry-After", "5")
	noKey      = refusal(http.StatusServiceUnavailable, "cannot verify now: try again").with("Retry-After", "5")
	tooSlow    = refusal(http.StatusServiceUnavailable, "the body came too slowly: try again").with("Retry-After", "5")
)

// refusal takes a cause that needs no escaping in JSON.
func refusal(status int, cause string) answer {
	return answer{status, jsonHeader, `{"error":"` + cause + `"}` + "\n"}
}

func (a answer) with(name, value string) answer {
	a.header = a.header.Clone()
	a.header.Set(name, value)
	return a
}

// refusalOfBody returns the answer to an error in reading or decompressing a body.
func refusalOfBody(err error) answer {
	switch {
	case errors.Is(err, errTooLarge):
		return tooLarge
	case errors.Is(err, errNoRoom):
		return overloaded
	case errors.Is(err, errTooSlow):
		return tooSlow
	}
	return brokenBody
}

// receipt answers a stored request, with reply if there is one.
func receipt(req *webhook.Request, reply *provider.Reply) answer {
	if reply != nil {
		return answer{cmp.Or(reply.Status, http.StatusOK), reply.Header, reply.Body}
	}
	status := string(req.Status)
	if req.Status == webhook.Duplicate {
		status = "duplicate-ignored"
	}
	return answer{http.StatusOK, jsonHeader, `{"status":"` + status + `","id":"` + req.ID.Request() + `"}` + "\n"}
}

func (a *arrival) answer(with answer) {
	header := a.w.Header()
	for name, values := range with.header {
		header[name] = values
	}
	// HTTP/2 ends only the one stream, and the sender still gets the answer.
	unread := !a.bodyRead && a.r.ContentLength != 0 && a.r.ProtoMajor < 2
	if unread {
		header.Set("Connection", "close")
		header.Set("Content-Length", strconv.Itoa(len(with.body)))
	}
	a.w.WriteHeader(with.status)
	// From here on an error means that the sender has gone, and there is nobody to tell.
	_, _ = io.WriteString(a.w, with.body)
	if unread {
		// Many senders read the answer only once they have sent everything. To
		// close before that would show them a reset in its place.
		control := http.NewResponseController(a.w)
		_ = control.Flush()
		_ = control.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, a.r.Body)
	}
}
