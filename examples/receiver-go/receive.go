package main

import (
	"context"
	"database/sql"
	"io"
	"log"
	"net/http"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const maxBody = 1 << 20

const claimsTable = `CREATE TABLE IF NOT EXISTS webhook_claims (
	key        text PRIMARY KEY,
	claimed_at timestamptz NOT NULL DEFAULT now()
)`

// An effect is what a delivery does. It writes through tx alone.
type effect func(ctx context.Context, tx *sql.Tx, body []byte) error

// receive returns a handler that applies an effect once for each delivery, however often it arrives.
func receive(db *sql.DB, verifier *standardwebhooks.Webhook, apply effect) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		// The signature covers Webhook-Id, which is a copy of the key.
		key := r.Header.Get("Idempotency-Key")
		if verifier.Verify(body, r.Header) != nil || key != r.Header.Get("Webhook-Id") {
			http.Error(w, "bad signature", http.StatusUnauthorized)
			return
		}
		if err := once(r.Context(), db, key, body, apply); err != nil {
			log.Printf("delivery %s: %v", key, err)
			http.Error(w, "not handled", http.StatusInternalServerError) // the relay will try again
		}
	}
}

// once commits the claim and the effect together, or neither. A repeat that
// arrives meanwhile waits at the insert to see which.
func once(ctx context.Context, db *sql.DB, key string, body []byte, apply effect) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit

	claim, err := tx.ExecContext(ctx, `INSERT INTO webhook_claims (key) VALUES ($1) ON CONFLICT DO NOTHING`, key)
	if err != nil {
		return err
	}
	if claimed, err := claim.RowsAffected(); err != nil || claimed == 0 {
		return err // a repeat gets a 200 too
	}
	if err := apply(ctx, tx, body); err != nil {
		return err
	}
	return tx.Commit()
}
