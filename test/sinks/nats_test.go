package sinks_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv/testnet"
	"relay/internal/webhook"
	"relay/test/sinks/servers"
)

type natsServer struct {
	*servers.NATS
	t testing.TB
}

func newNATS(t testing.TB) natsServer { return natsServer{servers.NewNATS(t, ""), t} }

func (n natsServer) received() (messages []message) {
	stream, err := n.Connect().Stream(n.t.Context(), "HOOKS")
	require.NoError(n.t, err)
	for sequence := range stream.CachedInfo().State.LastSeq {
		m, err := stream.GetMsg(n.t.Context(), sequence+1)
		require.NoError(n.t, err)
		messages = append(messages, message{header: http.Header(m.Header), body: string(m.Data), id: m.Header.Get("Nats-Msg-Id")})
	}
	return messages
}

func TestNATSTakesNoCommandsFromAPayload(t *testing.T) {
	t.Parallel()
	n := newNATS(t)
	send := servers.Sender(t, n.Keys())
	for range 2 {
		m := servers.NewMessage("{}")
		m.Override = &webhook.Override{Header: map[string][]string{"Nats-Rollup": {"all"}, "Nats-Msg-Id": {"same"}, "tenant": {"a"}}}
		require.True(t, send(m).Success)
	}
	got := n.received()
	require.Len(t, got, 2)
	require.Equal(t, []string{"a"}, got[0].header["tenant"]) //nolint:staticcheck // the spelling is the point
}

func TestNATSWithTLSAndAPassword(t *testing.T) {
	t.Parallel()
	identity := testnet.NewIdentity(t, "broker")
	cert := servers.File(t, identity.CertPEM)
	settings := fmt.Sprintf("tls: {cert_file: %q, key_file: %q, timeout: 30}\nauthorization: {user: relay, password: right-password, timeout: 30}", cert, servers.File(t, identity.KeyPEM))
	n := servers.NewNATS(t, settings, nats.RootCAs(cert), nats.UserInfo("relay", "right-password"))
	keys := fmt.Sprintf(`nats: {url: "nats://relay:right-password@%s", subject: hooks.shop, tls: {ca: %q}}`, n.Address, cert)

	requireDelivered(t, keys)
	requireOutage(t, strings.Replace(keys, "right-", "wrong-", 1), webhook.CodeDenied)
	requireOutage(t, strings.Replace(keys, "hooks.shop", "absent", 1), webhook.CodeUnroutable)
}

func TestNATSWithACredsFile(t *testing.T) {
	t.Parallel()
	ok := func(text string, err error) string {
		require.NoError(t, err)
		return text
	}
	newKey := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		key, err := nkeys.CreatePair(kind)
		require.NoError(t, err)
		return key, ok(key.PublicKey())
	}
	operator, operatorID := newKey(nkeys.PrefixByteOperator)
	_, systemID := newKey(nkeys.PrefixByteAccount)
	account, accountID := newKey(nkeys.PrefixByteAccount)
	stranger, _ := newKey(nkeys.PrefixByteAccount)
	creds := func(issuer nkeys.KeyPair) string {
		user, userID := newKey(nkeys.PrefixByteUser)
		seed, err := user.Seed()
		require.NoError(t, err)
		text, err := jwt.FormatUserConfig(ok(jwt.NewUserClaims(userID).Encode(issuer)), seed)
		return ok(string(text), err)
	}
	withStreams := jwt.NewAccountClaims(accountID)
	withStreams.Limits.DiskStorage, withStreams.Limits.Streams = jwt.NoLimit, jwt.NoLimit
	own := creds(account)
	n := servers.NewNATS(t, fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%[2]s: %[3]q, %[4]s: %[5]q}\nauthorization: {timeout: 30}",
		ok(jwt.NewOperatorClaims(operatorID).Encode(operator)), systemID, ok(jwt.NewAccountClaims(systemID).Encode(operator)), accountID, ok(withStreams.Encode(operator)),
	), nats.UserCredentialBytes([]byte(own)))
	keys := func(creds string) string {
		return fmt.Sprintf(`nats: {url: "nats://%s", subject: hooks.shop, credentials: "${file:%s}"}`, n.Address, servers.File(t, []byte(creds)))
	}

	withoutFooter, _, found := strings.Cut(own, "\n\n*************************************************************\n")
	require.True(t, found)
	for _, text := range []string{own, withoutFooter, strings.ReplaceAll(own, "\n", "\r\n"), strings.ReplaceAll(withoutFooter, "\n", "\r\n")} {
		requireDelivered(t, keys(text))
	}
	requireOutage(t, keys(creds(stranger)), webhook.CodeDenied)
	requireOutage(t, n.Keys(), webhook.CodeDenied)
}
