package provider

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/time/rate"
)

// Certificate says where a request names the certificate of its signature, and which hosts may serve one.
type Certificate struct {
	URL Place
	// Hosts must match exactly, including any port. {region} in a host stands for the region of each of [Preset.Topics].
	Hosts []string
}

// certificates is a prepared Certificate.
type certificates struct {
	url   Place
	hosts []string
	cache *keyCache
	// visits limits the calls that handshakes ask for. Only verified requests count against it.
	visits *rate.Limiter
}

func (c Certificate) prepare(p *Provider) (*certificates, error) {
	if !c.URL.given() || len(c.Hosts) == 0 {
		return nil, errors.New("a certificate needs url, the place of its address in a request, and hosts")
	}
	prepared := &certificates{url: c.URL, cache: newKeyCache(), visits: newFetchLimiter()}
	for _, host := range c.Hosts {
		if host = strings.ToLower(p.expandParams(host)); strings.ContainsAny(host, "*/@") {
			return nil, fmt.Errorf("%.100q is no host: list each by its whole name, since a pattern may take in a stranger's", host)
		}
		if !strings.Contains(host, "{region}") {
			prepared.hosts = append(prepared.hosts, host)
			continue
		}
		for _, topic := range p.preset.Topics {
			if arn := strings.Split(topic, ":"); len(arn) > 3 {
				prepared.hosts = append(prepared.hosts, strings.ReplaceAll(host, "{region}", arn[3]))
			}
		}
	}
	return prepared, prepared.url.prepare()
}

// allowed parses an address from a request, and fails unless it is on one of the hosts.
func (c *certificates) allowed(address string) (*url.URL, error) {
	parsed, err := parseHTTPS(address)
	if err == nil && !slices.Contains(c.hosts, strings.ToLower(parsed.Host)) {
		err = fmt.Errorf("is on %.100q, which is not one of the provider's hosts", parsed.Host)
	}
	return parsed, err
}

// key returns the key of the certificate that r names.
func (c *certificates) key(r *request, a algorithm) (key, error) {
	name := c.url.read(r)
	if name == "" {
		return key{}, fmt.Errorf("missing %s", c.url)
	}
	address, err := c.allowed(name)
	if err == nil && strings.ContainsAny(name, "?#") {
		// With a query, an attacker could make the provider's API echo a certificate of their own.
		err = errors.New("has a query")
	}
	if err != nil {
		return key{}, fmt.Errorf("wrong certificate: the URL in %s %w", c.url, err)
	}
	keys, err := c.cache.get(name, r.req.RemoteIP, func(fetchedKey) bool { return true }, func() ([]fetchedKey, error) { return fetchCertificate(address) })
	switch {
	case err != nil:
		return key{}, err
	case !a.acceptsKey(keys[0].public):
		return key{}, errors.New("wrong certificate: its key is not of the signature's kind")
	case !keys[0].validAt(r.req.ReceivedAt):
		return key{}, errors.New("wrong certificate: it has expired, or is not valid yet")
	}
	return key{public: keys[0].public}, nil
}

// fetchCertificate returns the key of the first certificate at address. It checks no chain, since HTTPS has authenticated
// the host.
func fetchCertificate(address *url.URL) ([]fetchedKey, error) {
	body, err := fetch(address, "")
	if err != nil {
		return nil, err
	}
	// pem.Decode skips leading text, so without the prefix it would accept a page that only quotes a certificate.
	if block, _ := pem.Decode(body); block != nil && bytes.HasPrefix(bytes.TrimSpace(body), []byte("-----BEGIN CERTIFICATE-----")) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			return []fetchedKey{{public: certificate.PublicKey, notBefore: certificate.NotBefore, notAfter: certificate.NotAfter}}, nil
		}
	}
	return nil, fmt.Errorf("%w at %s: its answer is no certificate", ErrUnavailable, address.Host)
}

// visit calls a URL from a verified request, as SNS asks in order to confirm a subscription.
func (c *certificates) visit(name string) error {
	address, err := c.allowed(name)
	if err != nil {
		return fmt.Errorf("handshake: the URL to call %w", err)
	}
	if !c.visits.Allow() {
		return errTooManyFetches
	}
	_, err = fetch(address, "")
	if status, ok := errors.AsType[statusError](err); ok && status < http.StatusInternalServerError && status != http.StatusTooManyRequests {
		return fmt.Errorf("handshake: %s refused the call: %w", address.Host, status)
	}
	return err
}
