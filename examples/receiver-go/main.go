// Command receiver-go credits each payment that the relay delivers exactly once.
// It reads DATABASE_URL (PostgreSQL), SIGNING_SECRET and PORT.
package main

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const balancesTable = `CREATE TABLE IF NOT EXISTS balances (customer text PRIMARY KEY, cents bigint NOT NULL)`

func main() { log.Fatal(run()) }

func run() error {
	verifier, err := standardwebhooks.NewWebhook(os.Getenv("SIGNING_SECRET"))
	if err != nil {
		return fmt.Errorf("SIGNING_SECRET: %w", err)
	}
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(10)
	if _, err := db.Exec(claimsTable + ";" + balancesTable); err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.Handle("POST /webhooks", receive(db, verifier, credit))
	listener, err := net.Listen("tcp", "127.0.0.1:"+cmp.Or(os.Getenv("PORT"), "3000"))
	if err != nil {
		return err
	}
	fmt.Printf("listening on http://%s\n", listener.Addr())
	return (&http.Server{Handler: mux, ReadTimeout: 30 * time.Second}).Serve(listener)
}

// credit would do harm if it ran twice.
func credit(ctx context.Context, tx *sql.Tx, body []byte) error {
	var payment struct {
		Customer *string `json:"customer"`
		Cents    *int64  `json:"cents"`
	}
	if err := json.Unmarshal(body, &payment); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO balances (customer, cents) VALUES ($1, $2)
		ON CONFLICT (customer) DO UPDATE SET cents = balances.cents + excluded.cents`, payment.Customer, payment.Cents)
	return err
}
