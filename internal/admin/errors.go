package admin

import (
	"errors"
	"fmt"
	"net/http"

	"relay/internal/service"
)

// Error is the body of every answer but a 200.
type Error struct {
	// Status is the answer's HTTP status.
	Status int `json:"status"`
	// Message says what went wrong, for a person to read.
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// refuse returns an error that a handler answers with the given status.
// Commands treat a 400 as a usage error.
func refuse(status int, format string, args ...any) error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func (a *api) writeError(w http.ResponseWriter, r *http.Request, err error) {
	err = service.CauseOfFailure(r.Context(), err)
	answer, refused := errors.AsType[*Error](err)
	if !refused {
		answer = &Error{Status: service.StatusOf(err), Message: err.Error()}
	}
	if answer.Status == http.StatusInternalServerError && r.Context().Err() == nil {
		a.logger.Error("API call failed", "route", r.Pattern, "error", err)
	}
	_ = writeJSON(w, answer.Status, answer) // an Error always marshals
}
