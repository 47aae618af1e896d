package doctor

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"path/filepath"
	"strings"
	"syscall"

	"relay/internal/openid"
)

// shortestToken is what 96 random bits take in base64.
const shortestToken = 16

func (e *examination) checkAddresses(ctx context.Context, found *findings) {
	if path, isUnix := strings.CutPrefix(e.config.Listen, "unix:"); !isUnix {
		e.checkPort(ctx, "--listen", e.config.Listen, found)
	} else if err := mayWrite(filepath.Dir(path)); err != nil {
		found.warn("--listen: "+err.Error(), "Unless systemd makes that folder at the start, make it and give it to the relay's user.")
	}
	admin := e.checkPort(ctx, "--admin", e.config.Admin, found)
	if len(*found) == 0 {
		found.ok("webhooks come to %s, and the API and the dashboard are on %s", e.config.Listen, e.config.Admin)
	}
	if admin != nil && !admin.IP.IsLoopback() {
		found.warn("--admin speaks plain HTTP, and other machines can reach it", "Keep it on a private network or behind an HTTPS proxy, or set it to 127.0.0.1:8081.")
	}
	if length := len(strings.TrimSpace(string(e.config.AdminToken))); length > 0 && length < shortestToken {
		found.warn("the admin token is short enough to guess", "Set RELAY_ADMIN_TOKEN to the output of openssl rand -hex 32.")
	}
	if e.behindProxy() && len(e.config.TrustedProxies) == 0 && e.limitsSenders() && !strings.HasPrefix(e.config.Listen, "unix:") {
		found.warn("allow_ips will see the address of your HTTPS proxy, and not the provider's", "Name the proxy in --trusted-proxies.")
	}
}

// checkPort returns nil for an address that makes no sense.
func (e *examination) checkPort(ctx context.Context, setting, text string, found *findings) *net.TCPAddr {
	address, err := net.ResolveTCPAddr("tcp", text)
	if err != nil {
		found.fail(setting+": "+err.Error(), "Give HOST:PORT or :PORT, such as 127.0.0.1:8081.")
		return nil
	}
	if e.running() {
		return address // the port may well be that relay's, which must find it free whenever it restarts
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", text)
	switch {
	case err == nil:
		_ = listener.Close() // it was only a test
	case errors.Is(err, syscall.EADDRINUSE):
		found.warn(setting+": "+text+" is in use", "Unless systemd holds it for the relay, stop the program that has it, or choose another port.")
	case errors.Is(err, fs.ErrPermission):
		found.warn(setting+": this user may not listen on "+text, "Unless systemd opens it for the relay, give the relay CAP_NET_BIND_SERVICE, or choose a port above 1023.")
	default:
		found.fail(setting+": "+err.Error(), "Give an address of this machine.")
	}
	return address
}

func (e *examination) behindProxy() bool {
	return e.config.TLSCert == "" && e.config.Domain == "" && strings.HasPrefix(e.config.PublicURL, "https://")
}

func (e *examination) limitsSenders() bool {
	if e.rules == nil {
		return false
	}
	for _, source := range e.rules.Sources {
		if len(source.AllowIPs) > 0 {
			return true
		}
	}
	return false
}

func (e *examination) checkSignIn(ctx context.Context, found *findings) {
	if e.config.OpenID.Issuer == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	if err := openid.New(e.config.OpenID).Check(ctx); err != nil {
		found.fail(e.config.OpenID.Issuer+" cannot be used: "+err.Error(), "Check --oidc-issuer, and that this machine can reach it. Until then, only keys can sign in.")
		return
	}
	found.ok("%s answers; only a sign-in can test the client's ID and secret", e.config.OpenID.Issuer)
}
