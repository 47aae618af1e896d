package rules

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"relay/internal/provider"
	"relay/internal/webhook"
	"relay/internal/yamlfile"
)

// provider returns a source's preset, with the source's own way to verify and its secrets,
// which it passes to keep. It is never nil, so that the checks that follow a fault can go on.
func (l *loader) provider(name yamlfile.Text, spec sourceSpec, keep func(...string)) *provider.Provider {
	preset, known := provider.Lookup(spec.Provider.Value)
	if spec.Provider.Given() && !known {
		hint := cmp.Or(l.Suggest(spec.Provider.Value, slices.Values(provider.Names())), "; `relay providers` lists the presets")
		l.Errorf(spec.Provider.At, "unknown provider %.64q%s", spec.Provider.Value, hint)
	}
	if spec.Verify.Given() {
		preset = preset.WithSchemes(l.schemes(spec.Verify))
	} else if !spec.Secret.Given() {
		preset = preset.WithSchemes(nil) // the token in the URL is the proof
	}
	l.requireProof(name, spec)
	switch needed := preset.Handshake != nil && preset.Handshake.NeedsToken; {
	case spec.VerifyToken.Given():
		preset.VerifyToken = webhook.Secret(l.expand(spec.VerifyToken).text)
		keep(string(preset.VerifyToken))
		if !needed {
			l.Warnf(spec.VerifyToken.At, "verify_token is unused: this provider's handshake does not ask for one")
		}
	case needed:
		l.Warnf(name.At, "without verify_token, the handshake that %s makes when you subscribe is refused", preset.Title)
	}

	var secrets []webhook.Secret
	var places []yamlfile.At
	for _, text := range l.filled(spec.Secret) {
		if secret := l.expand(text); secret.known {
			secrets, places = append(secrets, webhook.Secret(secret.text)), append(places, text.At)
			keep(secret.text)
			l.warnOfSlips(text, secret.text, preset)
			if strings.EqualFold(spec.Verify.Word.Value, "basic") {
				_, password, _ := strings.Cut(secret.text, ":")
				keep(password, base64.StdEncoding.EncodeToString([]byte(secret.text)))
			}
		}
	}
	p, err := provider.New(preset, secrets)
	if err == nil {
		return p
	}
	if bad, ok := errors.AsType[*provider.SecretError](err); ok {
		l.Errorf(places[bad.Index], "%v", err)
	} else {
		l.Errorf(spec.Verify.At, "%v", err)
	}
	preset.Schemes = nil
	p, _ = provider.New(preset, nil) // only schemes and secrets can be at fault
	return p
}

// requireProof refuses a source that strangers could post to, unless it says that they may.
func (l *loader) requireProof(name yamlfile.Text, spec sourceSpec) {
	open := strings.EqualFold(spec.Verify.Word.Value, "none")
	switch secret := spec.Secret.Given(); {
	case secret && open:
		l.Errorf(spec.Secret.At, "with verify: none the secret would never be checked; remove one of the two")
	case secret && !spec.Verify.Given() && !spec.Provider.Given():
		l.Errorf(spec.Secret.At, "nothing says how to check the secret; add provider, or verify: bearer, basic, {header: NAME} or {hmac: sha256, header: NAME}")
	case !secret && !open && spec.Verify.Given():
		l.Errorf(spec.Verify.At, "verify has nothing to check against; add secret: ${NAME}")
	case !secret && !open && !spec.Token.Given():
		l.Errorf(name.At, "anyone could post to this source; add a secret or a token, or allow it with verify: none")
	}
}

func (l *loader) schemes(verify yamlfile.Either[verifySpec]) []provider.Scheme {
	if verify.Word.Given() {
		switch l.choice(verify.Word, "none", "bearer", "basic") {
		case "bearer":
			return []provider.Scheme{provider.Bearer}
		case "basic":
			return []provider.Scheme{provider.Basic}
		}
		return nil
	}
	spec := verify.Map
	if !spec.Header.Given() {
		l.Errorf(verify.At, "verify needs header, the name of the header that holds the signature or the secret")
		return nil
	}
	header := l.headerName(spec.Header)
	if !spec.HMAC.Given() {
		for _, at := range []yamlfile.At{spec.Prefix.At, spec.Encoding.At, spec.Signed.At, spec.Timestamp.At} {
			if at.Given() {
				l.Errorf(at, "%s belongs to a signature; add hmac: sha256, or remove it if the header holds the secret itself", at.Key)
			}
		}
		return []provider.Scheme{provider.Token{Header: header}}
	}
	return []provider.Scheme{provider.Signature{
		Algorithm: provider.Algorithm(l.choice(spec.HMAC, "sha1", "sha256", "sha384", "sha512")),
		Header:    header,
		Prefix:    l.literal(spec.Prefix),
		Encoding:  provider.Encoding(l.choice(spec.Encoding, "hex", "base64")),
		Signed:    spec.Signed.Value,
		Timestamp: l.timestamp(spec.Timestamp),
	}}
}

func (l *loader) timestamp(either yamlfile.Either[timestampSpec]) *provider.Timestamp {
	if !either.Given() {
		return nil
	}
	spec := either.Map
	stamp := &provider.Timestamp{
		Prefix:    spec.Prefix.Value,
		Format:    provider.TimeFormat(l.choice(spec.Format, "seconds", "milliseconds", "rfc3339")),
		Tolerance: l.duration(spec.Tolerance, provider.DefaultTolerance, maxDuration),
	}
	if header := cmp.Or(either.Word, spec.Header); header.Given() {
		stamp.Header = l.headerName(header)
	}
	return stamp
}
