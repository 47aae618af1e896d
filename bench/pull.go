package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"relay/internal/pull"
)

const (
	pullToken = "bench-pull-token-0123456789"
	pulled    = "pull: {token: " + pullToken + "}"
)

// startAgent returns once `relay pull` is waiting. It prints to a file, as under a service manager.
func (r *relay) startAgent(args ...string) (stop func()) {
	command := r.command(append([]string{"pull", r.origin + "/pull/sink"}, args...)...)
	printed := must(os.Create(filepath.Join(r.dir, "pulled.log")))
	defer printed.Close()
	command.Env, command.Stdout = append(command.Env, "RELAY_PULL_TOKEN="+pullToken), printed
	log := bufio.NewReader(must(command.StderrPipe()))
	agent := startProcess(command)
	first := must(log.ReadString('\n'))
	expect(strings.HasPrefix(first, "Pulling"), "relay pull said: %s", first)
	go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the process
	return func() { agent.stop(syscall.SIGKILL) }
}

// startWorker is the least that a worker of the user's own does: it takes what there is, and reports success.
func (r *relay) startWorker() (stop func()) {
	var over atomic.Bool
	var working sync.WaitGroup
	working.Go(func() {
		for !over.Load() {
			var ack pull.Ack
			answer := call(http.MethodPost, r.origin+"/pull/sink", pullToken, pull.Request{Max: pull.MaxMessages, Wait: "100ms"})
			for _, m := range decode[struct{ Messages []pull.Message }](answer).Messages {
				ack.Results = append(ack.Results, pull.Result{Lease: m.Lease, Status: http.StatusOK})
			}
			if ack.Results != nil {
				call(http.MethodPost, r.origin+"/pull/sink/ack", pullToken, ack)
			}
		}
	})
	return func() {
		over.Store(true)
		working.Wait()
	}
}

func (b *bench) pulledBy(attach func(*relay) (stop func())) func(load) cost {
	return func(l load) cost { return b.costOfDelivering(pulled, l, attach) }
}

func pullToService(b *bench) {
	b.kind("relay pull --to", 15_000, b.pulledBy(func(r *relay) func() { return r.startAgent("--to", b.sink.url) }), nil)
}

func pullByOthers(b *bench) {
	b.kind("a worker's own calls", 10_000, b.pulledBy((*relay).startWorker), nil)
	toProgram := b.pulledBy(func(r *relay) func() { return r.startAgent("--", "wc", "-c") })
	b.growth("relay pull -- wc", scaled(50), "events", func(count int) cost { return toProgram(load{count: count}) })
}

func pullLatency(b *bench) {
	b.serve(b.rules(setup{kind: pulled}), func(r *relay) {
		defer r.startAgent("--to", b.sink.url)()
		m := medians(func() []float64 {
			sent := b.sink.relayAll(load{count: scaled(250), rate: 100}.to(r.hook))
			return []float64{sent.p50, sent.p99}
		})
		b.report("to a waiting relay pull, at 100/s", "median %.2f ms, p99 %.2f ms", m[0], m[1])
	})
}
