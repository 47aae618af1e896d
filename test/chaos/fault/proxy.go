// Package fault breaks what a relay stands on: the link to its database, a
// PostgreSQL server of the test's own, and the disk. It stays on loopback.
package fault

import (
	"bytes"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Proxy stands between a relay and PostgreSQL.
type Proxy struct {
	// DSN reaches the database through the proxy.
	DSN string

	delay            atomic.Int64
	refusing, silent atomic.Bool
	trap             atomic.Pointer[trap]
	// conns has both ends of every open link.
	conns sync.Map
}

type trap struct {
	message []byte
	spring  func() bool
	sprung  chan struct{}
}

// NewProxy forwards to the server of dsn until the test ends.
func NewProxy(t testing.TB, dsn string) *Proxy {
	t.Helper()
	address, err := url.Parse(dsn)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, options := address.Host, address.Query()
	options.Set("sslmode", "disable") // the proxy reads the answers
	address.Host, address.RawQuery = listener.Addr().String(), options.Encode()
	p := &Proxy{DSN: address.String()}
	t.Cleanup(func() {
		_ = listener.Close()
		p.Refuse(true)
		p.Silence(false)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.link(client, server)
		}
	}()
	return p
}

func (p *Proxy) link(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	p.conns.Store(client, server)
	defer p.conns.Delete(client)
	if p.refusing.Load() {
		return
	}
	go p.pump(server, client, func([]byte) bool { return true })
	p.pump(client, server, p.passes)
}

func (p *Proxy) pump(to, from net.Conn, passes func([]byte) bool) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		for p.silent.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		if err != nil || !passes(buffer[:n]) {
			return
		}
		time.Sleep(time.Duration(p.delay.Load()))
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (p *Proxy) passes(answer []byte) bool {
	trap := p.trap.Load()
	if trap == nil || !bytes.Contains(answer, trap.message) || !p.trap.CompareAndSwap(trap, nil) {
		return true
	}
	defer close(trap.sprung)
	return trap.spring()
}

// Intercept calls spring when the server next reports that it has done a
// command, such as BEGIN or COMMIT. If spring returns false, the link is cut and
// the relay never hears. The channel closes once that has happened.
func (p *Proxy) Intercept(command string, spring func() (pass bool)) <-chan struct{} {
	commandComplete := append([]byte{'C', 0, 0, 0, byte(len(command) + 5)}, command+"\x00"...)
	return p.InterceptData(commandComplete, spring)
}

// InterceptData is Intercept for the next answer that holds data. Only that link waits for spring.
func (p *Proxy) InterceptData(data []byte, spring func() (pass bool)) <-chan struct{} {
	next := &trap{data, spring, make(chan struct{})}
	p.trap.Store(next)
	return next.sprung
}

// Cut closes every open link.
func (p *Proxy) Cut() {
	p.conns.Range(func(client, server any) bool {
		_ = client.(net.Conn).Close()
		_ = server.(net.Conn).Close()
		return true
	})
}

// Refuse, while on, cuts every link and each new one.
func (p *Proxy) Refuse(on bool) {
	if p.refusing.Store(on); on {
		p.Cut()
	}
}

// Silence, while on, lets nothing through, not even the end of a connection.
func (p *Proxy) Silence(on bool) { p.silent.Store(on) }

// Delay holds everything up by wait, in each direction.
func (p *Proxy) Delay(wait time.Duration) { p.delay.Store(int64(wait)) }
