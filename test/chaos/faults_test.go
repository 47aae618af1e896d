package chaos

import (
	"crypto/rand"
	"net/http"
	"syscall"
	"time"

	"relay/internal/testenv/relaytest"
)

// A faultKind's strike returns once the cause of the trouble is gone. Recovery is the relay's business.
type faultKind struct {
	name   string
	strike func(*cluster)
}

var nodeFaults = []faultKind{
	{"kill -9", func(c *cluster) {
		n := c.anyNode()
		c.wait(0, 100*time.Millisecond)
		n.Kill()
		n.restart()
	}},
	{"SIGTERM", func(c *cluster) {
		n := c.anyNode()
		n.Stop()
		n.restart()
	}},
	{"SIGSTOP", func(c *cluster) {
		n := c.anyNode()
		n.Signal(syscall.SIGSTOP)
		c.wait(200*time.Millisecond, 3*time.Second)
		n.Signal(syscall.SIGCONT)
	}},
	{"full disk", fillDisk},
	{"flaky destinations", func(c *cluster) {
		c.ledger.flaky.Store(true)
		c.wait(500*time.Millisecond, 1500*time.Millisecond)
		c.ledger.flaky.Store(false)
	}},
}

var postgresFaults = []faultKind{
	{"lost node", loseNode},
	{"PostgreSQL crash", func(c *cluster) {
		c.postgres.Crash()
		c.postgres.Start()
	}},
	{"cut connections", func(c *cluster) {
		link := c.anyNode().link
		link.Refuse(true)
		c.wait(0, time.Second)
		link.Refuse(false)
	}},
	{"delayed connections", func(c *cluster) {
		link := c.anyNode().link
		link.Delay(between(c.random, 5*time.Millisecond, 100*time.Millisecond))
		c.wait(500*time.Millisecond, 1500*time.Millisecond)
		link.Delay(0)
	}},
	{"lost commit answers", func(c *cluster) {
		link := c.anyNode().link
		for range 3 {
			relaytest.Until(c.t, "a commit", closed(link.Intercept("COMMIT", func() bool { return false })))
		}
	}},
}

func (c *cluster) wait(least, most time.Duration) { time.Sleep(between(c.random, least, most)) }

func closed(signal <-chan struct{}) func() bool {
	return func() bool {
		select {
		case <-signal:
			return true
		default:
			return false
		}
	}
}

// loseNode is a machine that loses power: its connections stay open and say
// nothing. A new node comes only once the others have given it up.
func loseNode(c *cluster) {
	index := c.random.IntN(len(c.nodes))
	lost, other := c.nodes[index], c.nodes[(index+1)%len(c.nodes)]
	lost.link.Silence(true)
	lost.Kill()
	relaytest.Until(c.t, "the lost node to be given up", func() bool {
		time.Sleep(250 * time.Millisecond)
		return len(relaytest.List[struct{ Nodes []struct{} }](other.Relay, "status")[0].Nodes) < len(c.nodes)
	})
	lost.link.Silence(false)
	lost.restart()
}

// fillDisk lasts until the relay has had to refuse. Large posts use up the room that is left inside the database's files.
func fillDisk(c *cluster) {
	n := c.anyNode()
	var free func()
	if c.postgres != nil {
		free = c.postgres.Fill()
	} else {
		free = c.disk.Fill(n.Relay)
	}
	filler := make([]byte, 4<<20)
	_, _ = rand.Read(filler) // it never fails
	relaytest.Until(c.t, "a 503", func() bool { return n.Post("/hooks/filler", nil, filler).Code == http.StatusServiceUnavailable })
	c.wait(200*time.Millisecond, time.Second)
	free()
}
