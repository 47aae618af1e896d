package history

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"relay/internal/redact"
	"relay/internal/rules"
	"relay/internal/shell"
	"relay/internal/sink/httpsink"
	"relay/internal/store/query"
	"relay/internal/webhook"
)

// Command is a line for a shell.
type Command struct {
	// Of is the relay's ID for what it sends.
	Of, Text string
}

// Command returns a shell command that sends a delivery as its next attempt would, or else posts a request to
// the relay at publicURL again. It holds no secret and no redacted value: each is a variable that the reader sets.
func (r *Reader) Command(ctx context.Context, id, publicURL string) (Command, error) {
	s := r.snapshot(ctx)
	found, err := s.findWhole(id)
	if err != nil {
		return Command{}, err
	}
	text, err := s.command(found, publicURL)
	return Command{found.PublicID(), text}, err
}

func (s *snapshot) command(found *query.Record, publicURL string) (string, error) {
	o, err := s.open(found)
	if err != nil {
		return "", err
	}
	if o.Stored.Size > 0 && len(o.Stored.Body) == 0 {
		return "", NotFound("the body of %s was not kept", found.PublicID())
	}
	if found.Delivery.ID != 0 {
		return s.attemptCommand(found, o)
	}
	return s.arrivalCommand(o, publicURL), nil
}

// attemptCommand spells the request that the sender builds, given what may be shown of the delivery.
func (s *snapshot) attemptCommand(r *query.Record, o *redact.Request) (string, error) {
	out, err := s.outgoing(r)
	if err = cmp.Or(err, s.refuseCommand(r, o, out)); err != nil {
		return "", err
	}
	to, from := s.set.Destinations[r.Delivery.Destination], s.set.Sources[r.Event.Source]
	event, err := s.eventView(r)
	if err != nil {
		return "", err
	}
	message := &webhook.Message{Delivery: r.Delivery, Event: r.Event, Request: o.Stored, Override: &out.Override}
	message.Event.EventID, message.Event.Type = event.EventID, event.Type
	c := call{masked: o.Mask != nil}
	if c.masked {
		// The body is not shown, but is signed, so that the command works once the reader supplies it.
		message.Request = o.Head()
		message.Request.Body = o.Stored.Body
		c.bodyHidden = hidesBody(out)
	}
	if c.bodyHidden && out.Override.Replaced {
		whole, err := s.rows.Override(s.ctx, r.Delivery.ID)
		if err != nil || whole == nil {
			return "", cmp.Or(err, NotFound("the payload of %s has just been removed", r.PublicID()))
		}
		out.Override.Body = whole.Body
	}
	sent, err := httpsink.NewRequest(s.ctx, message, to, from)
	if err != nil {
		return "", err
	}
	if c.body, err = io.ReadAll(sent.Body); err != nil {
		return "", err
	}
	// A preset may prove the sender by its very secret, in the query or the body.
	addedQuery, _ := url.QueryUnescape(strings.TrimPrefix(sent.URL.RawQuery, to.URL.RawQuery)) // the sender has escaped it
	if to.Signer != nil && (holdsSecret(to, addedQuery) || !c.bodyHidden && holdsSecret(to, string(c.body))) {
		return "", Invalid("the requests to %s carry its secret in their query or body, so no command can be shown", to.Name)
	}
	c.method, c.url = sent.Method, c.attemptURL(to, sent.URL)
	for name, values := range sent.Header {
		c.setHeader(name, values)
	}
	c.hideCredentials(to, sent.Header)
	return c.curl(), nil
}

// refuseCommand says why the reader gets no command for a delivery, if that is so.
func (s *snapshot) refuseCommand(r *query.Record, o *redact.Request, out redact.Outgoing) error {
	switch to := s.set.Destinations[r.Delivery.Destination]; {
	case to == nil:
		return Invalid("%s is not in the rules, so its address is not known", r.Delivery.Destination)
	case to.URL == nil:
		return Invalid("%s is not an HTTP destination", to.Name)
	case r.Delivery.Unevaluated:
		return NotFound("delivery %s has no body, because its rule gave none", r.PublicID())
	case o.Guarded() && hidesBody(out) && maySign(to, s.set.Sources[r.Event.Source], out.Override.Replaced):
		return Invalid("only an admin can copy %s, since its signature could be used to check a guess at a redacted value", r.PublicID())
	}
	return nil
}

// hidesBody reports whether a masked request's delivery has a body that cannot be shown whole.
func hidesBody(out redact.Outgoing) bool {
	return !out.Override.Replaced || hidden.Match(out.Override.Body)
}

// maySign reports whether an attempt may get a new signature: the destination's own or, on an unchanged body, the provider's.
func maySign(to *rules.Destination, from *rules.Source, transformed bool) bool {
	return to.Signer != nil || len(to.SigningKeys) > 0 || !transformed && from != nil && len(from.Secrets) > 0
}

// attemptURL returns the URL that was built, with the destination's address in place of its real URL.
func (c *call) attemptURL(to *rules.Destination, built *url.URL) shell.Word {
	written, writtenQuery, hasQuery := strings.Cut(to.Address, "?")
	base, ownQuery := c.fillIn(written, true), c.fillIn(writtenQuery, true)
	morePath := strings.TrimPrefix(built.EscapedPath(), to.URL.EscapedPath())
	moreQuery := strings.TrimPrefix(built.RawQuery, to.URL.RawQuery)
	switch {
	case hasQuery:
		ownQuery = "'?'" + ownQuery
	case to.URL.RawQuery != "" && morePath != "":
		// The query is inside a variable, and the rule's path goes before it.
		base, ownQuery = shell.Variable("BASE_URL", "the URL of "+to.Name+" without its query"), "'?'"+shell.Variable("QUERY", "the query in the URL of "+to.Name)
	}
	if moreQuery != "" && to.URL.RawQuery == "" {
		moreQuery = "?" + moreQuery
	}
	return base + c.fillIn(morePath, false) + ownQuery + c.fillIn(moreQuery, false)
}

func holdsSecret(to *rules.Destination, text string) bool {
	return slices.ContainsFunc(to.Secrets, func(secret webhook.Secret) bool { return strings.Contains(text, string(secret)) })
}

// hideCredentials replaces all that comes from a destination's own settings and may be secret.
func (c *call) hideCredentials(to *rules.Destination, sent http.Header) {
	for name, values := range sent {
		canonical := http.CanonicalHeaderKey(name)
		secret := holdsSecret(to, strings.Join(values, " ")) || to.Signer != nil && slices.Contains(to.Signer.TokenHeaders(), canonical)
		if secret || to.Header[canonical] != nil && canonical != "Content-Type" && canonical != "Accept" {
			c.header[name] = []shell.Word{headerVariable(name, "as the rules file gives it for "+to.Name)}
		}
	}
	if to.URL.User != nil {
		delete(c.header, "Authorization") // curl takes it from the URL
	}
	if to.OAuth2 != nil {
		c.header["Authorization"] = []shell.Word{"'Bearer '" + shell.Variable("ACCESS_TOKEN", "an OAuth2 token for "+to.Name)}
	}
	if to.Socket != "" {
		c.options.Add("--unix-socket", shell.Quote(to.Socket))
	}
	if to.TLS != nil && to.TLS.RootCAs != nil {
		c.options.Add("--cacert", shell.Variable("CA_FILE", "the CA that "+to.Name+" trusts"))
	}
	if to.TLS != nil && (len(to.TLS.Certificates) > 0 || to.TLS.GetClientCertificate != nil) {
		c.options.Add("--cert", shell.Variable("CERT_FILE", "the client certificate of "+to.Name))
		c.options.Add("--key", shell.Variable("KEY_FILE", "the key of that certificate"))
	}
}

// arrivalCommand gives `relay send`, which signs afresh, where the stored signature would no longer do, and else curl.
// A rejected request may be a stranger's, so it is never signed.
func (s *snapshot) arrivalCommand(o *redact.Request, publicURL string) string {
	head, source := o.Head(), s.set.Sources[o.Stored.Source]
	head.Header = webhook.WithRemoved(head.Header)
	c := call{method: head.Method, body: o.Stored.Body, masked: true, bodyHidden: o.Mask != nil}
	for name, values := range head.Header {
		if !webhook.IsConnectionHeader(name) && name != "Accept-Encoding" {
			c.setHeader(name, values)
		}
	}
	if source != nil && source.Provider != nil && source.Provider.CanSign() == nil && head.Status != webhook.Rejected && head.Status != webhook.Handshake && !stillVerifies(source, o) {
		return c.relaySend(source, head)
	}
	c.url = shell.Quote(publicURL+"/h/") + shell.Variable("TOKEN", "the token of "+head.Source)
	if source != nil && source.Token == "" {
		c.url = shell.Quote(publicURL + source.Base())
	}
	c.url += c.pathOf(head)
	return c.curl()
}

// stillVerifies reports whether a request's stored signature is enough, and will stay so.
func stillVerifies(source *rules.Source, o *redact.Request) bool {
	later := *o.Stored
	later.Header, later.ReceivedAt = o.Stored.Header.Clone(), time.Now().AddDate(1, 0, 0)
	_, err := source.Provider.Admit(&later, o.Payload, source.Base())
	return err == nil
}
