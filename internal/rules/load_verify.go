package rules

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"relay/internal/provider"
	"relay/internal/yamlfile"
)

var (
	hashNames      = []string{"sha1", "sha256", "sha384", "sha512"}
	encodingNames  = []string{"hex", "base64", "base64url"}
	publicKeyNames = []string{
		"ed25519", "ecdsa-sha256", "ecdsa-sha384", "ecdsa-sha512",
		"rsa-sha1", "rsa-sha256", "rsa-sha384", "rsa-sha512", "rsa-pss-sha256", "rsa-pss-sha384", "rsa-pss-sha512",
	}
)

// isOpen reports whether verify is the word none.
func isOpen(verify schemeSpecs) bool {
	return slices.ContainsFunc(verify.Items, func(item yamlfile.Either[verifySpec]) bool { return strings.EqualFold(item.Word.Value, "none") })
}

// schemes returns the alternatives of verify, and reports each fault at the one that has it.
func (l *loader) schemes(verify schemeSpecs) (all []provider.Scheme) {
	if len(verify.Items) == 0 || len(verify.Items) > 1 && isOpen(verify) {
		l.Errorf(verify.At, "verify needs at least one scheme, or the word none by itself")
	}
	for _, item := range verify.Items {
		schemes := l.scheme(item)
		if _, err := provider.New(provider.Preset{Schemes: schemes}, nil); err != nil {
			l.Errorf(item.At, "%v", err)
			continue
		}
		all = append(all, schemes...)
	}
	return all
}

func (l *loader) scheme(item yamlfile.Either[verifySpec]) []provider.Scheme {
	if item.Word.Given() {
		switch word := l.choice(item.Word, "none", "bearer", "basic", "standard-webhooks", "svix"); word {
		case "bearer":
			return []provider.Scheme{provider.Bearer}
		case "basic":
			return []provider.Scheme{provider.Basic}
		case "standard-webhooks", "svix":
			return provider.StandardWebhooks(word == "svix")
		}
		return nil
	}
	spec := item.Map
	if l.several(spec.HMAC.At, spec.Hash.At, spec.PublicKey.At, spec.JWT.At) {
		return nil
	}
	ofSignature := []yamlfile.At{
		spec.Encoding.At, spec.Key.At, spec.KeyPrefix.At, spec.Signed.At, spec.Timestamp.At, spec.Separator.At,
		spec.BodyHash.At, spec.Nonce.At, spec.Certificate.At, spec.Topic.At, spec.When.At,
	}
	if spec.JWT.Given() {
		l.refuseAll(append(ofSignature, spec.Header.At, spec.Field.At, spec.Query.At, spec.Items.At, spec.Prefix.At), "does not go beside jwt; the keys of a token go inside it")
		return []provider.Scheme{l.jwt(spec.JWT)}
	}
	place := l.place(placeSpec{Header: spec.Header, Field: spec.Field, Query: spec.Query})
	if place == (provider.Place{}) {
		l.Errorf(item.At, "verify needs header, the name of the header that holds the signature or the secret, or else field or query")
		return nil
	}
	var scheme provider.Scheme = provider.Token{Place: place, Prefix: l.literal(spec.Prefix)}
	if spec.HMAC.Given() || spec.Hash.Given() || spec.PublicKey.Given() {
		scheme = l.signature(spec, place)
	} else {
		l.refuseAll(ofSignature, "belongs to a signature; add hmac: sha256, or remove it if the header holds the secret itself")
		if spec.Prefix.Given() && !strings.HasSuffix(spec.Prefix.Value, " ") && place.Header != "Authorization" {
			l.Warnf(spec.Prefix.At, "without hmac, the sender must present the secret itself after this prefix; add hmac: sha256 if it signs")
		}
	}
	if spec.Items.Given() {
		scheme = provider.EachItem{List: fieldPath(spec.Items), Scheme: scheme}
	}
	return []provider.Scheme{scheme}
}

// several refuses more than one of keys that exclude each other.
func (l *loader) several(keys ...yamlfile.At) bool {
	keys = slices.DeleteFunc(keys, func(at yamlfile.At) bool { return !at.Given() })
	if len(keys) > 1 {
		l.Errorf(keys[1], "%s and %s exclude each other; keep one", keys[0].Key, keys[1].Key)
	}
	return len(keys) > 1
}

func (l *loader) refuseAll(keys []yamlfile.At, why string) {
	for _, at := range keys {
		if at.Given() {
			l.Errorf(at, "%s %s", at.Key, why)
		}
	}
}

// fieldPath takes a dotted path, with or without the dot that jq would start it with.
func fieldPath(text yamlfile.Text) string { return strings.TrimPrefix(text.Value, ".") }

func (l *loader) place(spec placeSpec) provider.Place {
	place := provider.Place{Field: fieldPath(spec.Field), Query: spec.Query.Value}
	if spec.Header.Given() {
		place.Header = l.headerName(spec.Header)
	}
	if !l.several(spec.Header.At, spec.Field.At, spec.Query.At) && spec.Given() && place == (provider.Place{}) {
		l.Errorf(spec.At, "%s needs one of header, field and query", spec.Key)
	}
	return place
}

func (l *loader) signature(spec verifySpec, place provider.Place) provider.Signature {
	algorithm := l.choice(spec.HMAC, hashNames...) + l.choice(spec.PublicKey, publicKeyNames...)
	if hash := l.choice(spec.Hash, hashNames...); hash != "" {
		algorithm = "hash-" + hash
	}
	l.several(spec.PublicKey.At, spec.Key.At)
	s := provider.Signature{
		Algorithm: provider.Algorithm(algorithm),
		Place:     place,
		Prefix:    l.literal(spec.Prefix),
		Encoding:  provider.Encoding(l.choice(spec.Encoding, encodingNames...)),
		Key:       provider.KeyFormat(l.choice(spec.Key, "text", "base64", "hex", "whsec", "html")),
		KeyPrefix: spec.KeyPrefix.Value,
		Signed:    spec.Signed.Word.Value,
		Formula:   l.formula(spec.Signed.Map.JQ),
		Timestamp: l.timestamp(spec.Timestamp),
		Separator: spec.Separator.Value,
		Nonce:     l.place(spec.Nonce),
		Topic:     l.place(spec.Topic),
		When:      l.requestCondition(spec.When),
	}
	if hash := spec.BodyHash; hash.Given() {
		s.BodyHash = &provider.BodyHash{
			Place:  l.place(placeSpec{At: hash.At, Header: hash.Header, Query: hash.Query}),
			Prefix: hash.Prefix.Value, Encoding: provider.Encoding(l.choice(hash.Encoding, encodingNames...)),
		}
	}
	if spec.Certificate.Given() {
		s.Certificate = &provider.Certificate{URL: l.place(spec.Certificate.URL), Hosts: l.expandAll(spec.Certificate.Hosts)}
	}
	return s
}

func (l *loader) timestamp(either yamlfile.Either[timestampSpec]) *provider.Timestamp {
	if !either.Given() {
		return nil
	}
	spec := either.Map
	return &provider.Timestamp{
		Place:     l.place(placeSpec{Header: cmp.Or(either.Word, spec.Header), Field: spec.Field, Query: spec.Query}),
		Prefix:    spec.Prefix.Value,
		First:     spec.First.Value,
		Format:    provider.TimeFormat(l.choice(spec.Format, "seconds", "milliseconds", "rfc3339")),
		Tolerance: max(l.tolerance(spec.Tolerance, provider.DefaultTolerance), 0),
	}
}

func (l *loader) tolerance(text yamlfile.Text, fallback time.Duration) time.Duration {
	if strings.EqualFold(text.Value, "none") {
		return provider.AnyAge
	}
	return l.duration(text, fallback, maxDuration)
}

func (l *loader) jwt(spec jwtSpec) provider.JWT {
	token := provider.JWT{
		Place:      l.place(placeSpec{Header: spec.Header, Field: spec.Field}),
		JWKS:       l.expandIfGiven(spec.JWKS),
		Chain:      l.expandAll(spec.X5C),
		Algorithms: l.expandAll(spec.Algorithms),
		Issuers:    l.expandAll(spec.Issuer),
		Audience:   l.expandIfGiven(spec.Audience),
		Claims:     l.expandMap(spec.Claims),
		BodyHash:   spec.BodyHash.Value,
		Encoding:   provider.Encoding(l.choice(spec.Encoding, encodingNames...)),
		MaxAge:     l.duration(spec.MaxAge, 0, maxDuration),
	}
	if spec.Lookup.Given() {
		token.Lookup = &provider.KeyLookup{URL: l.expandIfGiven(spec.Lookup.URL), Body: spec.Lookup.Body.Value}
	}
	return token
}

func (l *loader) expandIfGiven(text yamlfile.Text) string {
	if !text.Given() {
		return ""
	}
	return l.expand(text).text
}

func (l *loader) expandAll(list texts) (values []string) {
	for _, text := range l.nonEmpty(list) {
		values = append(values, l.expand(text).text)
	}
	return values
}

func (l *loader) expandMap(spec textsByName) map[string]string {
	values := map[string]string{}
	for _, entry := range spec.Entries {
		values[entry.Key.Value] = l.expand(entry.Value).text
	}
	return values
}
