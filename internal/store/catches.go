package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

const (
	// CatchPrefix starts the source name of a catch URL's captures. No source of the rules can have it.
	CatchPrefix = "catch:"
	// adoptionGrace is how long an adopted URL still records, on nodes that do not have the new rules yet.
	adoptionGrace = 10 * time.Minute
	// captureStep is how many captures one transaction moves or deletes.
	captureStep = 100
)

// ErrNoCatch means that a catch URL was never made, or has expired or been deleted.
var ErrNoCatch = errors.New("no such catch URL")

// CatchFullError means that a catch URL has had all the hits that its rate allows.
type CatchFullError struct{ Wait time.Duration }

func (e CatchFullError) Error() string { return fmt.Sprintf("the catch URL is full for %s", e.Wait) }

// Catch is a URL, /h/TOKEN, that records every hit.
type Catch struct {
	// Name is the source of its captures. It says nothing of the token.
	Name      string
	Token     webhook.Secret
	CreatedAt time.Time
	// ExpiresAt is zero for never.
	ExpiresAt time.Time
	// Limit hits are taken in each Period, counted from the first, across all nodes.
	Limit  int64
	Period time.Duration
	// Captures is set by [Store.Catches] alone.
	Captures int64

	adopter     string
	periodStart time.Time
	hits        int64
}

const catchColumns = `name, token, created_at, expires_at, hit_limit, period, adopter, period_start, hits`

func (c *Catch) fields(codec *Codec) []any {
	return []any{
		&c.Name, codec.TextInto((*string)(&c.Token)), TimeInto(&c.CreatedAt), TimeInto(&c.ExpiresAt), &c.Limit, durationColumn{&c.Period},
		&c.adopter, TimeInto(&c.periodStart), &c.hits,
	}
}

const selectCatch = `SELECT ` + catchColumns + ` FROM catches WHERE hash = $1`

func hashToken(token webhook.Secret) []byte {
	hash := sha256.Sum256([]byte(token))
	return hash[:]
}

// hit counts one more hit at now, or says why it cannot be taken.
func (c *Catch) hit(now time.Time) error {
	if c.Name == "" || !c.ExpiresAt.IsZero() && !now.Before(c.ExpiresAt) {
		return ErrNoCatch
	}
	left := c.periodStart.Add(c.Period).Sub(now)
	if left <= 0 {
		c.periodStart, c.hits = now, 0
	}
	if c.hits >= c.Limit {
		return CatchFullError{left}
	}
	c.hits++
	return nil
}

// NewCatch returns a catch URL that takes limit hits a period. With a lifetime of 0 it never expires.
func NewCatch(lifetime time.Duration, limit int64, period time.Duration) Catch {
	token := webhook.Secret(strings.ToLower(rand.Text()))
	hash := hashToken(token)
	c := Catch{Name: CatchPrefix + hex.EncodeToString(hash[:5]), Token: token, Limit: limit, Period: period}
	c.CreatedAt = Time(Micros(time.Now()))
	if lifetime > 0 {
		c.ExpiresAt = Time(Micros(c.CreatedAt.Add(lifetime)))
	}
	return c
}

// AddCatch stores a new catch URL.
func (s *Store) AddCatch(ctx context.Context, c Catch) error {
	return s.Write(ctx, func(tx *Tx) error {
		removeExpiredCatches(tx)
		tx.sql.Exec(`INSERT INTO catches (hash, `+catchColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, '', 0, 0) ON CONFLICT (hash) DO NOTHING`,
			hashToken(c.Token), c.Name, tx.codec.sealText(string(c.Token)), Micros(c.CreatedAt), Micros(c.ExpiresAt), c.Limit, c.Period.Microseconds())
		return nil
	})
}

// Catches returns the catch URLs that no source has adopted, newest first, expired ones too.
func (s *Store) Catches(ctx context.Context) ([]Catch, error) {
	var all []Catch
	err := db.Each(ctx, s.DB().Read, func(row db.Row) error {
		var c Catch
		err := row.Scan(append(c.fields(s.codec), &c.Captures)...)
		all = append(all, c)
		return err
	}, `SELECT `+catchColumns+`, (SELECT count(*) FROM requests WHERE source = catches.name)
		FROM catches WHERE adopter = '' ORDER BY created_at DESC`)
	return all, err
}

// CheckCatch returns the error that [Store.Capture] would, for the price of one indexed read.
func (s *Store) CheckCatch(ctx context.Context, token webhook.Secret) error {
	var c Catch
	if err := db.Each(ctx, s.DB().Read, db.Into(c.fields(s.codec)...), selectCatch, hashToken(token)); err != nil {
		return err
	}
	return c.hit(time.Now())
}

// Capture stores a Captured request under the catch URL with that token, and
// sets req.ID. It refuses with [ErrNoCatch] or a [CatchFullError].
func (s *Store) Capture(ctx context.Context, token webhook.Secret, req *webhook.Request) error {
	a := newArrival(s.codec, req, nil)
	var refusal error
	err := s.Write(ctx, func(tx *Tx) error {
		var c Catch
		tx.sql.Query(db.Into(c.fields(s.codec)...), selectCatch, hashToken(token))
		if err := tx.sql.Flush(); err != nil {
			return err
		}
		if refusal = c.hit(tx.Now); refusal != nil {
			return nil
		}
		tx.sql.Exec(`UPDATE catches SET period_start = $2, hits = $3 WHERE name = $1`, c.Name, Micros(c.periodStart), c.hits)
		a.request.Source = cmp.Or(c.adopter, c.Name)
		return tx.receive([]*arrival{a})
	})
	if err != nil {
		return err
	}
	req.ID = a.id
	return refusal
}

// DeleteCatch removes the catch URL of that name, and returns how many captures went with it.
func (s *Store) DeleteCatch(ctx context.Context, name string) (int64, error) {
	// It expires first, so that no capture comes in behind the steps.
	found, err := s.count(ctx, `UPDATE catches SET expires_at = 1 WHERE name = $1 AND adopter = ''`, name)
	if err != nil || found == 0 {
		return 0, cmp.Or(err, ErrNoCatch)
	}
	deleted, err := s.changeCaptures(ctx, `DELETE FROM requests`, name)
	if err == nil {
		_, err = s.count(ctx, `DELETE FROM catches WHERE name = $1`, name)
	}
	return deleted, err
}

// AdoptCatches gives each source, by name, the captures of the catch URL with
// its token, and forgets that token. A second call finishes one that was cut short.
func (s *Store) AdoptCatches(ctx context.Context, tokens map[string]webhook.Secret) error {
	for source, token := range tokens {
		var c Catch
		if err := db.Each(ctx, s.DB().Read, db.Into(c.fields(s.codec)...), selectCatch, hashToken(token)); err != nil {
			return err
		}
		if c.Name == "" {
			continue
		}
		if _, err := s.count(ctx, `UPDATE catches SET token = '', adopter = $2, expires_at = $3 WHERE name = $1 AND adopter = ''`,
			c.Name, source, Micros(time.Now().Add(adoptionGrace))); err != nil {
			return err
		}
		if _, err := s.changeCaptures(ctx, `UPDATE requests SET source = $3`, c.Name, source); err != nil {
			return err
		}
	}
	return nil
}

// changeCaptures applies change, which must take each row from the catch, to
// all its captures, in steps that let live traffic pass. more starts at $3.
func (s *Store) changeCaptures(ctx context.Context, change, name string, more ...any) (total int64, err error) {
	for changed := int64(captureStep); changed == captureStep && err == nil; total += changed {
		changed, err = s.count(ctx, change+` WHERE id IN (SELECT id FROM requests WHERE source = $1 ORDER BY id LIMIT $2)`,
			append([]any{name, int64(captureStep)}, more...)...)
	}
	return total, err
}
