package webhook

import (
	"net/http"
	"strconv"
)

// HopsHeader counts the relays that an event has passed through.
const HopsHeader = "Relay-Hops"

// MaxHops is the count at which an event is taken to be in a loop, and refused.
const MaxHops = 5

// Hops returns the count in header, from 0 to [MaxHops].
func Hops(header http.Header) int {
	text := header.Get(HopsHeader)
	if text == "" {
		return 0
	}
	hops, _ := strconv.Atoi(text) // nonsense counts as none
	return min(max(hops, 0), MaxHops)
}
