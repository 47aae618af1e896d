package rules

import (
	"cmp"
	"encoding/base64"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"relay/internal/provider"
	"relay/internal/webhook"
	"relay/internal/yamlfile"
)

const (
	defaultTimeout     = 30 * time.Second
	maxTimeout         = time.Hour
	defaultConcurrency = 64
	// queueConcurrency is higher, since a queue confirms in batches and a worker limits itself. No service must be spared.
	queueConcurrency = 256
	maxConcurrency   = 10_000
)

func (l *loader) destination(name yamlfile.Text, spec destinationSpec) *Destination {
	d := &Destination{
		Name:        name.Value,
		Timeout:     l.duration(spec.Timeout, defaultTimeout, maxTimeout),
		Concurrency: l.number(spec.Concurrency, defaultConcurrency, 1, maxConcurrency),
		Spacing:     l.spacing(spec.Rate),
		Outage:      !spec.Outage.Given() || spec.Outage.Value,
		Success:     l.statuses(spec.Success, StatusRange{200, 299}),
		NoRetry:     l.statuses(spec.NoRetry, StatusRange{http.StatusGone, http.StatusGone}),
	}
	kind, ok := l.kind(name, spec)
	if !ok {
		return d
	}
	if kind != KindHTTP && !spec.Concurrency.Given() {
		d.Concurrency = queueConcurrency
	}
	switch kind {
	case KindHTTP:
		d.URL, d.Address = l.url(d, spec.URL), address(spec.URL.Value)
		l.Conceal(spec.URL, d.Address)
		l.transport(d, spec)
	case KindPull:
		l.pull(d, spec.Pull)
	case KindKafka:
		l.kafka(d, spec.Kafka)
	case KindNATS:
		l.nats(d, spec.NATS)
	case KindAMQP:
		l.amqp(d, spec.AMQP)
	case KindSQS:
		l.sqs(d, spec.SQS)
	case KindRiver:
		l.river(d, spec.River)
	}
	d.Header = l.headers(spec.Headers, d.keepSecret)
	d.SuccessWhen = l.condition(spec.SuccessWhen)
	if strings.Contains(spec.SuccessWhen.Value, "$event") {
		l.Errorf(spec.SuccessWhen.At, "success_when sees only the answer's body, and has no $event")
	}
	if spec.Sign.Given() {
		l.signer(d, spec)
	} else {
		for _, secret := range l.nonEmpty(spec.Secret) {
			l.signingKey(d, secret)
		}
	}

	for _, header := range spec.Headers.Entries {
		d.HeaderNames = append(d.HeaderNames, header.Key.Value)
		switch name := http.CanonicalHeaderKey(header.Key.Value); {
		case isRelayHeader(name),
			spec.Secret.Given() && slices.Contains([]string{"Webhook-Id", "Webhook-Timestamp", "Webhook-Signature"}, name):
			l.Errorf(header.Key.At, "the relay sets %s itself; remove it", name)
		case name == "Authorization" && (spec.OAuth2.Given() || d.URL != nil && d.URL.User != nil):
			l.Errorf(header.Key.At, "oauth2, or a user in the url, sets Authorization too; keep one")
		}
	}
	switch {
	case len(d.Success) == 0:
		l.Errorf(spec.Success.At, "success is empty, so nothing could be delivered; remove it to accept 2xx")
	case !slices.ContainsFunc(d.Success, func(r StatusRange) bool { return r.First < 300 && r.Last >= 200 }):
		l.Warnf(spec.Success.At, "success replaces the default, so a 200 would be retried; add 2xx")
	}
	return d
}

// keepSecret adds to d.Secrets. Cleaning a very short value out of answers would hide nothing and garble much.
func (d *Destination) keepSecret(values ...string) {
	const shortest = 4
	for _, value := range values {
		if len(value) >= shortest {
			d.Secrets = append(d.Secrets, webhook.Secret(value))
		}
	}
}

var httpURL = regexp.MustCompile(`(?i)^https?://`)

// url returns a URL that resolves nowhere if the real one is faulty or not known.
func (l *loader) url(d *Destination, text yamlfile.Text) *url.URL {
	value := l.expand(text)
	if !value.known {
		// Judge what is written around the references.
		value.text = reference.ReplaceAllLiteralString(text.Value, "1")
		if text.Value == "" || strings.HasPrefix(text.Value, "${") {
			value.text = "https://1"
		}
	}
	// The parser's own error would quote the URL.
	u, err := url.Parse(value.text)
	switch {
	case strings.Contains(value.text, "#"):
		l.Errorf(text.At, "the URL has a #, and nothing after it would be sent; write it as %%23")
	case !httpURL.MatchString(value.text) || err == nil && u.Hostname() == "":
		l.Errorf(text.At, "the URL must start with http:// or https:// and a host")
	case err != nil || strings.ContainsAny(value.text, " \t") || !validPort(u.Port()):
		l.Errorf(text.At, "the URL is malformed; check its port, and percent-encode any spaces and symbols")
	case value.known:
		d.keepSecret(value.parts...)
		d.keepSecret(secretsOfURL(u)...)
		return u
	}
	return &url.URL{Scheme: "https", Host: "unresolved.invalid"}
}

func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil
}

func (l *loader) signer(d *Destination, spec destinationSpec) {
	preset, known := LookupPreset(strings.ToLower(spec.Sign.Value))
	if !known {
		l.Errorf(spec.Sign.At, "sign names an unknown provider%s", l.Suggest(spec.Sign.Value, slices.Values(provider.Names())))
		return
	}
	if len(spec.Secret.Items) != 1 {
		l.Errorf(spec.Sign.At, "sign needs one secret: the one that the service checks with")
		return
	}
	secret := l.expand(spec.Secret.Items[0])
	var secrets []webhook.Secret
	if secret.known {
		secrets = append(secrets, webhook.Secret(secret.text))
		d.keepSecret(secret.text)
	}
	var err error
	if d.Signer, err = provider.New(preset, secrets); err == nil && secret.known {
		err = d.Signer.CanSign()
	}
	if err != nil && secret.known {
		l.Errorf(spec.Sign.At, "cannot sign as %s: %v", preset.Name, err)
	}
}

func (l *loader) signingKey(d *Destination, text yamlfile.Text) {
	const recommendedBytes = 24
	secret := l.expand(text)
	if !secret.known {
		d.SigningKeys = append(d.SigningKeys, nil) // so that the warnings know of it
		return
	}
	encoded, prefixed := strings.CutPrefix(secret.text, "whsec_")
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	const makeOne = "make one with: echo whsec_$(openssl rand -base64 32)"
	switch {
	case !prefixed || err != nil || len(key) == 0:
		l.Errorf(text.At, "a destination's secret is whsec_ followed by base64; %s", makeOne)
	case len(key) < recommendedBytes:
		l.Warnf(text.At, "the secret holds fewer than %d bytes; %s", recommendedBytes, makeOne)
	}
	d.SigningKeys = append(d.SigningKeys, key)
	d.keepSecret(encoded)
}

var ratePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?)/([\d.]*)(ms|s|m|h|d)(?:ec|econd|in|inute|our|ay)?$`)

func (l *loader) spacing(rate yamlfile.Text) time.Duration {
	if !rate.Given() {
		return 0
	}
	if match := ratePattern.FindStringSubmatch(strings.ReplaceAll(rate.Value, " ", "")); match != nil {
		if match[2] == "" {
			match[2] = "1"
		}
		count, _ := strconv.ParseFloat(match[1], 64) // the pattern allows only numbers
		period, err := ParseDuration(match[2] + match[3])
		// Rounding up keeps the rate at or under the limit.
		if spacing := math.Ceil(float64(period) / count); err == nil && spacing >= float64(time.Microsecond) && spacing <= float64(day) {
			return time.Duration(spacing)
		}
	}
	l.Errorf(rate.At, "rate must be a count and a period, such as 50/s, 100/m or 10/30s, from 1/d to 1000000/s")
	return 0
}

var statusPattern = regexp.MustCompile(`^(?:([2-5])[xX]{2}|([2-5]\d\d)(?:-([2-5]\d\d))?)$`)

func (l *loader) statuses(list texts, fallback StatusRange) Statuses {
	if !list.Given() {
		return Statuses{fallback}
	}
	var statuses Statuses
	for _, item := range list.Items {
		var r StatusRange
		if match := statusPattern.FindStringSubmatch(item.Value); match != nil {
			first, last := match[2], cmp.Or(match[3], match[2])
			if class := match[1]; class != "" {
				first, last = class+"00", class+"99"
			}
			r.First, _ = strconv.Atoi(first) // the pattern allows only digits
			r.Last, _ = strconv.Atoi(last)
		}
		if r.First == 0 || r.Last < r.First {
			l.Errorf(item.At, "%s takes statuses from 200 to 599, written as 404, 2xx or 400-403", list.Key)
			r = fallback
		}
		statuses = append(statuses, r)
	}
	return statuses
}
