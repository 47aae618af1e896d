package provider

import (
	"fmt"
	"net/netip"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

const (
	// Anyone can name a key that does not exist, so a scheme calls its provider only so often.
	fetchBurst    = 10
	fetchInterval = 2 * time.Second
	// One sender gets a small share of that, so that it takes many addresses to lock the provider out.
	senderFetchBurst    = 5
	senderFetchInterval = 30 * time.Second

	maxSenders   = 1024
	maxKnownKeys = 1024
)

var errTooManyFetches = fmt.Errorf("%w: the limit on calls to it is reached", ErrUnavailable)

// knownKeys has a limiter for the name of each fetched key that has verified a request. Such a key can be fetched again
// however many others strangers ask for. It belongs to the process, because new rules start with empty caches.
var knownKeys = newLRU[*rate.Limiter](maxKnownKeys)

// markKnown records that the key of that name has verified a request.
func markKnown(name string) {
	if _, known := knownKeys.Get(name); !known {
		knownKeys.Add(name, newFetchLimiter())
	}
}

func newFetchLimiter() *rate.Limiter { return rate.NewLimiter(rate.Every(fetchInterval), fetchBurst) }

// fetchLimits limits the key fetches of one scheme.
type fetchLimits struct {
	shared  *rate.Limiter
	senders *lru.Cache[string, *rate.Limiter]
}

func newFetchLimits() fetchLimits {
	return fetchLimits{shared: newFetchLimiter(), senders: newLRU[*rate.Limiter](maxSenders)}
}

// allow reports whether the key of that name may be fetched now, and counts the fetch.
func (l fetchLimits) allow(name, senderIP string) bool {
	if own, known := knownKeys.Get(name); known && own.Allow() {
		return true
	}
	return l.allowSender(senderIP) && l.shared.Allow()
}

// allowSender counts a fetch against an address, if there is one. An IPv6 sender usually has a whole /64.
func (l fetchLimits) allowSender(ip string) bool {
	address, err := netip.ParseAddr(ip)
	if err != nil {
		return true
	}
	if address = address.Unmap(); address.Is6() {
		address = netip.PrefixFrom(address, 64).Masked().Addr()
	}
	limiter := rate.NewLimiter(rate.Every(senderFetchInterval), senderFetchBurst)
	if earlier, found, _ := l.senders.PeekOrAdd(address.String(), limiter); found {
		limiter = earlier
	}
	return limiter.Allow()
}
