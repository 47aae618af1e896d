package provider

import (
	"crypto"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

const (
	// After refreshAge, cached keys are fetched again in the background, at most once in each refreshPause.
	refreshAge   = time.Hour
	refreshPause = time.Minute
	// maxKeyAge is how long cached keys are used while their host is down.
	maxKeyAge = 24 * time.Hour
	// maxCachedKeys is how many certificates, chains or looked-up keys a scheme keeps.
	maxCachedKeys = 64
)

var errUnusedSecret = errors.New("is not used, since the provider's key is fetched: remove it")

// fetchedKey is a provider's public key. Any other field may be zero.
type fetchedKey struct {
	public              crypto.PublicKey
	id, algorithm       string
	notBefore, notAfter time.Time
}

func (k fetchedKey) validAt(at time.Time) bool {
	return !at.Before(k.notBefore) && (k.notAfter.IsZero() || !at.After(k.notAfter))
}

// keyCache holds the keys that one scheme has fetched. The name of an entry says where its keys came from.
type keyCache struct {
	entries *lru.Cache[string, *cachedKeys]
	limits  fetchLimits
	flights singleflight.Group
}

type cachedKeys struct {
	keys      []fetchedKey
	fetchedAt time.Time
	// lastRefresh numbers the refreshPause in which a refresh was last started, from 1.
	lastRefresh atomic.Int64
}

// refreshDue reports whether to start a refresh. Of concurrent callers, only one is told so.
func (c *cachedKeys) refreshDue() bool {
	overdue := time.Since(c.fetchedAt) - refreshAge
	pause := int64(overdue/refreshPause) + 1
	return overdue >= 0 && c.lastRefresh.Swap(pause) != pause
}

func newKeyCache() *keyCache {
	return &keyCache{entries: newLRU[*cachedKeys](maxCachedKeys), limits: newFetchLimits()}
}

// get returns the wanted keys under name. If none is cached, it calls load, once for all who wait.
// That call counts against the limit of senderIP, unless that is "".
func (c *keyCache) get(name, senderIP string, wanted func(fetchedKey) bool, load func() ([]fetchedKey, error)) ([]fetchedKey, error) {
	onlyWanted := func(keys []fetchedKey) []fetchedKey {
		return slices.DeleteFunc(slices.Clone(keys), func(k fetchedKey) bool { return !wanted(k) })
	}
	refresh := func() (any, error) {
		keys, err := load()
		if err == nil {
			c.entries.Add(name, &cachedKeys{keys: keys, fetchedAt: time.Now()})
		}
		return keys, err
	}
	if cached, ok := c.entries.Get(name); ok && time.Since(cached.fetchedAt) < maxKeyAge {
		if keys := onlyWanted(cached.keys); len(keys) > 0 {
			// No limit applies, so that strangers cannot keep a key from being refreshed.
			if cached.refreshDue() {
				c.flights.DoChan(name, refresh)
			}
			return keys, nil
		}
	}
	fetched, err, _ := c.flights.Do(name, func() (any, error) {
		if !c.limits.allow(name, senderIP) {
			return nil, errTooManyFetches
		}
		return refresh()
	})
	keys, _ := fetched.([]fetchedKey)
	return onlyWanted(keys), err
}

func newLRU[V any](size int) *lru.Cache[string, V] {
	cache, _ := lru.New[string, V](size) // it fails only for a size below 1
	return cache
}
