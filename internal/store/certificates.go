package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"relay/internal/db"
)

// CertificateStatus is all that is stored about the certificate of a domain from one authority, less its keys.
type CertificateStatus struct {
	// Domain is the certificate's name, and Directory the URL of the authority.
	Domain, Directory string
	// Revision rises with each change, so that only one node orders at a time. It is 0 if nothing is stored.
	Revision int64
	// Chain is in PEM. It is empty until the first order succeeds.
	Chain string
	// Challenge is the token that the authority is about to check, if any.
	Challenge string
	// DueAt is the time of the next order. A node that has just started may bring it forward to EarliestAt.
	DueAt, EarliestAt time.Time
	// Failures counts the orders that have failed in a row, and Problem is the cause of the last.
	Failures     int64
	FailingSince time.Time
	Problem      string
}

// Certificate is a [CertificateStatus] with its private keys.
type Certificate struct {
	CertificateStatus
	Keys CertificateKeys
}

// CertificateKeys are in PKCS #8.
type CertificateKeys struct {
	// Account identifies the relay to the authority, and Leaf belongs to the certificate.
	Account []byte `json:"account"`
	Leaf    []byte `json:"leaf"`
}

const certificateStatusColumns = `revision, chain, challenge, due_at, earliest_at, failures, failing_since, problem`

func (c *CertificateStatus) fields() []any {
	return []any{&c.Revision, &c.Chain, &c.Challenge, TimeInto(&c.DueAt), TimeInto(&c.EarliestAt), &c.Failures, TimeInto(&c.FailingSince), &c.Problem}
}

// ReadCertificateStatus needs neither a running store nor an encryption key.
func ReadCertificateStatus(ctx context.Context, from db.Querier, domain, directory string) (CertificateStatus, error) {
	c := CertificateStatus{Domain: domain, Directory: directory}
	err := db.Each(ctx, from, db.Into(c.fields()...),
		`SELECT `+certificateStatusColumns+` FROM certificates WHERE domain = $1 AND directory = $2`, domain, directory)
	return c, err
}

// Certificate returns one with no revision if none is stored.
func (s *Store) Certificate(ctx context.Context, domain, directory string) (Certificate, error) {
	c := Certificate{CertificateStatus: CertificateStatus{Domain: domain, Directory: directory}}
	var keys []byte
	err := db.Each(ctx, s.DB().Read, db.Into(append(c.fields(), s.codec.BytesInto(&keys))...),
		`SELECT `+certificateStatusColumns+`, private_keys FROM certificates WHERE domain = $1 AND directory = $2`, domain, directory)
	if err == nil && c.Revision > 0 && json.Unmarshal(keys, &c.Keys) != nil {
		return c, errors.New("its private keys are damaged")
	}
	return c, err
}

// SaveCertificate stores c and raises its revision. It reports false, and does neither, if another change came first.
func (s *Store) SaveCertificate(ctx context.Context, c *Certificate) (bool, error) {
	keys, _ := json.Marshal(c.Keys) // bytes only, so it cannot fail
	var saved int64
	err := s.Write(ctx, func(tx *Tx) error {
		saved = 0
		tx.sql.Count(&saved, `INSERT INTO certificates (domain, directory, `+certificateStatusColumns+`, private_keys)
			VALUES ($1, $2, CAST($3 AS bigint) + 1, $4, $5, $6, $7, $8, $9, $10, $11)
			ON CONFLICT (domain, directory) DO UPDATE SET revision = excluded.revision, chain = $4, challenge = $5, due_at = $6, earliest_at = $7,
				failures = $8, failing_since = $9, problem = $10, private_keys = $11
			WHERE certificates.revision = $3`,
			c.Domain, c.Directory, c.Revision, c.Chain, c.Challenge, Micros(c.DueAt), Micros(c.EarliestAt),
			c.Failures, Micros(c.FailingSince), cleanText(c.Problem, maxReason), tx.codec.Encode(keys))
		return nil
	})
	if err != nil || saved == 0 {
		return false, err
	}
	c.Revision++
	return true, nil
}
