package service

import (
	"context"
	"errors"
	"net/http"

	"relay/internal/auth"
	"relay/internal/db"
	"relay/internal/history"
	"relay/internal/rekey"
	"relay/internal/store"
)

// ErrCredentials means that a token, a key, a link or a session is not valid.
var ErrCredentials = auth.ErrCredentials

// StatusOf returns the HTTP status that an operation's error stands for.
func StatusOf(err error) int {
	switch {
	case errors.As(err, new(history.InvalidError)):
		return http.StatusBadRequest
	case errors.Is(err, ErrCredentials):
		return http.StatusUnauthorized
	case errors.As(err, new(ForbiddenError)):
		return http.StatusForbidden
	case errors.As(err, new(history.NotFoundError)), errors.Is(err, store.ErrNoCatch):
		return http.StatusNotFound
	case errors.Is(err, db.ErrNotSQLite), errors.Is(err, rekey.ErrNoKey):
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}

// CauseOfFailure returns [ErrCredentials] for a call that was cut short because they were revoked, and else err.
func CauseOfFailure(ctx context.Context, err error) error {
	if errors.Is(context.Cause(ctx), ErrCredentials) {
		return ErrCredentials
	}
	return err
}
