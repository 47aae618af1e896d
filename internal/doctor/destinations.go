package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/sink/kinds"
	"relay/internal/webhook"
)

const (
	// maxServers is how many web services are connected to at once. Brokers and databases have fewer connections to spare.
	maxServers = 512
	maxBrokers = 16
	// perBroker is how many of one broker's topics or queues are looked up at once.
	perBroker = 4
	// rounds is how many timeouts all destinations may take together.
	rounds = 6
)

func (e *examination) checkDestinations(ctx context.Context, found *findings) {
	if e.rules == nil {
		found.warn("none was checked, since the rules do not load", "Correct the rules, and run this again.")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, rounds*e.timeout)
	defer cancel()
	names := slices.Sorted(maps.Keys(e.rules.Destinations))
	*found = make(findings, len(names))
	services, brokers := map[string][]probe{}, map[string][]probe{}
	for i, name := range names {
		to := *e.rules.Destinations[name]
		to.Timeout = e.timeout
		group := brokers
		if to.Kind().IsRequest() {
			group = services
		}
		server := serverOf(&to)
		group[server] = append(group[server], probe{&to, &(*found)[i]})
	}

	var both sync.WaitGroup
	both.Go(func() { inParallel(ctx, slices.Collect(maps.Values(brokers)), maxBrokers, checkBroker) })
	both.Go(func() { inParallel(ctx, slices.Collect(maps.Values(services)), maxServers, checkService) })
	both.Wait()
}

// probe is a destination, and the place for what is found about it.
type probe struct {
	to      *rules.Destination
	finding *Finding
}

// serverOf is the same for destinations that are connected to in the same way.
func serverOf(to *rules.Destination) string {
	switch to.Kind() {
	case rules.KindHTTP:
		return fmt.Sprintf("%q", []string{to.URL.Scheme, to.URL.Host, to.Transport})
	// The Transport of these two differs for each topic or queue.
	case rules.KindKafka:
		return "kafka " + strings.Join(to.Kafka.Brokers, ",")
	case rules.KindSQS:
		if queue, err := url.Parse(to.SQS.URL); err == nil {
			return "sqs " + queue.Host
		}
	}
	return string(to.Kind()) + to.Transport
}

// checkService makes one connection for all the destinations of a service, since it sends no path or header.
func checkService(ctx context.Context, probes []probe) {
	result := probes[0].check(ctx)
	for _, p := range probes[1:] {
		p.record(ctx, result)
	}
}

// checkBroker asks about each destination, unless the broker is not even there.
func checkBroker(ctx context.Context, probes []probe) {
	switch result := probes[0].check(ctx); result.Attempt.Code {
	case webhook.CodeRefused, webhook.CodeNoConnection, webhook.CodeNoSuchHost, webhook.CodeTimeout:
		for _, p := range probes[1:] {
			p.record(ctx, result)
		}
	default:
		inParallel(ctx, probes[1:], perBroker, func(ctx context.Context, p probe) { p.check(ctx) })
	}
}

func inParallel[T any](ctx context.Context, items []T, limit int, do func(context.Context, T)) {
	var running errgroup.Group
	running.SetLimit(limit)
	for _, item := range items {
		running.Go(func() error { do(ctx, item); return nil })
	}
	_ = running.Wait() // none fails
}

func (p probe) check(ctx context.Context) (result sink.Result) {
	if ctx.Err() == nil {
		result = kinds.Check(ctx, p.to)
	}
	p.record(ctx, result)
	return result
}

// record takes a result that may be another destination's, so it hides this one's secrets too.
func (p probe) record(ctx context.Context, result sink.Result) {
	f, code := Finding{Name: p.to.Name}, result.Attempt.Code
	switch {
	case result.Success:
		f.Status, f.Text = OK, string(result.Attempt.Answer)
	case ctx.Err() != nil:
		f.Status, f.Text = Warning, "it was not checked, since the time for all destinations ran out"
		f.Next = "Correct those that time out, or raise --timeout."
	default:
		f.Status, f.Text = Error, sink.Secrets{To: p.to}.Failure(code, result.Attempt.Problem).Problem
		f.Next = cmp.Or(remedies[code], "Check the destination's settings in the rules, and the log of the server behind it.")
	}
	*p.finding = f
}

var remedies = map[webhook.Code]string{
	webhook.CodeRefused:      "Start the service, or correct its host and port in the rules.",
	webhook.CodeNoConnection: "Check its address in the rules, and that no firewall is in the way.",
	webhook.CodeTimeout:      "Check its address in the rules, and that no firewall is in the way. For a slow link, raise --timeout.",
	webhook.CodeNoSuchHost:   "Correct the host's name in the rules, or this machine's DNS.",
	webhook.CodeNoProxy:      "Check HTTP_PROXY and HTTPS_PROXY, or list the host in NO_PROXY.",
	webhook.CodeNotTLS:       "Correct the scheme or the port in the rules.",
	webhook.CodeCertificate:  "Renew the server's certificate, or name its authority in the destination's tls.ca.",
	webhook.CodeHandshake:    "If the server demands a client certificate, give one that it trusts in the destination's tls.cert and tls.key.",
	webhook.CodeNoToken:      "Check the destination's oauth2.token_url.",
	webhook.CodeDenied:       "Check the destination's credentials, and what the server lets them do.",
	webhook.CodeUnroutable:   "Create what is missing on the server, or correct its name in the rules. The relay creates nothing there.",
}
