package rules

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"relay/internal/webhook"
	"relay/internal/yamlfile"
)

// kind returns the one kind that spec names, and refuses the keys that mean nothing for it.
func (l *loader) kind(name yamlfile.Text, spec destinationSpec) (Kind, bool) {
	var kinds []Kind
	places := []yamlfile.At{spec.URL.At, spec.Pull.At, spec.Kafka.At, spec.NATS.At, spec.AMQP.At, spec.SQS.At, spec.River.At}
	for i, kind := range []Kind{KindHTTP, KindPull, KindKafka, KindNATS, KindAMQP, KindSQS, KindRiver} {
		if places[i].Given() {
			if kinds = append(kinds, kind); len(kinds) > 1 {
				l.Errorf(places[i], "a destination has only one of url, pull, kafka, nats, amqp, sqs and river; make this a second destination")
			}
		}
	}
	if len(kinds) == 0 {
		l.Errorf(name.At, "the destination needs a url, or one of pull, kafka, nats, amqp, sqs and river")
	}
	if len(kinds) != 1 {
		return "", false
	}

	kind := kinds[0]
	refuse := func(meaningless bool, hint string, keys ...yamlfile.At) {
		for _, at := range keys {
			if meaningless && at.Given() {
				l.Errorf(at, "%s means nothing for a destination of the kind %s; %s", at.Key, kind, hint)
			}
		}
	}
	const remove = "remove it"
	ownTLS := kind == KindKafka || kind == KindNATS || kind == KindAMQP
	refuse(ownTLS, "move it under "+string(kind), spec.TLS.At)
	refuse(kind != KindHTTP && !ownTLS, remove, spec.TLS.At)
	refuse(kind != KindHTTP, remove, spec.OAuth2.At, spec.Socket.At)
	refuse(!kind.IsRequest(), remove, spec.Secret.At, spec.Sign.At, spec.Success.At, spec.NoRetry.At, spec.SuccessWhen.At)
	refuse(!kind.HasHeaders(), remove, spec.Headers.At)
	return kind, true
}

// checkRequest refuses a rule's request if no destination of the rule can carry any of it.
func (l *loader) checkRequest(r *Rule, request yamlfile.Text) {
	carries := func(name string) bool { return l.destinations[name].value.Kind().HasHeaders() }
	if request.Given() && len(r.To) > 0 && !slices.ContainsFunc(r.To, carries) {
		l.Errorf(request.At, "request means nothing for sqs and river, which take only the body; remove it")
	}
}

// needs reports whether a map has all the keys that are named, in the order of their values.
func (l *loader) needs(at yamlfile.At, names string, values ...yamlfile.At) bool {
	missing := slices.ContainsFunc(values, func(value yamlfile.At) bool { return !value.Given() })
	if missing {
		l.Errorf(at, "%s needs %s", at.Key, names)
	}
	return !missing
}

// setting expands a value that is no secret, and returns "" if it is not given.
func (l *loader) setting(text yamlfile.Text, form textForm) string {
	if !text.Given() {
		return ""
	}
	value := l.expand(text)
	l.Conceal(text, text.Value)
	if value.known && (len(value.text) > form.maxBytes || !form.pattern.MatchString(value.text)) {
		l.Errorf(text.At, "%s is %s", text.Key, form.words)
	}
	return value.text
}

// brokerURL expands one or more URLs, which may hold passwords. It also returns how to show them.
func (l *loader) brokerURL(d *Destination, text yamlfile.Text, schemes ...string) (urls webhook.Secret, shown string) {
	value := l.expand(text)
	split := func(text string) []string {
		if schemes[0] != "nats" {
			return []string{strings.TrimSpace(text)}
		}
		return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	}
	var addresses []string
	for _, written := range split(text.Value) {
		addresses = append(addresses, address(written))
	}
	shown = strings.Join(addresses, ",")
	l.Conceal(text, shown)
	for _, one := range split(value.text) {
		// The parser's own error would quote the URL.
		switch u, err := url.Parse(one); {
		case !value.known:
		case !slices.ContainsFunc(schemes, func(scheme string) bool { return strings.HasPrefix(one, scheme+"://") }):
			l.Errorf(text.At, "the URL must start with %s://", strings.Join(schemes, ":// or "))
		case err != nil || strings.Contains(one, "#") || strings.Contains(u.EscapedPath(), "@") || !validPort(u.Port()):
			l.Errorf(text.At, "the URL is malformed; check its port, and percent-encode any symbols in its password")
		default:
			d.keepSecret(secretsOfURL(u)...)
		}
	}
	return webhook.Secret(strings.Join(split(value.text), ",")), shown
}

func (l *loader) pull(d *Destination, spec pullSpec) {
	d.Pull, d.Address = &Pull{}, "pulled from /pull/"+d.Name
	if l.needs(spec.At, "token", spec.Token.At) {
		d.Pull.Token = l.token(spec.Token)
		d.keepSecret(string(d.Pull.Token))
	}
}

// textForm is what a setting must look like. The length is apart, since a counted pattern is slow to compile.
type textForm struct {
	pattern  *regexp.Regexp
	maxBytes int
	words    string
}

var (
	kafkaTopic  = textForm{regexp.MustCompile(`^[\w.-]+$`), 249, "up to 249 of a-z, A-Z, 0-9, '.', '_' and '-'"}
	natsSubject = textForm{regexp.MustCompile(`^[^\s.*>]+(\.[^\s.*>]+)*$`), 1024, "words joined by dots, without spaces, * or >"}
	amqpName    = textForm{regexp.MustCompile(`^[ -~]+$`), 255, "up to 255 printable ASCII characters"}
	oneLine     = textForm{regexp.MustCompile(`^.+$`), 4096, "one line of up to 4 KiB"}
	sqsURL      = textForm{regexp.MustCompile(`^https?://[\w.:\[\]-]+(/[\w.-]+)+$`), 1024, "a queue's URL, such as https://sqs.eu-west-1.amazonaws.com/111122223333/hooks"}
	awsRegion   = textForm{regexp.MustCompile(`^[a-z\d-]+$`), 64, "a region's code, such as eu-west-1"}
	riverKind   = textForm{regexp.MustCompile(`^\w[\w\[\]<>/.·:+-]+$`), 127, "the kind of a River job, such as stripe_event"}
	riverQueue  = textForm{regexp.MustCompile(`^[a-z\d]([_|-]?[a-z\d])*$`), 64, "up to 64 of a-z and 0-9, joined by single '_', '-' or '|'"}
	riverSchema = textForm{regexp.MustCompile(`^[A-Za-z_]\w*$`), 46, "up to 46 letters, digits and '_'"}

	sqsRegion = regexp.MustCompile(`^https?://(?:[\w-]+\.)?sqs(?:-fips)?\.([a-z\d-]+)\.(?:vpce\.)?(?:amazonaws\.com|api\.aws)`)
)

func (l *loader) kafka(d *Destination, spec kafkaSpec) {
	k := &Kafka{Topic: l.setting(spec.Topic, kafkaTopic)}
	l.needs(spec.At, "brokers and topic", spec.Brokers.At, spec.Topic.At)
	var written []string
	for _, text := range l.nonEmpty(spec.Brokers) {
		list := l.setting(text, oneLine)
		for broker := range strings.SplitSeq(list, ",") {
			broker = strings.TrimSpace(broker)
			if host, port, err := net.SplitHostPort(broker); !strings.Contains(list, "${") && (err != nil || host == "" || port == "" || !validPort(port)) {
				l.Errorf(text.At, "a broker is HOST:PORT, such as kafka-1:9092")
			}
			k.Brokers = append(k.Brokers, broker)
		}
		written = append(written, text.Value)
	}
	if sasl := spec.SASL; sasl.Given() && l.needs(sasl.At, "mechanism, username and password", sasl.Mechanism.At, sasl.Username.At, sasl.Password.At) {
		k.Mechanism = l.choice(sasl.Mechanism, "plain", "scram-sha-256", "scram-sha-512")
		k.Username, k.Password = l.expand(sasl.Username).text, webhook.Secret(l.expand(sasl.Password).text)
		d.keepSecret(string(k.Password))
	}
	d.Kafka, d.Address = k, fmt.Sprintf("Kafka topic %s at %s", spec.Topic.Value, strings.Join(written, ","))
	l.brokerTransport(d, spec.TLS, strings.Join(k.Brokers, ","), k.Topic, k.Mechanism, k.Username, string(k.Password))
	if k.Mechanism == "plain" && d.TLS == nil {
		l.Warnf(spec.SASL.At, "without tls, the mechanism plain sends the password in the clear; add tls: true")
	}
}

func (l *loader) nats(d *Destination, spec natsSpec) {
	n := &NATS{Subject: l.setting(spec.Subject, natsSubject)}
	if d.NATS = n; !l.needs(spec.At, "url and subject", spec.URL.At, spec.Subject.At) {
		return
	}
	var shown string
	n.URLs, shown = l.brokerURL(d, spec.URL, "nats", "tls", "ws", "wss")
	if spec.Credentials.Given() {
		credentials := l.expand(spec.Credentials)
		if n.Credentials = webhook.Secret(credentials.text); credentials.known && !strings.Contains(credentials.text, "BEGIN NATS USER JWT") {
			l.Errorf(spec.Credentials.At, "credentials is the content of a .creds file: write ${file:PATH}")
		}
	}
	d.Address = fmt.Sprintf("NATS subject %s at %s", spec.Subject.Value, shown)
	l.brokerTransport(d, spec.TLS, string(n.URLs), string(n.Credentials))
}

func (l *loader) amqp(d *Destination, spec amqpSpec) {
	name := func(text yamlfile.Text) string {
		if text.Value == "" {
			return ""
		}
		return l.setting(text, amqpName)
	}
	a := &AMQP{Exchange: name(spec.Exchange), RoutingKey: name(spec.RoutingKey)}
	if d.AMQP = a; !l.needs(spec.At, "url", spec.URL.At) {
		return
	}
	if a.Exchange == "" && a.RoutingKey == "" {
		l.Errorf(spec.At, "amqp needs exchange, or the name of a queue as routing_key")
	}
	var shown string
	a.URL, shown = l.brokerURL(d, spec.URL, "amqp", "amqps")
	if spec.TLS.Given() && strings.HasPrefix(string(a.URL), "amqp://") {
		l.Errorf(spec.TLS.At, "tls needs a URL that starts with amqps://")
	}
	d.Address = fmt.Sprintf("AMQP exchange %q, routing key %q at %s", spec.Exchange.Value, spec.RoutingKey.Value, shown)
	l.brokerTransport(d, spec.TLS, string(a.URL))
}

func (l *loader) sqs(d *Destination, spec sqsSpec) {
	l.needs(spec.At, "url", spec.URL.At)
	q := &SQS{
		URL:    l.setting(spec.URL, sqsURL),
		Region: l.setting(spec.Region, awsRegion),
	}
	if match := sqsRegion.FindStringSubmatch(q.URL); match != nil {
		q.Region = cmp.Or(q.Region, match[1])
	}
	d.SQS, d.Address = q, "SQS queue "+spec.URL.Value
	l.brokerTransport(d, brokerTLSSpec{}, q.URL, q.Region)
}

func (l *loader) river(d *Destination, spec riverSpec) {
	r := &River{
		Kind:   l.setting(spec.Kind, riverKind),
		Queue:  cmp.Or(l.setting(spec.Queue, riverQueue), "default"),
		Schema: l.setting(spec.Schema, riverSchema),
	}
	if d.River = r; !l.needs(spec.At, "url and kind", spec.URL.At, spec.Kind.At) {
		return
	}
	var shown string
	r.URL, shown = l.brokerURL(d, spec.URL, "postgres", "postgresql")
	d.Address = fmt.Sprintf("River job %s in queue %s at %s", spec.Kind.Value, cmp.Or(spec.Queue.Value, r.Queue), shown)
	l.brokerTransport(d, brokerTLSSpec{}, string(r.URL), r.Schema)
}
