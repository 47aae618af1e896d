package provider_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/webhook"
)

type vector struct {
	Provider, URL, Body string
	Secret              webhook.Secret
	Headers             map[string]string
	Now                 int64
}

func TestPublishedVectors(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile(filepath.Join(testenv.Shared(t), "vectors.json"))
	require.NoError(t, err)
	var vectors []vector
	require.NoError(t, json.Unmarshal(data, &vectors))
	require.NotEmpty(t, vectors)

	for i, v := range vectors {
		t.Run(fmt.Sprintf("%s %d", v.Provider, i), func(t *testing.T) {
			t.Parallel()
			name := strings.TrimSuffix(v.Provider, "-header")
			retired := strings.HasPrefix(name, "hubspot-v")
			if retired {
				name = "hubspot"
			}
			p := named(t, name, v.Secret)
			admit := func(req *webhook.Request) error {
				_, err := p.Admit(clone(req), read(t, req), "")
				return err
			}
			req := v.request(t)
			if retired {
				// HubSpot always sends v3 too. Taking these would let a replay drop the timestamp.
				require.ErrorContains(t, admit(req), "missing header X-Hubspot-Signature-V3")
				return
			}
			require.NoError(t, admit(req))

			from, to := 0, len(req.Body)
			if v.Provider == "adyen" {
				from = bytes.Index(req.Body, []byte("merchantAccount\""))
				to = from + len("merchantAccount")
			}
			for at := from; at < to; at++ {
				changed := clone(req)
				changed.Body[at] ^= 0x01
				require.Error(t, admit(changed), "byte %d of the body", at)
			}
			for name, value := range v.Headers {
				if lower := strings.ToLower(name); strings.HasSuffix(lower, "-timestamp") || strings.HasSuffix(lower, "-id") {
					changed := clone(req)
					changed.Header.Set(name, value[:len(value)-1]+string(value[len(value)-1]^0x01))
					require.Error(t, admit(changed), name)
				}
			}
			if v.URL != "" {
				req.Path += "x"
				require.ErrorContains(t, admit(req), "--public-url")
			}
		})
	}
}

func (v vector) request(t *testing.T) *webhook.Request {
	t.Helper()
	req := post(v.Body)
	req.ReceivedAt = time.Unix(v.Now, 0)
	for name, value := range v.Headers {
		req.Header.Set(name, value)
	}
	address, err := url.Parse(v.URL)
	require.NoError(t, err)
	req.Origin, req.Path, req.Query = address.Scheme+"://"+address.Host, address.EscapedPath(), address.RawQuery
	return req
}
