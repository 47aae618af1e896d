package ingest

import (
	"errors"
	"net/http"
	"net/netip"

	"relay/internal/payload"
	"relay/internal/webhook"
)

// likelyInflated is the least room reserved for decompressing a body. A larger body gets 16 times its own size.
const likelyInflated = 256 << 10

// arrival is one request on its way in.
type arrival struct {
	w      http.ResponseWriter
	r      *http.Request
	req    *webhook.Request
	sender netip.Addr
	room   share
	// tokens has the URL's token, as it was spelled and unescaped.
	tokens []string
	// secrets are those of the source.
	secrets []webhook.Secret
	// bodyRead says that nothing of the request is left on the connection.
	bodyRead bool
}

// read fills in the request's body, if all of it comes.
func (a *arrival) read(limit int64) error {
	body, err := readBody(a.w, a.r, limit, &a.room)
	if err != nil {
		a.req.Size = max(a.req.Size, int64(len(body)))
		a.room.release()
		return err
	}
	a.req.Body, a.req.Size, a.bodyRead = body, int64(len(body)), true
	a.room.window = 0
	return nil
}

// inflate returns the body decompressed, within limit and the budget.
func (a *arrival) inflate(limit int64) ([]byte, error) {
	if len(a.req.Header["Content-Encoding"]) == 0 {
		return a.req.Body, nil
	}
	// Only a body that needs it waits for as much room as the largest may take.
	held := int64(cap(a.req.Body))
	for room := min(limit, max(likelyInflated, 16*a.req.Size)); ; room = limit {
		if err := a.room.resize(held + room); err != nil {
			return nil, err
		}
		p, err := payload.New(a.req.Header, a.req.Body, room)
		switch {
		case err == nil:
			return p.Bytes(), a.room.resize(held + int64(len(p.Bytes())))
		case !errors.Is(err, payload.ErrTooLarge):
			return nil, err
		case room == limit:
			return nil, errInflatesTooLarge
		}
	}
}
