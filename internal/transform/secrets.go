package transform

import (
	"bytes"
	"maps"
	"slices"

	"relay/internal/payload"
	"relay/internal/webhook"
)

// SecretMask returns a mask for values that are known before any payload is, and nil for none.
func SecretMask(secrets []webhook.Secret) *Mask {
	mask := newMask()
	for _, secret := range secrets {
		mask.add("", string(secret))
	}
	return mask.finish()
}

// With returns a mask that also hides what a [SecretMask] does, if p repeats
// any of that. Otherwise it returns m, so that p is still shown as it came.
func (m *Mask) With(secrets *Mask, p *payload.Payload) *Mask {
	if m != nil && m.all || secrets == nil || !secrets.occursIn(p) {
		return m
	}
	if _, err := p.Value(); err != nil {
		return HideAll
	}
	if m == nil {
		return secrets
	}
	return m.Also(slices.Collect(maps.Keys(secrets.scalars)))
}

// Also returns a mask that hides some texts too. A nil mask stays nil.
func (m *Mask) Also(texts []string) *Mask {
	if m == nil || len(texts) == 0 {
		return m
	}
	more := newMask()
	if m.all || len(m.scalars)+len(texts) > maxScalars {
		for _, text := range texts {
			more.add("", text)
		}
		return &Mask{all: true, names: more.finish()}
	}
	more.byKey = m.byKey
	maps.Copy(more.scalars, m.scalars)
	for _, text := range texts {
		more.addScalars(text)
	}
	return more.finish()
}

func (m *Mask) occursIn(p *payload.Payload) bool {
	within := func(text []byte) bool {
		return slices.ContainsFunc(m.spellings, func(spelling string) bool { return bytes.Contains(text, []byte(spelling)) })
	}
	body := p.Bytes()
	if within(body) {
		return true
	}
	// Only in JSON without such escapes, as most is, can a secret have no other spelling.
	if bytes.Equal(p.JSON(), bytes.TrimSpace(body)) && !bytes.Contains(body, []byte(`\u00`)) {
		return false
	}
	value, _ := p.Value() // What cannot be decoded is shown as its bytes.
	return within(Marshal(value))
}
