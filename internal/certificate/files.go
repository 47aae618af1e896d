package certificate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"relay/internal/health"
)

// Files is a [Source] that serves the last good certificate that a pair of PEM files has held.
type Files struct {
	certFile, keyFile string
	logger            *slog.Logger
	current           atomic.Pointer[tls.Certificate]
	// refusal is set while the files hold something that cannot replace the current certificate.
	refusal atomic.Pointer[refusal]
}

type refusal struct {
	cause string
	since time.Time
}

// LoadFiles takes an expired certificate too: refusing to start would also stop deliveries.
func LoadFiles(certFile, keyFile string, logger *slog.Logger) (*Files, error) {
	f := &Files{certFile: certFile, keyFile: keyFile, logger: logger}
	certificate, err := f.read()
	if err != nil {
		return nil, err
	}
	if err := checkDates(certificate); err != nil {
		logger.Error("providers will refuse the certificate", "error", err)
	}
	f.current.Store(certificate)
	return f, nil
}

// TLSConfig implements [Source].
func (f *Files) TLSConfig() *tls.Config {
	return &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return f.current.Load(), nil },
		NextProtos:     httpProtocols,
	}
}

// Report describes the certificate that is being served.
func (f *Files) Report() Report {
	leaf := f.current.Load().Leaf
	report := Report{
		Name: cmp.Or(cmp.Or(leaf.DNSNames...), leaf.Subject.CommonName, f.certFile), Leaf: leaf,
		Next: fmt.Sprintf("Put a new certificate in %s and its key in %s. The relay needs no restart.", f.certFile, f.keyFile),
	}
	if refused := f.refusal.Load(); refused != nil {
		report.Problem, report.FailingSince = "The new files are not usable: "+refused.cause, refused.since
	}
	return report
}

// Concerns implements [Source].
func (f *Files) Concerns(context.Context) ([]health.Concern, error) {
	return f.Report().Concerns(time.Now()), nil
}

// Run reads the files by path, so renames and symlink swaps make no difference.
func (f *Files) Run(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var fault string
	var sightings int
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := f.reload()
		if text := fmt.Sprint(err); text != fault {
			fault, sightings = text, 0
		}
		// A renewal writes two files, and a read between the two fails. So a fault must be seen twice.
		if sightings++; err == nil {
			f.refusal.Store(nil)
		} else if sightings == 2 {
			f.refusal.Store(&refusal{fault, time.Now()})
			f.logger.Error("the new certificate is not usable, so the old one stays in force", "error", err)
		}
	}
}

func (f *Files) reload() error {
	certificate, err := f.read()
	if err != nil || slices.EqualFunc(certificate.Certificate, f.current.Load().Certificate, bytes.Equal) {
		return err
	}
	if err := checkDates(certificate); err != nil {
		return err
	}
	f.current.Store(certificate)
	f.logger.Info("certificate reloaded", "expires", certificate.Leaf.NotAfter)
	return nil
}

func (f *Files) read() (*tls.Certificate, error) {
	chain, chainErr := os.ReadFile(f.certFile)
	key, keyErr := os.ReadFile(f.keyFile)
	if err := errors.Join(chainErr, keyErr); err != nil {
		return nil, err
	}
	bom := []byte("\ufeff")
	certificate, err := tls.X509KeyPair(bytes.ReplaceAll(chain, bom, nil), bytes.ReplaceAll(key, bom, nil))
	if err != nil {
		return nil, err
	}
	// The parser passes over a block that is cut short, and would serve the chain without it.
	if bytes.Count(chain, []byte("-----BEGIN CERTIFICATE-----")) != len(certificate.Certificate) {
		return nil, fmt.Errorf("%s holds a damaged certificate", f.certFile)
	}
	return &certificate, nil
}

func checkDates(certificate *tls.Certificate) error {
	if now, leaf := time.Now(), certificate.Leaf; now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
		return fmt.Errorf("it is valid only from %s to %s", leaf.NotBefore.Format(time.RFC3339), leaf.NotAfter.Format(time.RFC3339))
	}
	return nil
}
