package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"

	"relay/internal/provider"
	"relay/internal/rules"
	"relay/internal/testenv/keytest"
)

const benchTopic = "arn:aws:sns:eu-west-1:111122223333:bench"

// withKeyServer has the relays that use starts trust a server of one public key.
func withKeyServer(algorithm string, use func(*keytest.Server)) {
	keys, dir := keytest.NewServer(keytest.NewKey(algorithm)), must(os.MkdirTemp("", "relay-bench-"))
	defer keys.Close()
	defer os.RemoveAll(dir)
	check(os.Setenv("SSL_CERT_FILE", keys.WriteRoots(dir)))
	defer os.Unsetenv("SSL_CERT_FILE")
	use(keys)
}

// webTokens sends a new token with each request, which also covers its body.
func webTokens(b *bench) {
	withKeyServer("ecdsa", func(keys *keytest.Server) {
		for _, token := range []struct{ name, keys string }{
			{"HS256", "algorithms: [HS256]"}, {"ES256 from a JWKS", fmt.Sprintf("jwks: %q", keys.URL+"/jwks")},
		} {
			s := setup{source: fmt.Sprintf("id: .id, verify: {jwt: {%s, issuer: shop, audience: relay, body_hash: sha256}}", token.keys)}
			sign := signerOf(b.rules(s), "", keys.Identity())
			b.feature(token.name, load{count: scaled(10_000)}, func(l load) cost {
				l.signAhead = sign
				return b.costOfLoad(s, l)
			})
		}
	})
}

// fetchedKeys times the presets whose key is fetched, each as `relay providers` prints it but for its hosts.
func fetchedKeys(b *bench) {
	withKeyServer("rsa", func(keys *keytest.Server) {
		for _, name := range []string{"pubsub", "sns", "paypal"} {
			text, l := b.rulesWithKeys(name, keys), load{count: scaled(10_000)}
			sign, signed := signerOf(text, "", keys.Identity()), l
			var last request
			signed.signAhead = func(id string, body []byte) request {
				// Pub/Sub uses one token for up to an hour.
				if body = envelope(name, id, body); name == "pubsub" && last.headers != "" {
					return request{last.headers, body}
				}
				last = sign(id, body)
				return last
			}
			b.compare(name, l, func() (rate float64) {
				b.serve(text, func(r *relay) { rate = b.sink.relayAll(signed.to(r.hook)).perSecond })
				return rate
			})
		}
	})
}

// envelope wraps an event as the provider does. The ID stays in front, where the sink looks.
func envelope(preset, id string, body []byte) []byte {
	switch preset {
	case "pubsub":
		return fmt.Appendf(nil, `{"id":%q,"subscription":"bench","message":{"messageId":%[1]q,"data":%s}}`, id, must(json.Marshal(body)))
	case "sns":
		return fmt.Appendf(nil, `{"id":%q,"Type":"Notification","MessageId":%[1]q,"TopicArn":%q,"SignatureVersion":"2","Message":%s}`,
			id, benchTopic, must(json.Marshal(string(body))))
	}
	return body
}

func (b *bench) rulesWithKeys(name string, keys *keytest.Server) string {
	preset, _ := rules.LookupPreset(name)
	text := strings.Replace(string(must(rules.CopyOfPreset(must(provider.Describe(preset))))), name+":", "bench:", 1)
	for pattern, own := range map[string]string{
		`\$\{\w+\}`: benchTopic, `hosts: \[.*\]`: `hosts: ["` + keys.Host() + `"]`, `jwks: \S+`: "jwks: " + keys.URL + "/jwks",
	} {
		text = regexp.MustCompile(pattern).ReplaceAllLiteralString(text, own)
	}
	return text + fmt.Sprintf("rules: [{name: bench, source: bench, to: %q}]\n", b.sink.url)
}
