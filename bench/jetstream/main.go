// Command jetstream is what a team might build in place of the relay, and serves the benchmarks as a baseline. It checks GitHub's
// signature, publishes to an embedded NATS JetStream under the delivery's ID, and forwards from a durable consumer. It has no rules,
// history or flow control. It is a module of its own, so that the NATS server is no dependency of the relay.
package main

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	subject = "hooks"
	workers = 64
	maxBody = 1 << 20
)

var (
	dir    = flag.String("dir", "jetstream-data", "folder for the stream")
	secret = flag.String("secret", "", "the webhook's secret")
	to     = flag.String("to", "", "URL of the service")
	flush  = flag.Bool("flush", false, "flush each message to disk before answering")
)

func main() {
	flag.Parse()
	broker := must(server.NewServer(&server.Options{JetStream: true, StoreDir: *dir, SyncAlways: *flush, DontListen: true, NoSigs: true}))
	if broker.Start(); !broker.ReadyForConnections(time.Minute) {
		log.Fatal("NATS did not start")
	}
	connect := func() jetstream.JetStream {
		return must(jetstream.New(must(nats.Connect("", nats.InProcessServer(broker)))))
	}

	ctx := context.Background()
	stream := must(connect().CreateStream(ctx, jetstream.StreamConfig{Name: "HOOKS", Subjects: []string{subject}, Storage: jetstream.FileStorage}))
	consumer := must(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "forward", AckPolicy: jetstream.AckExplicitPolicy}))
	messages := make(chan jetstream.Msg)
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: workers}}
	for range workers {
		go forward(client, messages)
	}
	must(consumer.Consume(func(m jetstream.Msg) { messages <- m }))

	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	slog.New(slog.NewJSONHandler(os.Stderr, nil)).Info("ready", "listen", "http://"+listener.Addr().String())
	log.Fatal(http.Serve(listener, receive(connect())))
}

func receive(js jetstream.JetStream) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
		mac := hmac.New(sha256.New, []byte(*secret))
		mac.Write(body)
		if err != nil || !hmac.Equal(fmt.Appendf(nil, "sha256=%x", mac.Sum(nil)), []byte(r.Header.Get("X-Hub-Signature-256"))) {
			w.WriteHeader(http.StatusUnauthorized)
		} else if _, err := js.Publish(r.Context(), subject, body, jetstream.WithMsgID(r.Header.Get("X-GitHub-Delivery"))); err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}
}

// forward leaves a message that the service did not take to JetStream, which offers it again.
func forward(client *http.Client, messages <-chan jetstream.Msg) {
	for m := range messages {
		answer, err := client.Post(*to, "application/json", bytes.NewReader(m.Data()))
		if err != nil {
			continue
		}
		_, _ = io.Copy(io.Discard, answer.Body) // so that the connection is used again
		if _ = answer.Body.Close(); answer.StatusCode/100 == 2 {
			_ = m.Ack() // without it, the message comes again
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
