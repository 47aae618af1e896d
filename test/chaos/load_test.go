package chaos

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"relay/internal/testenv/relaytest"
)

const (
	senders = 48
	// Every orderedEvery-th event of a sender must keep its order, within one of that sender's accounts.
	orderedEvery = 4
	accounts     = 8
)

// event is a sender's number-th. Its payload follows from that and the seed.
type event struct{ sender, number int }

func (e event) id() string    { return fmt.Sprintf("%d-%d", e.sender, e.number) }
func (e event) ordered() bool { return e.number%orderedEvery == 0 }

// previous returns the event before an ordered one in its account.
func (e event) previous() (event, bool) {
	e.number -= orderedEvery * accounts
	return e, e.number >= 0
}

func (e event) body() []byte {
	random := rand.New(rand.NewPCG(*seed, uint64(e.sender)<<32|uint64(e.number)))
	size := random.IntN(1500)
	if random.IntN(2000) == 0 {
		size = 300 << 10 // read from the database apart from the rest
	}
	body := fmt.Appendf(nil, `{"sender":%d, "number":%d, "account":"%d/%d", "note":"`, e.sender, e.number, e.sender, e.number/orderedEvery%accounts)
	for range size {
		body = append(body, 'a'+byte(random.IntN(26)))
	}
	return append(body, `"}`...)
}

// load plays providers. Each posts an event until it gets a 200, and only then the next.
type load struct {
	nodes  []*node
	client *http.Client
	ctx    context.Context

	running   sync.WaitGroup
	finishing atomic.Bool
	// sent counts the acknowledged events of each sender.
	sent                            [senders]int
	acknowledged, repeated, refused atomic.Int64
}

func startLoad(ctx context.Context, nodes []*node, perSecond float64) *load {
	l := &load{nodes: nodes, ctx: ctx, client: newClient()}
	pace := rate.NewLimiter(rate.Limit(perSecond), senders)
	for sender := range senders {
		l.running.Go(func() {
			for !l.finishing.Load() && pace.Wait(ctx) == nil {
				e := event{sender, l.sent[sender]}
				for !l.post(ctx, e) && ctx.Err() == nil {
					l.repeated.Add(1)
					time.Sleep(50 * time.Millisecond)
				}
				l.sent[sender]++
				l.acknowledged.Add(1)
				if e.number%50 == 49 {
					l.post(ctx, event{sender, e.number / 2}) // providers repeat old events too
				}
			}
		})
	}
	return l
}

func newClient() *http.Client {
	return &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: senders}}
}

// post tries one node, as a load balancer would pick it.
func (l *load) post(ctx context.Context, e event) (acknowledged bool) {
	body, kind := e.body(), "plain"
	if e.ordered() {
		kind = "ordered"
	}
	address := *l.nodes[rand.N(len(l.nodes))].address.Load()
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, address+"/hooks/shop", bytes.NewReader(body)) // the URL is valid
	request.Header = relaytest.GitHub(secret, kind, e.id(), body)
	response, err := l.client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // the status is the promise
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusServiceUnavailable {
		l.refused.Add(1)
	}
	return response.StatusCode == http.StatusOK
}

// await returns once total events have been acknowledged, some of them since the call.
func (l *load) await(t *testing.T, total int64) {
	t.Helper()
	for enough := false; !enough; enough = l.acknowledged.Load() >= total {
		next := l.acknowledged.Load() + 50
		relaytest.Until(t, "the relay to take webhooks", func() bool {
			require.NoError(t, l.ctx.Err())
			return l.acknowledged.Load() >= next
		})
	}
}

// finish lets each sender end with an acknowledged event, and returns how many each has sent.
func (l *load) finish() []int {
	l.finishing.Store(true)
	l.running.Wait()
	return l.sent[:]
}
