package servers

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"relay/internal/testenv/testnet"
)

// Kafka is a stand-in that runs in this process, with the topic "hooks".
type Kafka struct {
	Address string
	Cluster *kfake.Cluster

	t       testing.TB
	options []kfake.Opt
}

// NewKafka runs one until the test ends.
func NewKafka(t testing.TB, options ...kfake.Opt) *Kafka {
	port := testnet.StablePort(t)
	k := &Kafka{t: t, Address: fmt.Sprint("127.0.0.1:", port), options: append(options, kfake.Ports(port), kfake.DataDir(t.TempDir()))}
	k.Restart()
	t.Cleanup(k.Kill)
	require.NoError(t, k.Cluster.CreateTopic("hooks", 7, map[string]string{"max.message.bytes": strconv.Itoa(MaxMessage)}))
	return k
}

// Keys has neither TLS nor SASL.
func (k *Kafka) Keys() string { return fmt.Sprintf("kafka: {brokers: %q, topic: hooks}", k.Address) }

// Kill shuts it down, which is as near as a stand-in gets.
func (k *Kafka) Kill() { k.Cluster.Close() }

// Restart keeps the records.
func (k *Kafka) Restart() {
	var err error
	k.Cluster, err = kfake.NewCluster(k.options...)
	require.NoError(k.t, err)
}
