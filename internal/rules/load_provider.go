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

// provider returns a source's preset, with the source's own keys and its secrets, which
// it passes to keep. It is never nil, so that the checks that follow a fault can go on.
func (l *loader) provider(name yamlfile.Text, spec sourceSpec, keep func(...string)) *provider.Provider {
	preset := l.override(l.preset(spec.Provider), spec)
	if spec.VerifyToken.Given() {
		preset.VerifyToken = webhook.Secret(l.expand(spec.VerifyToken).text)
		keep(string(preset.VerifyToken))
	}
	var needs provider.Needs
	if bare, err := provider.New(preset, nil); err == nil {
		needs = bare.Needs()
	}
	if needs.Secret && spec.Token.Given() && !spec.Secret.Given() && !spec.Verify.Given() {
		preset = preset.WithSchemes(nil) // the token in the URL is the proof
	} else {
		l.requireSettings(name, spec, preset, needs)
	}
	l.requireProof(name, spec, preset, needs)
	l.warnOfSettings(name, spec, preset, needs)

	var secrets []webhook.Secret
	var places []yamlfile.At
	for _, text := range l.nonEmpty(spec.Secret) {
		if secret := l.expand(text); secret.known {
			secrets, places = append(secrets, webhook.Secret(secret.text)), append(places, text.At)
			keep(secret.text)
			l.warnOfSecretTypos(text, secret.text, preset)
			if _, password, ok := strings.Cut(secret.text, ":"); ok && slices.ContainsFunc(preset.Schemes, isBasic) {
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
		l.Errorf(cmp.Or(spec.Params.At, spec.Verify.At, name.At), "%v", err)
	}
	preset.Schemes = nil
	p, _ = provider.New(preset, nil) // only schemes and secrets can be at fault
	return p
}

func isBasic(scheme provider.Scheme) bool {
	token, ok := scheme.(provider.Token)
	return ok && token == provider.Basic
}

// requireProof refuses a source that strangers could post to, unless it says that they may.
func (l *loader) requireProof(name yamlfile.Text, spec sourceSpec, preset provider.Preset, needs provider.Needs) {
	open, secret, unchecked := isOpen(spec.Verify), spec.Secret.Given(), len(preset.Schemes) == 0
	switch {
	case secret && open:
		l.Errorf(spec.Secret.At, "with verify: none the secret would never be checked; remove one of the two")
	case secret && unchecked && !spec.Verify.Given() && preset.Name != "":
		l.Errorf(spec.Secret.At, "%s sends no proof, so the secret would never be checked; give the source a token instead", preset.Title)
	case secret && !spec.Verify.Given() && !spec.Provider.Given():
		l.Errorf(spec.Secret.At, "nothing says how to check the secret; add provider, or verify: bearer, basic, {header: NAME} or {hmac: sha256, header: NAME}")
	case preset.NeedsToken && !open && !spec.Token.Given():
		l.Errorf(name.At, "the provider signs for all its customers with one key, so any of them could post here; add a token")
	case secret || open || !unchecked && !needs.Secret:
	case !unchecked && needs.Handover:
		l.Warnf(name.At, "without a secret every event is refused; once the provider has handed it over, `relay handovers %s` shows it", name.Value)
	case spec.Verify.Given():
		if !unchecked { // or else verify has a fault of its own
			l.Errorf(spec.Verify.At, "verify has nothing to check against; add secret: ${NAME}")
		}
	case !spec.Token.Given():
		l.Errorf(name.At, "anyone could post to this source; add a secret or a token, or allow it with verify: none")
	}
}

// requireSettings refuses a source that lacks what sets its own requests apart, since anyone can get a cloud's signature.
func (l *loader) requireSettings(name yamlfile.Text, spec sourceSpec, preset provider.Preset, needs provider.Needs) {
	if needs.Topics && !spec.Topics.Given() {
		l.Errorf(name.At, "any account gets valid signatures, so list your own topics: topics: [ARN]")
	}
	for _, param := range needs.Params {
		if _, given := preset.Params[param]; !given {
			l.Errorf(cmp.Or(spec.Params.At, name.At), "verifying needs params: {%s: ...}%s", param, presetHint(preset))
		}
	}
	// Either would seem to protect the source, but would check nothing.
	if spec.Topics.Given() && !needs.Topics {
		l.Errorf(spec.Topics.At, "topics would never be checked, since verify has no topic")
	}
	for _, entry := range spec.Params.Entries {
		if !slices.Contains(needs.Params, entry.Key.Value) {
			l.Errorf(entry.Key.At, "verify does not use this param%s", l.Suggest(entry.Key.Value, slices.Values(needs.Params)))
		}
	}
}

func presetHint(preset provider.Preset) string {
	if preset.Name == "" {
		return ""
	}
	return "; see `relay providers " + preset.Name + "`"
}

func (l *loader) warnOfSettings(name yamlfile.Text, spec sourceSpec, preset provider.Preset, needs provider.Needs) {
	if spec.VerifyToken.Given() && !needs.VerifyToken {
		l.Warnf(spec.VerifyToken.At, "verify_token is unused: this provider's handshake does not ask for one")
	}
	if !spec.VerifyToken.Given() && needs.VerifyToken {
		l.Warnf(name.At, "without verify_token, the handshake that %s makes when you subscribe is refused", cmp.Or(preset.Title, "the provider"))
	}
	if spec.Tolerance.Given() && !needs.Timed {
		l.Warnf(spec.Tolerance.At, "tolerance is unused: this provider signs no timestamp")
	}
}
