package sinks_test

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"relay/internal/testenv/relaytest"
	"relay/internal/testenv/testnet"
	"relay/internal/webhook"
	"relay/test/sinks/servers"
)

// kafka is read back with kcat, which shares no code with the relay's client.
type kafka struct {
	*servers.Kafka
	t testing.TB
}

func newKafka(t testing.TB, options ...kfake.Opt) *kafka {
	return &kafka{servers.NewKafka(t, options...), t}
}

func (k *kafka) kcat(input string, args ...string) []byte {
	command := exec.Command(servers.Installed(k.t, "kcat"), append(args, "-b", k.Address, "-t", "hooks", "-q")...)
	command.Stdin = strings.NewReader(input)
	output, err := command.Output()
	require.NoError(k.t, err)
	return output
}

type record struct {
	Partition    int
	Key, Payload string
	Headers      []string
}

func (k *kafka) records() (records []record) {
	for decoder := json.NewDecoder(bytes.NewReader(k.kcat("", "-C", "-e", "-J"))); decoder.More(); {
		var r record
		require.NoError(k.t, decoder.Decode(&r))
		records = append(records, r)
	}
	return records
}

func (k *kafka) received() (messages []message) {
	for _, r := range k.records() {
		m := message{header: http.Header{}, body: r.Payload, group: r.Key}
		for pair := range slices.Chunk(r.Headers, 2) {
			m.header.Add(pair[0], pair[1])
		}
		messages = append(messages, m)
	}
	return messages
}

func TestKafkaPartitionsKeysAsJavaDoes(t *testing.T) {
	t.Parallel()
	k := newKafka(t)
	send := servers.Sender(t, k.Keys())
	var lines string
	for i := range 20 {
		m := servers.NewMessage("{}")
		m.Delivery.OrderKey = fmt.Sprint("key-", i)
		require.True(t, send(m).Success)
		lines += m.Delivery.OrderKey + ":{}\n"
	}
	k.kcat(lines, "-P", "-K:", "-X", "partitioner=murmur2_random")

	records, partitions := k.records(), map[string]int{}
	require.Len(t, records, 40)
	for _, r := range records {
		if partition, seen := partitions[r.Key]; seen {
			require.Equal(t, partition, r.Partition, r.Key)
		}
		partitions[r.Key] = r.Partition
	}
}

func TestKafkaLetsTheTopicDecideWhatIsTooLarge(t *testing.T) {
	t.Parallel()
	k := newKafka(t)
	require.NoError(t, k.Cluster.CreateTopic("roomy", 1, map[string]string{"max.message.bytes": "5000000"}))
	result := servers.Sender(t, strings.Replace(k.Keys(), "hooks", "roomy", 1))(servers.NewMessage(noise(2 << 20)))
	require.True(t, result.Success, result.Attempt.Problem)
}

func TestKafkaWithTLSAndSASL(t *testing.T) {
	t.Parallel()
	identity := testnet.NewIdentity(t, "broker")
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		k := newKafka(t, kfake.EnableSASL(), kfake.Superuser(mechanism, "relay", "right-password"), kfake.TLS(&tls.Config{Certificates: []tls.Certificate{identity.Certificate}}))
		keys := func(topic, tls, password string) string {
			return fmt.Sprintf("kafka: {brokers: %q, topic: %s, tls: %s, sasl: {mechanism: %s, username: relay, password: %s}}", k.Address, topic, tls, mechanism, password)
		}
		trusting := fmt.Sprintf("{ca: %q}", servers.File(t, identity.CertPEM))
		requireDelivered(t, keys("hooks", trusting, "right-password"))
		requireOutage(t, keys("hooks", "true", "right-password"), webhook.CodeCertificate)
		requireOutage(t, keys("hooks", trusting, "wrong-password"), webhook.CodeClosed) // the stand-in just hangs up
		requireOutage(t, keys("absent", trusting, "right-password"), webhook.CodeUnroutable)
	}
}

func TestKafkaGetsOverARefusalOnceItsCauseIsGone(t *testing.T) {
	t.Parallel()
	k := newKafka(t)
	send := servers.Sender(t, k.Keys())
	k.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, Err: kerr.ClusterAuthorizationFailed})
	require.Equal(t, webhook.CodeDenied, send(servers.NewMessage("{}")).Attempt.Code)
	result := send(servers.NewMessage("{}"))
	require.True(t, result.Success, result.Attempt.Problem)

	require.NoError(t, k.Cluster.DeleteTopic("hooks"))
	require.NoError(t, k.Cluster.CreateTopic("hooks", 1, nil))
	relaytest.Until(t, "a record to reach the new topic", func() bool { return send(servers.NewMessage("{}")).Success })
	require.Len(t, k.records(), 1)
}
