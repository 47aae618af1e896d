package certificate

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/sync/semaphore"

	"relay/internal/db"
	"relay/internal/health"
	"relay/internal/store"
)

// DefaultDirectory is Let's Encrypt's.
const DefaultDirectory = acme.LetsEncryptURL

// ValidationPort is where an authority connects to check that the domain is the relay's.
const ValidationPort = 443

const (
	// handshakeWait is how long a handshake waits for the first certificate, or for a challenge to be read.
	handshakeWait = 5 * time.Second
	// storeTimeout bounds one read or write of the stored certificate.
	storeTimeout = 5 * time.Second
)

// ACMEConfig holds the settings of an [ACME].
type ACMEConfig struct {
	// Domain is in lower case ASCII, and Directory is the URL of the authority.
	Domain, Directory string
	// Port is the one that the node listens on, or 0 for a Unix socket.
	Port   int
	Store  *store.Store
	Logger *slog.Logger
}

// ACME is a [Source] that gets a domain's certificate from an authority, and renews it. The nodes share one row in the database:
// one of them orders, any of them answers the authority's challenge, and all serve the result. No handshake causes an order.
//
// It uses the protocol client of x/crypto and not its autocert, which drops the authority's reason for a refusal,
// keeps failed renewals to itself, and lets every node order, as often as once a minute.
type ACME struct {
	ACMEConfig
	// now is the time that all nodes share, and client calls the authority. Tests replace both.
	now    func() time.Time
	client *http.Client

	current atomic.Pointer[tls.Certificate]
	// arrived is closed once current is set.
	arrived chan struct{}
	// status is the row as it was last read or written.
	status atomic.Pointer[store.CertificateStatus]
	// answering lets one challenge at a time read the database, since anyone can ask for one.
	answering *semaphore.Weighted

	// Only Run uses these. currentChain is current in PEM, and startRevision is the row's revision when this node first read it.
	currentChain  string
	startRevision int64
}

// NewACME returns a source that has no certificate until it runs.
func NewACME(config ACMEConfig) *ACME {
	a := &ACME{
		ACMEConfig: config, now: config.Store.Now, client: &http.Client{Timeout: callTimeout},
		arrived: make(chan struct{}), answering: semaphore.NewWeighted(1), startRevision: -1,
	}
	a.status.Store(&store.CertificateStatus{Domain: config.Domain})
	return a
}

// TLSConfig implements [Source].
func (a *ACME) TLSConfig() *tls.Config {
	return &tls.Config{GetCertificate: a.certificateFor, NextProtos: slices.Concat(httpProtocols, []string{acme.ALPNProto})}
}

func (a *ACME) certificateFor(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	// Old senders, and probes that connect by address, give no name. There is only one that they can mean.
	if hello.ServerName != "" && !strings.EqualFold(hello.ServerName, a.Domain) {
		return nil, fmt.Errorf("the client asked for %q, but --domain is %s", hello.ServerName, a.Domain)
	}
	ctx, cancel := context.WithTimeout(hello.Context(), handshakeWait)
	defer cancel()
	if slices.Equal(hello.SupportedProtos, []string{acme.ALPNProto}) {
		return a.answerChallenge(ctx)
	}
	select {
	case <-a.arrived:
		return a.current.Load(), nil
	case <-ctx.Done():
		return nil, fmt.Errorf("there is no certificate for %s yet: relay status says why", a.Domain)
	}
}

// answerChallenge reads the database each time, since another node may have stored the challenge a moment ago.
func (a *ACME) answerChallenge(ctx context.Context) (*tls.Certificate, error) {
	if err := a.answering.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	stored, err := a.Store.Certificate(ctx, a.Domain, a.Directory)
	a.answering.Release(1)
	if err != nil {
		return nil, err
	} else if stored.Challenge == "" {
		return nil, errors.New("the client asked for an ACME challenge, but none is under way")
	}
	authority, err := a.authority(stored.Keys.Account)
	if err != nil {
		return nil, err
	}
	answer, err := authority.TLSALPN01ChallengeCert(stored.Challenge, a.Domain)
	return &answer, err
}

// Run implements [Source].
func (a *ACME) Run(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for working := true; ctx.Err() == nil; {
		err := a.check(ctx)
		if err != nil && working && ctx.Err() == nil {
			a.Logger.Error("cannot use the stored certificate, and will go on trying", "domain", a.Domain, "error", err)
		}
		working = err == nil
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// check serves what is stored, and orders a certificate if one is due. An order's failure is stored, and is no error here.
func (a *ACME) check(ctx context.Context) error {
	reading, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	stored, err := a.Store.Certificate(reading, a.Domain, a.Directory)
	if err == nil {
		err = a.adopt(stored)
	}
	if err != nil {
		if a.current.Load() == nil {
			a.status.Store(&store.CertificateStatus{Domain: a.Domain, Problem: "The stored certificate cannot be used: " + err.Error()})
		}
		return err
	}
	if a.startRevision < 0 {
		a.startRevision = stored.Revision
	}
	// Someone who has corrected the cause of a failure restarts the relay, and should not have to wait an hour.
	due := stored.DueAt
	if stored.Revision == a.startRevision {
		due = stored.EarliestAt
	}
	if a.now().Before(due) {
		return nil
	}
	return a.renew(ctx, &stored)
}

// adopt makes stored the certificate that this node serves and reports on.
func (a *ACME) adopt(stored store.Certificate) error {
	if stored.Chain != "" && stored.Chain != a.currentChain {
		certificate, err := keyPair(stored.Chain, stored.Keys.Leaf)
		if err != nil {
			return err
		}
		a.currentChain = stored.Chain
		if a.current.Swap(certificate) == nil {
			close(a.arrived)
		}
		a.Logger.Info("serving a certificate", "domain", a.Domain, "issuer", certificate.Leaf.Issuer.String(), "expires", certificate.Leaf.NotAfter)
	}
	a.status.Store(&stored.CertificateStatus)
	return nil
}

func keyPair(chain string, key []byte) (*tls.Certificate, error) {
	certificate, err := tls.X509KeyPair([]byte(chain), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	return &certificate, err
}

// Concerns implements [Source].
func (a *ACME) Concerns(context.Context) ([]health.Concern, error) {
	var leaf *x509.Certificate
	if current := a.current.Load(); current != nil {
		leaf = current.Leaf
	}
	report := reportOn(*a.status.Load(), leaf)
	if a.Port != ValidationPort {
		report.Next = fmt.Sprintf("The relay does not listen on port %d: set --listen to :%[1]d, or forward that port to it. %s", ValidationPort, report.Next)
	}
	return report.Concerns(a.now()), nil
}

// Inspect reports on the stored certificate of a domain. It writes nothing, reads no key, and calls no authority.
func Inspect(ctx context.Context, from db.Querier, domain, directory string) (Report, error) {
	status, err := store.ReadCertificateStatus(ctx, from, domain, directory)
	var leaf *x509.Certificate
	if block, _ := pem.Decode([]byte(status.Chain)); err == nil && block != nil {
		leaf, err = x509.ParseCertificate(block.Bytes)
	}
	return reportOn(status, leaf), err
}

func reportOn(status store.CertificateStatus, leaf *x509.Certificate) Report {
	report := Report{
		Name: status.Domain, Leaf: leaf, Problem: status.Problem, FailingSince: status.FailingSince,
		Next: fmt.Sprintf("Check that DNS points %s at the relay, and that port %d is open to the internet with no HTTPS proxy in front.", status.Domain, ValidationPort),
	}
	if status.Failures > 0 {
		report.Next += " The relay tries again at " + status.DueAt.UTC().Format(time.RFC3339)
		if status.EarliestAt.Before(status.DueAt) {
			report.Next += ", or sooner if you restart it"
		}
		report.Next += "."
	}
	return report
}
