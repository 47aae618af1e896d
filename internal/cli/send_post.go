package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"relay/internal/provider"
	"relay/internal/rules"
	"relay/internal/terminal"
	"relay/internal/webhook"
)

// post signs req, posts it to the relay and prints the answer.
func (f sendFlags) post(command *cobra.Command, s settings, source *rules.Source, req *webhook.Request) error {
	const timeout, longestAnswer = 30 * time.Second, 64 << 10
	origin := strings.TrimSuffix(s.PublicURL, "/")
	req.Origin = origin
	if origin == "" || command.Flags().Changed("listen") {
		var err error
		if origin, err = localOrigin(s); err != nil {
			return err
		}
		req.Origin = cmp.Or(req.Origin, origin)
	}
	identity, err := readIdentity(f.privateKey)
	if err != nil {
		return err
	}
	if err := source.Provider.SignAs(identity, req, source.Base()); err != nil {
		return fmt.Errorf("sign for source %s: %w; --dry-run needs no signature", source.Name, err)
	}
	target := strings.TrimSuffix(origin+source.Base()+req.Path+"?"+req.Query, "?")
	call, err := http.NewRequestWithContext(command.Context(), req.Method, target, bytes.NewReader(req.Body))
	if err != nil {
		return misuse("%s is not the relay's URL: %v", origin, withoutURL(err))
	}
	call.Header = req.Header
	// A redirect would take a token header to another host.
	client := http.Client{Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if path, isUnix := strings.CutPrefix(s.Listen, "unix:"); isUnix && origin != strings.TrimSuffix(s.PublicURL, "/") {
		client.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		}}
	}
	answer, err := doOnceListening(command, &client, call)
	if err != nil {
		return fmt.Errorf("no answer from the relay at %s: %w", origin, withoutURL(err))
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(io.LimitReader(answer.Body, longestAnswer))
	if err != nil {
		return fmt.Errorf("read the answer: %w", err)
	}

	text := strings.TrimSpace(string(body))
	if f.asJSON {
		err = terminal.JSON(command.OutOrStdout(), map[string]any{"status": answer.StatusCode, "body": text})
	} else {
		_, err = fmt.Fprintln(command.OutOrStdout(), strings.TrimSpace(fmt.Sprint(answer.StatusCode, " ", terminal.Block(text))))
	}
	if err == nil && strings.Contains(text, "HTTP request to an HTTPS server") {
		return errors.New("the relay serves HTTPS: give its address with --public-url")
	}
	if err == nil && answer.StatusCode/100 != 2 {
		return fmt.Errorf("the answer was %d; to see why, run: relay requests --status rejected", answer.StatusCode)
	}
	return err
}

// readIdentity reads the private key in a PEM file, if one is named.
func readIdentity(file string) (provider.Identity, error) {
	if file == "" {
		return provider.Identity{}, nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return provider.Identity{}, fmt.Errorf("read --private-key: %w", err)
	}
	if block, _ := pem.Decode(text); block != nil {
		key, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // what fails to parse is no signer
		if signer, ok := key.(crypto.Signer); ok {
			return provider.Identity{Key: signer}, nil
		}
	}
	return provider.Identity{}, misuse("--private-key takes a PEM file in PKCS #8, as `openssl genpkey` writes it")
}

// doOnceListening gives a relay that is just starting, as after "relay serve &", a few seconds.
// It tries again only if no connection was made, and so nothing was sent.
func doOnceListening(command *cobra.Command, client *http.Client, call *http.Request) (*http.Response, error) {
	const patience, pause = 10 * time.Second, 50 * time.Millisecond
	for began, told := time.Now(), false; ; time.Sleep(pause) {
		answer, err := client.Do(call)
		if !errors.Is(err, syscall.ECONNREFUSED) || time.Since(began) > patience {
			return answer, err
		}
		if !told && time.Since(began) > time.Second {
			command.PrintErrf("Waiting for 'relay serve' to listen at %s…\n", call.URL.Host)
			told = true
		}
		call.Body, _ = call.GetBody() // a reader of bytes cannot fail
	}
}

// localOrigin is where a relay with these settings is reached from its own machine.
func localOrigin(s settings) (string, error) {
	host, port, err := net.SplitHostPort(s.Listen)
	if host == "unix" {
		host, port = "localhost", "80"
	} else if err != nil {
		return "", misuse("--listen takes HOST:PORT, :PORT or unix:PATH; give a URL with --public-url")
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if s.TLSCert != "" || s.Domain != "" {
		return "https://" + net.JoinHostPort(host, port), nil
	}
	return "http://" + net.JoinHostPort(host, port), nil
}

// withoutURL drops the URL from an error, since it may hold the source's token.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
