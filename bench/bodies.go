package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"

	"relay/internal/provider"
	"relay/internal/rules"
	"relay/internal/webhook"
)

const secret = "whsec_YmVuY2gtc2VjcmV0LWJlbmNoLXNlY3JldA=="

// fillers returns JSON arrays that bring a body to about size bytes, and compress as real payloads do.
func fillers(size int) [][]byte {
	rng := rand.New(rand.NewPCG(1, 2))
	out := make([][]byte, max(1, min(256, 8<<20/size)))
	for i := range out {
		b := []byte("[")
		for len(b) < size-190 {
			b = fmt.Appendf(b, `{"id":%d,"sha":"%016x","url":"https://api.example.com/repos/acme/shop/commits/%d","ok":true},`,
				rng.Int32(), rng.Uint64(), rng.IntN(1e5))
		}
		out[i] = append(bytes.TrimSuffix(b, []byte(",")), ']')
	}
	return out
}

// realPayloads returns nil where the folder is missing.
func realPayloads() (bodies [][]byte) {
	for _, name := range must(filepath.Glob(filepath.Join(*payloads, "*.json"))) {
		bodies = append(bodies, must(os.ReadFile(name)))
	}
	return bodies
}

// signer returns the header lines of a request.
type signer func(id string, body []byte) string

func signAsGitHub(id string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return fmt.Sprintf("X-GitHub-Event: issues\r\nX-GitHub-Delivery: %s\r\nX-Hub-Signature-256: sha256=%x\r\n", id, mac.Sum(nil))
}

// signScattered sends IDs with no common start, whose claims land all over their index.
func signScattered(_ string, body []byte) string { return signAsGitHub(uuid.NewString(), body) }

// signerOf signs for the source "bench" of a rules file, with the relay's own code.
func signerOf(rulesText, origin string, identity provider.Identity) func(id string, body []byte) request {
	source := must(rules.Parse("rules.yaml", []byte(rulesText), rules.Options{})).Sources["bench"]
	return func(id string, body []byte) request {
		req := &webhook.Request{ReceivedAt: time.Now(), Origin: origin, Method: http.MethodPost, Header: http.Header{"Webhook-Id": {id}}, Body: body}
		check(source.Provider.SignAs(identity, req, source.Base()))
		var lines strings.Builder
		check(req.Header.Write(&lines))
		return request{lines.String(), req.Body}
	}
}

// signAs is signerOf for a scheme that has a shared secret, and leaves the body alone.
func signAs(rulesText, origin string) signer {
	sign := signerOf(rulesText, origin, provider.Identity{})
	return func(id string, body []byte) string { return sign(id, body).headers }
}

func signAsDiscord(key ed25519.PrivateKey) signer {
	return func(_ string, body []byte) string {
		now := fmt.Sprint(time.Now().Unix())
		return fmt.Sprintf("X-Signature-Timestamp: %s\r\nX-Signature-Ed25519: %x\r\n", now, ed25519.Sign(key, append([]byte(now), body...)))
	}
}
