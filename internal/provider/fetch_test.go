package provider

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCachedKeysAreRenewedAndOutlastAnOutage(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		cache := newKeyCache()
		var calls atomic.Int64
		var down atomic.Bool
		get := func(after time.Duration) error {
			time.Sleep(after)
			defer synctest.Wait()
			_, err := cache.get("name", "", func(fetchedKey) bool { return true }, func() ([]fetchedKey, error) {
				if calls.Add(1); down.Load() {
					return nil, ErrUnavailable
				}
				return []fetchedKey{{}}, nil
			})
			return err
		}
		require.NoError(t, errors.Join(get(0), get(refreshAge-time.Second)))
		require.EqualValues(t, 1, calls.Load())
		require.NoError(t, errors.Join(get(time.Second), get(time.Minute)))
		require.EqualValues(t, 2, calls.Load())

		down.Store(true)
		require.NoError(t, errors.Join(get(refreshAge), get(time.Second), get(refreshPause)))
		require.EqualValues(t, 4, calls.Load(), "one try in each pause")
		require.ErrorIs(t, get(maxKeyAge), ErrUnavailable)
	})
}

func TestOneSenderCannotUseUpTheFetchesOfOthers(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"192.0.2.1%.0s", "2001:db8::%s"} {
		synctest.Test(t, func(t *testing.T) {
			limits, allowed := newFetchLimits(), 0
			for i := range 6000 {
				if limits.allow("made up", fmt.Sprintf(format, strconv.Itoa(i))) {
					allowed++
				}
				if time.Sleep(10 * time.Millisecond); i%500 == 499 {
					require.True(t, limits.allow("a new key", fmt.Sprint("198.51.100.", i/500)))
				}
			}
			require.Equal(t, senderFetchBurst+1, allowed, "in just under a minute")
		})
	}
}

func TestHostsMatchExactly(t *testing.T) {
	t.Parallel()
	p := &Provider{preset: Preset{Topics: []string{"arn:aws:sns:eu-west-1:111122223333:bounces"}}}
	c, err := Certificate{URL: Place{Field: "url"}, Hosts: []string{"sns.{region}.cloud.example"}}.prepare(p)
	require.NoError(t, err)
	for host, allowed := range map[string]bool{
		"sns.eu-west-1.cloud.example": true, "SNS.eu-west-1.cloud.example": true,
		"sns.us-east-1.cloud.example": false, "sns.s3-eu-west-1.cloud.example": false, "sns.eu-west-1.cloud.example:8443": false,
		"sns.eu-west-1.cloud.example.other.example": false, "x.sns.eu-west-1.cloud.example": false,
	} {
		_, err := c.allowed("https://" + host + "/cert.pem")
		require.Equal(t, allowed, err == nil, host)
	}
}

func TestASenderThatNeverGivesItsPasswordIsRejectedAfterAll(t *testing.T) {
	t.Parallel()
	p, err := New(Preset{Schemes: []Scheme{Basic}}, nil)
	require.NoError(t, err)
	start := time.Now()
	expected := func(after time.Duration) bool {
		_, expected := p.Challenge(absentError("header Authorization"), start.Add(after))
		return expected
	}
	for range 100 {
		require.True(t, expected(0), "a burst is asked before any can answer")
	}
	require.False(t, expected(time.Minute))
	p.challenges.answered()
	require.True(t, expected(time.Minute) && expected(time.Hour))
}

// FuzzAllowedURL checks that nothing leads off the listed host. It calls nobody.
func FuzzAllowedURL(f *testing.F) {
	for _, seed := range []string{"https://keys.example/a.pem", "https://keys.example@other.example/", `https://keys.example\.other.example/`, "https:keys.example"} {
		f.Add(seed)
	}
	c := &certificates{hosts: []string{"keys.example"}}
	f.Fuzz(func(t *testing.T, address string) {
		if parsed, err := c.allowed(address); err == nil {
			require.Regexp(t, `^(?i)https://keys\.example($|[/?#])`, parsed.String())
		}
	})
}

// FuzzKeys gives one text to every reader of keys. None may panic, or find a key that is not public.
func FuzzKeys(f *testing.F) {
	f.Add(`{"keys":[{"kty":"OKP","crv":"Ed25519","x":"` + strings.Repeat("A", 43) + `","expired_at":1},{"kty":"oct","k":"AA"}],"key":null}`)
	f.Add("-----BEGIN PUBLIC KEY-----\\nMCowBQYDK2VwAyEA" + strings.Repeat("A", 43) + "=\\n-----END PUBLIC KEY-----")
	f.Fuzz(func(t *testing.T, text string) {
		for _, k := range parseJWKs([]byte(text)) {
			require.True(t, algorithm{family: familyEd25519}.acceptsKey(k.public) || algorithm{family: familyECDSA}.acceptsKey(k.public) || algorithm{family: familyRSA}.acceptsKey(k.public))
		}
		for _, family := range []family{familyEd25519, familyECDSA, familyRSA} {
			a := algorithm{family, hmacSHA256.hash}
			if k, err := a.parsePublicKey(text); err == nil {
				a.verifies(k, a.sum(k, []byte(text)), []byte(text))
			}
		}
		for _, format := range []KeyFormat{KeyText, KeyBase64, KeyHex, KeyWhsec, KeyHTML} {
			k, err := format.parse(text)
			require.Equal(t, err == nil, len(k.bytes) > 0, "an empty key would let anyone sign")
		}
	})
}
