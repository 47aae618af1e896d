package schedule

import (
	"encoding/binary"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Fitness says how well a node can deliver to a destination.
type Fitness int64

// The degrees of fitness.
const (
	// Unable is a node that is stopping, or lacks the destination in its rules.
	Unable Fitness = iota
	// SlowLink is a node whose link to the database is [Slow].
	SlowLink
	// Fit is any other node.
	Fit
)

// Owner is a node that admits a destination's deliveries, or offers to.
type Owner struct {
	Node    int64
	Fitness Fitness
}

// Displaces reports whether o should take a destination from a living owner.
// Between equally fit nodes a hash decides, which spreads destinations evenly and moves few when a node comes or goes.
func (o Owner) Displaces(current Owner, destination string) bool {
	rank := func(node int64) uint64 {
		return xxhash.Sum64(binary.BigEndian.AppendUint64([]byte(destination), uint64(node)))
	}
	return o.Fitness > current.Fitness || o.Fitness == current.Fitness && o.Fitness != Unable && rank(o.Node) > rank(current.Node)
}

// Slow reports whether a node should leave its work to the others. own is its round trip to the database, and best the shortest of theirs.
func Slow(own, best time.Duration) bool { return own > 30*time.Millisecond && own > 4*best }
