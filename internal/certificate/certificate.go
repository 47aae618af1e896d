// Package certificate supplies the certificate of the public address: from a pair of [Files], or from an authority by [ACME].
package certificate

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"time"

	"relay/internal/health"
	"relay/internal/terminal"
	"relay/internal/webhook"
)

// Source is where a node's certificate comes from.
type Source interface {
	// TLSConfig serves whichever certificate is current.
	TLSConfig() *tls.Config
	// Run keeps the certificate current until ctx ends.
	Run(ctx context.Context)
	// Concerns is a [health.Check].
	Concerns(ctx context.Context) ([]health.Concern, error)
}

// Kind is that of a concern about a certificate that is missing, cannot be renewed, or is near its end.
const Kind health.Kind = "certificate"

// pollInterval is how often a node looks for a new certificate, in its files or in the database.
const pollInterval = time.Second

var httpProtocols = []string{"h2", "http/1.1"}

const day = 24 * time.Hour

// As a certificate nears its end, its renewal starts, then it gets a warning, and then the warning turns critical.
// Each time is a share of its lifetime, which may be hours or a year.
func renewalTime(leaf *x509.Certificate) time.Time  { return beforeEnd(leaf, 3, 30*day) }
func warningTime(leaf *x509.Certificate) time.Time  { return beforeEnd(leaf, 6, 14*day) }
func criticalTime(leaf *x509.Certificate) time.Time { return beforeEnd(leaf, 30, 3*day) }

// beforeEnd returns the time at which one part in parts of the lifetime is left, or atMost if that is less.
func beforeEnd(leaf *x509.Certificate, parts time.Duration, atMost time.Duration) time.Time {
	return leaf.NotAfter.Add(-min(leaf.NotAfter.Sub(leaf.NotBefore)/parts, atMost))
}

// Report is what is known of a certificate.
type Report struct {
	// Name is the domain that it is for.
	Name string
	// Leaf is nil until the first certificate has been issued.
	Leaf *x509.Certificate
	// Problem says why the next certificate cannot be had, if it cannot, and FailingSince since when.
	Problem      string
	FailingSince time.Time
	// Next is the step to take if something is wrong.
	Next string
}

// Concerns returns the one concern about the certificate, or none.
func (r Report) Concerns(now time.Time) []health.Concern {
	c := health.Concern{
		Kind: Kind, Name: r.Name, Since: r.FailingSince, Severity: health.Critical,
		Detail: r.Problem, Next: r.Next, Alert: webhook.AlertCertificateFailing,
	}
	subject := "The certificate for " + r.Name
	switch {
	case r.Leaf == nil && r.Problem == "":
		c.Title, c.Severity, c.Alert = "The first certificate for "+r.Name+" has not arrived yet", health.Warning, ""
		c.Next = "Providers cannot connect until it has, which usually takes a few seconds."
	case r.Leaf == nil:
		c.Title = r.Name + " has no certificate, so providers cannot connect"
	case now.After(r.Leaf.NotAfter):
		c.Title, c.Since = subject+" has expired, so providers refuse to connect", r.Leaf.NotAfter
	case r.Leaf.NotBefore.Sub(now) > clockTolerance:
		c.Title = subject + " is not valid until " + r.Leaf.NotBefore.Format(time.RFC3339)
		c.Next = "Check this machine's clock. " + c.Next
	case r.Problem != "" || now.After(warningTime(r.Leaf)):
		c.Title = subject + " expires in " + terminal.Span(r.Leaf.NotAfter.Sub(now))
		if r.Problem == "" {
			c.Since = warningTime(r.Leaf)
		} else {
			c.Title += ", and its renewal has failed"
		}
		if now.Before(criticalTime(r.Leaf)) {
			c.Severity = health.Warning
		}
	default:
		return nil
	}
	return []health.Concern{c}
}

// clockTolerance keeps a new certificate from being a concern on a machine whose clock is a little slow.
const clockTolerance = time.Minute
