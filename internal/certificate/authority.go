package certificate

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/acme"
)

const (
	// callTimeout bounds one call to the authority, and maxCallRetries is how often one that it refuses for now is repeated.
	callTimeout    = 30 * time.Second
	maxCallRetries = 5
	// challengeType is the one that needs no other port than that of HTTPS.
	challengeType = "tls-alpn-01"
)

// authority is an account with a certificate authority.
type authority struct{ *acme.Client }

func (a *ACME) authority(accountKey []byte) (authority, error) {
	parsed, err := x509.ParsePKCS8PrivateKey(accountKey)
	key, ok := parsed.(crypto.Signer)
	if !ok {
		return authority{}, errors.Join(errors.New("the stored account key is damaged"), err)
	}
	return authority{&acme.Client{Key: key, DirectoryURL: a.Directory, HTTPClient: a.client, UserAgent: "relay", RetryBackoff: callRetryWait}}, nil
}

// callRetryWait gives up at once on a rate limit. The client would wait it out unseen, and that can take days.
func callRetryWait(retry int, _ *http.Request, answer *http.Response) time.Duration {
	if retry > maxCallRetries || answer.StatusCode == http.StatusTooManyRequests {
		return 0
	}
	return 100 * time.Millisecond << retry
}

// newKey returns a key, and the same in PKCS #8.
func newKey() (crypto.Signer, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	return key, encoded, err
}

// issue returns a chain in PEM. It calls publish with the token of a challenge before the authority comes to check it.
func (a authority) issue(ctx context.Context, domain string, key crypto.Signer, publish func(token string) error) (string, error) {
	if _, err := a.Register(ctx, &acme.Account{}, acme.AcceptTOS); err != nil && !errors.Is(err, acme.ErrAccountAlreadyExists) {
		return "", fmt.Errorf("register with the authority: %w", err)
	}
	order, err := a.AuthorizeOrder(ctx, acme.DomainIDs(domain))
	if err != nil {
		return "", fmt.Errorf("place the order: %w", err)
	}
	for _, url := range order.AuthzURLs {
		if err := a.prove(ctx, url, publish); err != nil {
			return "", fmt.Errorf("prove the domain: %w", err)
		}
	}
	if _, err := a.WaitOrder(ctx, order.URI); err != nil {
		return "", fmt.Errorf("wait for the order: %w", err)
	}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{domain}}, key)
	if err != nil {
		return "", err
	}
	certificates, _, err := a.CreateCertFromOrder(ctx, order, request, true)
	if err != nil {
		return "", fmt.Errorf("collect the certificate: %w", err)
	}
	var chain strings.Builder
	for _, certificate := range certificates {
		chain.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	}
	return chain.String(), nil
}

// prove passes the challenge of an authorization, unless the authority remembers an earlier proof.
func (a authority) prove(ctx context.Context, url string, publish func(token string) error) error {
	authorization, err := a.GetAuthorization(ctx, url)
	if err != nil || authorization.Status == acme.StatusValid {
		return err
	}
	i := slices.IndexFunc(authorization.Challenges, func(c *acme.Challenge) bool { return c.Type == challengeType })
	if i < 0 {
		return errors.New("the authority does not offer the challenge " + challengeType)
	}
	challenge := authorization.Challenges[i]
	if err := publish(challenge.Token); err != nil {
		return err
	}
	// A node that died may have accepted it already.
	if challenge.Status == acme.StatusPending {
		if _, err := a.Accept(ctx, challenge); err != nil {
			return err
		}
	}
	_, err = a.WaitAuthorization(ctx, url)
	return err
}
