// Package webhook holds the relay's basic types: request, event,
// delivery and attempt. It imports no other package of the relay.
package webhook

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// ID names a stored request, event or delivery. It is close to the time when it was made, in Unix microseconds, so a time
// range is a range of IDs. Among requests with ordered deliveries, one that was sent after another was answered has the higher ID.
type ID int64

// IDAt returns the smallest ID that a commit at t can have.
func IDAt(t time.Time) ID { return ID(t.UnixMicro()) }

// Time returns when id was committed.
func (id ID) Time() time.Time { return time.UnixMicro(int64(id)).UTC() }

const (
	requestPrefix = "req_"
	eventPrefix   = "ev_"
	idDigits      = 14
)

// Request spells id as users see a request's ID.
func (id ID) Request() string { return fmt.Sprintf("%s%0*x", requestPrefix, idDigits, int64(id)) }

// Event spells id as users see a stored event's ID.
func (id ID) Event() string { return fmt.Sprintf("%s%0*x", eventPrefix, idDigits, int64(id)) }

// Delivery spells id as a version 7 UUID, which is also the Idempotency-Key.
// The random nonce keeps keys apart between installations and after a restore.
func (id ID) Delivery(nonce int64) string {
	const version7, variant = 0x7000, 0x80
	var key uuid.UUID
	binary.BigEndian.PutUint64(key[:8], uint64(id/1000)<<16|version7|uint64(id%1000))
	binary.BigEndian.PutUint64(key[8:], uint64(nonce))
	key[8] = key[8]&0x3f | variant
	return key.String()
}

// ParseRequestID undoes [ID.Request].
func ParseRequestID(text string) (ID, bool) { return parsePrefixed(text, requestPrefix) }

// ParseEventID undoes [ID.Event].
func ParseEventID(text string) (ID, bool) { return parsePrefixed(text, eventPrefix) }

// ParseDeliveryID undoes [ID.Delivery]. A provider's UUID may parse too, so
// compare the text with [Delivery.Key] of the delivery found.
func ParseDeliveryID(text string) (ID, bool) {
	key, err := uuid.Parse(text)
	if err != nil || key.Version() != 7 {
		return 0, false
	}
	high := binary.BigEndian.Uint64(key[:8])
	return ID(high>>16*1000 + high&0xfff), true
}

func parsePrefixed(text, prefix string) (ID, bool) {
	digits, ok := strings.CutPrefix(strings.ToLower(text), prefix)
	if !ok || len(digits) != idDigits {
		return 0, false
	}
	id, err := strconv.ParseUint(digits, 16, 63)
	return ID(id), err == nil
}
