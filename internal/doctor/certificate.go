package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"relay/internal/certificate"
	"relay/internal/health"
	"relay/internal/rules"
	"relay/internal/sink/kinds"
	"relay/internal/terminal"
)

func (e *examination) checkCertificate(ctx context.Context, found *findings) {
	switch {
	case e.config.TLSCert != "":
		e.checkCertificateFiles(found)
	case e.config.Domain != "":
		e.checkDomain(ctx, found)
	case e.behindProxy():
		if problem := e.connect(ctx, e.config.PublicURL); problem != "" {
			found.warn("the proxy at --public-url cannot be reached from here: "+problem, "Check its DNS name and its certificate, and try the URL from outside your network.")
		} else {
			found.ok("the proxy at %s has a trusted certificate", e.config.PublicURL)
		}
	default:
		found.warn("the relay speaks plain HTTP, and most providers demand HTTPS",
			"Give --domain to get a certificate, or --tls-cert and --tls-key. Behind an HTTPS proxy, give its URL as --public-url.")
	}
}

// connect returns why a URL's server cannot be connected to, or "".
func (e *examination) connect(ctx context.Context, address string) string {
	parsed, _ := url.Parse(address) // the settings have been checked
	return kinds.Check(ctx, &rules.Destination{URL: parsed, Timeout: e.timeout}).Attempt.Problem
}

func (e *examination) checkCertificateFiles(found *findings) {
	files, err := certificate.LoadFiles(e.config.TLSCert, e.config.TLSKey, slog.New(slog.DiscardHandler))
	if err != nil {
		found.fail("--tls-cert and --tls-key: "+err.Error(), "Give the chain and its private key as PEM files that the relay's user can read.")
		return
	}
	report := files.Report()
	judgeCertificate(report, found)
	if public, _ := url.Parse(e.config.PublicURL); public.Scheme == "https" { // the settings have been checked
		if err := report.Leaf.VerifyHostname(public.Hostname()); err != nil {
			found.fail("providers will refuse it at --public-url: "+strings.TrimPrefix(err.Error(), "x509: "), "Get a certificate for that name, or correct --public-url.")
		}
	}
	served, err := files.TLSConfig().GetCertificate(&tls.ClientHelloInfo{})
	if err == nil {
		err = verifyChain(served)
	}
	if err != nil {
		found.warn("this machine does not trust it, so providers may not either: "+strings.TrimPrefix(err.Error(), "x509: "),
			"Use a certificate from a public authority, with its intermediate certificates after it in --tls-cert.")
	}
}

// verifyChain takes a time within the leaf's life, whose end has a finding of its own.
func verifyChain(served *tls.Certificate) error {
	options := x509.VerifyOptions{Intermediates: x509.NewCertPool()}
	if now := time.Now(); now.Before(served.Leaf.NotBefore) || now.After(served.Leaf.NotAfter) {
		options.CurrentTime = served.Leaf.NotBefore
	}
	for _, encoded := range served.Certificate[1:] {
		intermediate, err := x509.ParseCertificate(encoded)
		if err != nil {
			return err
		}
		options.Intermediates.AddCert(intermediate)
	}
	_, err := served.Leaf.Verify(options)
	return err
}

// checkDomain places no order, since authorities limit those.
func (e *examination) checkDomain(ctx context.Context, found *findings) {
	domain := e.config.Domain
	reading, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	var report certificate.Report
	var err error
	if e.migrated() {
		report, err = certificate.Inspect(reading, e.database.Read, domain, e.config.ACMEDirectory)
	}
	switch {
	case err != nil:
		found.fail("the stored certificate cannot be read: "+err.Error(), "Check the database's own log.")
	case report.Leaf != nil || report.Problem != "":
		judgeCertificate(report, found)
	case e.database != nil:
		found.ok("there is none for %s yet, and the relay orders one when it starts", domain)
	}

	if _, err := net.DefaultResolver.LookupHost(reading, domain); err != nil {
		found.fail("the name "+domain+" does not resolve", "Add a DNS record that points it at this machine's public address.")
	}
	if _, port, _ := net.SplitHostPort(e.config.Listen); port != strconv.Itoa(certificate.ValidationPort) && port != "https" {
		found.warn(fmt.Sprintf("the authority checks the domain on port %d, but --listen is %s", certificate.ValidationPort, e.config.Listen),
			"Listen on that port, unless systemd or a load balancer passes its TCP connections on.")
	}
	if problem := e.connect(ctx, e.config.ACMEDirectory); problem != "" {
		found.fail("the certificate authority cannot be reached: "+problem, "Let this machine connect to "+e.config.ACMEDirectory+".")
	}
}

// judgeCertificate gives the verdict that a running relay's status would.
func judgeCertificate(report certificate.Report, found *findings) {
	concerns := report.Concerns(time.Now())
	if len(concerns) == 0 {
		found.ok("the certificate for %s is valid for another %s", report.Name, terminal.Span(time.Until(report.Leaf.NotAfter)))
	}
	for _, c := range concerns {
		text := strings.TrimSuffix(c.Title+". "+c.Detail, ". ")
		if c.Severity == health.Critical {
			found.fail(text, c.Next)
		} else {
			found.warn(text, c.Next)
		}
	}
}
