//go:build shipped

package shipped

import (
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv/acmetest"
	"relay/internal/testenv/relaytest"
)

func TestANewInstallationRelays(t *testing.T) {
	m, service := boot(t), relaytest.NewService(t)
	assert.Contains(t, m.run("apt-get install -qy /new.deb"), "To start relaying")
	assert.Equal(t, "640 root:relay", m.run("stat -c '%a %U:%G' /etc/relay/relay.yaml"))
	m.run(`relay init stripe "$1" --rules /etc/relay/rules.yaml`, service.URL)

	_, err := m.try("systemctl enable --now relay")
	assert.Error(t, err, "a start without the secret must not look like a success")
	relaytest.Until(t, "the cause in the journal", func() bool { return strings.Contains(m.run("journalctl -u relay"), "STRIPE_WEBHOOK_SECRET") })
	m.append("/etc/relay/relay.env", "STRIPE_WEBHOOK_SECRET=whsec_test")
	m.run("systemctl restart relay && relay status")

	m.run(`echo '{"id": "evt_1", "type": "invoice.paid"}' | STRIPE_WEBHOOK_SECRET=whsec_test relay send stripe --rules /etc/relay/rules.yaml`)
	assert.Contains(t, string(service.Await(1)[0].Body), "evt_1")
	m.run("systemctl reload relay && relay show evt_1 && relay backup /root/saved.db")
	m.run(`test -f "$(sed -n 's/^Documentation=file://p' /usr/lib/systemd/system/relay.service)"`)

	m.run("apt-get purge -qy relay && test -f /var/lib/relay/relay.db && test -f /etc/relay/rules.yaml && test ! -e /etc/relay/relay.yaml")
	_, err = net.Dial("tcp", "127.0.0.1:8080")
	assert.ErrorIs(t, err, syscall.ECONNREFUSED)
}

func TestUpgradesAndRestartsUnderLoad(t *testing.T) {
	m, service := boot(t), relaytest.NewService(t)
	m.run("apt-get install -qy /previous.deb")
	m.append("/etc/relay/rules.yaml", relaytest.OneShotRules(service))
	m.append("/etc/relay/relay.yaml", "retention: 7d")
	settings := m.run("sed -i 's/:8080/:9090/; s/:8081/:9091/' /etc/relay/relay.yaml && cat /etc/relay/relay.yaml")
	m.run("systemctl enable --now relay")
	relaytest.Until(t, "the previous release to start", func() bool { _, err := m.try("relay status"); return err == nil })
	sender := relaytest.StartOneShotSender(t, "http://127.0.0.1:9090")

	// The previous release closes its socket as it stops, so this step alone may refuse some.
	// The pause has it leave a backlog for the new version.
	sender.AwaitMore(50)
	m.run("relay pause all")
	during(t, sender, "upgrade from the previous release", func() { m.run("apt-get install -qy /new.deb") })
	assert.Equal(t, settings, m.run("cat /etc/relay/relay.yaml"))
	m.run("relay resume all")

	for _, step := range []struct{ name, script string }{
		{"further upgrade", "dpkg -i /new.deb"},
		{"restart", "systemctl restart relay"},
		{"reload", "systemctl reload relay"},
	} {
		o := during(t, sender, step.name, func() { m.run(step.script) })
		assert.Zero(t, o.refused+o.failedOtherwise, step.name)
	}
	// A crash cuts the open connections, but new ones wait.
	assert.Zero(t, during(t, sender, "kill -9", func() { m.run("systemctl kill --signal KILL relay") }).refused)
	requireNoneLost(t, sender, service)
}

func TestSocketUnitsReplaceTheAddresses(t *testing.T) {
	m, service := boot(t), relaytest.NewService(t)
	m.run("apt-get install -qy /new.deb")
	m.append("/etc/relay/rules.yaml", relaytest.OneShotRules(service))
	m.append("/etc/systemd/system/relay.socket", "[Socket]\nListenStream=127.0.0.1:9090")
	m.append("/etc/systemd/system/relay-admin.socket", "[Socket]\nListenStream=127.0.0.1:8081\nFileDescriptorName=admin\nService=relay.service")
	m.run("systemctl daemon-reload && systemctl start relay.socket relay-admin.socket")
	sender := relaytest.StartOneShotSender(t, "http://127.0.0.1:9090")
	during(t, sender, "stop, and start by the socket", func() { m.run("systemctl stop relay || true") })
	during(t, sender, "upgrade", func() { m.run("dpkg -i /new.deb && relay status") })
	requireNoneLost(t, sender, service)
	assert.Zero(t, sender.Failed.Load())
}

func TestADomainMovesTheServiceToPort443(t *testing.T) {
	m, service, authority := boot(t), relaytest.NewService(t), acmetest.Start(t, 443, 24*time.Hour)
	m.run("apt-get install -qy /new.deb")
	m.append("/etc/relay/rules.yaml", relaytest.OneShotRules(service))
	m.run("systemctl enable --now relay")

	trusted, err := os.ReadFile(authority.TrustFile)
	require.NoError(t, err)
	m.append("/usr/local/share/ca-certificates/authority.crt", string(trusted))
	m.append("/etc/relay/relay.yaml", "domain: "+acmetest.Domain+"\nacme-directory: "+authority.Directory)
	m.run("update-ca-certificates && systemctl restart relay")
	relaytest.Until(t, "the certificate", func() bool { return strings.Contains(m.run("relay status --json"), `"concerns":[]`) })

	m.run("systemctl restart relay")
	provider := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authority.Roots, ServerName: acmetest.Domain}}}
	answer, err := provider.Post("https://127.0.0.1/hooks/shop", "application/json", strings.NewReader(`{"id": 1}`))
	require.NoError(t, err)
	require.NoError(t, answer.Body.Close())
	service.Await(1)
	assert.EqualValues(t, 1, authority.Orders.Load())
	_, err = net.Dial("tcp", "127.0.0.1:8080")
	assert.ErrorIs(t, err, syscall.ECONNREFUSED, "the port for plain HTTP")
}
