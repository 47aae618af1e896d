package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/testenv/testnet"
)

// requireDelivered ends the sending, and requires one delivery for each accepted webhook.
func requireDelivered(t *testing.T, sender *relaytest.OneShotSender, service *relaytest.Service) {
	keys := sender.AwaitDelivered(service)
	require.EqualValues(t, sender.Accepted.Load(), keys)
}

func TestARestartStoresWebhooksWhileAnAttemptHangs(t *testing.T) {
	t.Parallel()
	for _, passed := range []bool{false, true} {
		t.Run(fmt.Sprint("passed socket ", passed), func(t *testing.T) {
			t.Parallel()
			testenv.EachDB(t, func(t *testing.T, dsn string) {
				service, release := relaytest.NewService(t), make(chan struct{})
				service.Handle(func(http.ResponseWriter, *http.Request) { <-release })
				answer := sync.OnceFunc(func() { close(release) })
				defer answer()
				options := relaytest.Options{DB: dsn, Rules: relaytest.OneShotRules(service), Args: []string{"--listen", fmt.Sprint("127.0.0.1:", testnet.StablePort(t))}}
				if passed {
					socket, _ := relaytest.Socket(t)
					options.Prepare = func(command *exec.Cmd) { relaytest.PassSockets(command, map[string]*os.File{"relay.socket": socket}) }
				}
				relay := relaytest.Start(t, options)
				sender := relaytest.StartOneShotSender(t, relay.URL)
				service.Await(1)

				relay.Signal(syscall.SIGTERM)
				relaytest.Until(t, "the signal to arrive", func() bool { return strings.Contains(relay.Log(), `"stopping"`) })
				sender.AwaitMore(20)
				assert.Zero(t, sender.Failed.Load(), "lost while the attempt hung")
				answer()
				relay.AwaitExit()
				relay.Restart()
				requireDelivered(t, sender, service)
				if passed {
					assert.Zero(t, sender.Failed.Load())
				}
			})
		})
	}
}

func TestOnlyTheSocketNamedAdminIsTheAdminAddress(t *testing.T) {
	t.Parallel()
	public, publicAddress := relaytest.Socket(t)
	admin, adminAddress := relaytest.Socket(t)
	relay := relaytest.Start(t, relaytest.Options{
		DB: testenv.SQLite(t), Rules: relaytest.OneShotRules(relaytest.NewService(t)),
		Prepare: func(command *exec.Cmd) {
			relaytest.PassSockets(command, map[string]*os.File{"web": public, "admin": admin})
		},
	})
	assert.Equal(t, []string{"http://" + publicAddress, "http://" + adminAddress}, []string{relay.URL, relay.Admin})
	relay.Run("status")
	relay.Stop()

	notASocket, err := os.Open(filepath.Join(relay.Dir, "rules.yaml"))
	require.NoError(t, err)
	defer notASocket.Close()
	for cause, sockets := range map[string]map[string]*os.File{"too many sockets": {"a": public, "b": admin}, "ListenStream": {"a": notASocket}} {
		command := relay.Command("serve")
		relaytest.PassSockets(command, sockets)
		output, err := command.CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(output), cause)
	}
}

// descriptorStore plays systemd's part for a unit with FileDescriptorStoreMax.
type descriptorStore struct {
	path string
	mu   sync.Mutex
	kept map[string]*os.File
	// starts counts the runs that have said that they are ready.
	starts atomic.Int64
}

func newDescriptorStore(t *testing.T) *descriptorStore {
	store := &descriptorStore{path: fmt.Sprint("@relay-test-", os.Getpid(), t.Name()), kept: map[string]*os.File{}}
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: store.path})
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		for message, control := make([]byte, 4096), make([]byte, 4096); ; {
			n, controlSize, _, _, err := socket.ReadMsgUnix(message, control)
			if err != nil {
				return
			}
			if string(message[:n]) == "READY=1" {
				store.starts.Add(1)
				continue
			}
			verb, name, _ := strings.Cut(string(message[:n]), "\nFDNAME=")
			assert.Regexp(t, `^[!-9;-~]{1,255}$`, name, "systemd's rule for names")
			store.mu.Lock()
			if parts, _ := syscall.ParseSocketControlMessage(control[:controlSize]); verb == "FDSTORE=1" && len(parts) == 1 {
				fds, _ := syscall.ParseUnixRights(&parts[0])
				store.kept[name] = os.NewFile(uintptr(fds[0]), name)
			} else if assert.Equal(t, "FDSTOREREMOVE=1", verb) {
				assert.NoError(t, store.kept[name].Close())
				delete(store.kept, name)
			}
			store.mu.Unlock()
		}
	}()
	return store
}

func (s *descriptorStore) names() (names string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.kept {
		names += name
	}
	return names
}

func TestThePackagedServiceKeepsItsSocketAndFollowsItsSetting(t *testing.T) {
	t.Parallel()
	unit, err := os.ReadFile(filepath.Join(testenv.Root(), "deploy", "linux", "relay.service"))
	require.NoError(t, err)
	require.Regexp(t, `(?m)^FileDescriptorStoreMax=[1-9]`, string(unit))

	store, service := newDescriptorStore(t), relaytest.NewService(t)
	address := fmt.Sprint("127.0.0.1:", testnet.StablePort(t))
	relay := relaytest.Start(t, relaytest.Options{
		DB: testenv.SQLite(t), Rules: relaytest.OneShotRules(service), Env: []string{"NOTIFY_SOCKET=" + store.path},
		Prepare: func(command *exec.Cmd) {
			store.mu.Lock()
			defer store.mu.Unlock()
			command.Args = append(command.Args, "--listen", address)
			relaytest.PassSockets(command, store.kept)
		},
	})
	relaytest.Until(t, "the socket to be kept", func() bool { return store.names() != "" })
	sender := relaytest.StartOneShotSender(t, relay.URL)
	for range 2 {
		sender.AwaitMore(20)
		relay.Stop()
		relay.Restart()
	}
	requireDelivered(t, sender, service)
	assert.Zero(t, sender.Failed.Load())

	relaytest.Until(t, "each run to report ready", func() bool { return store.starts.Load() == 3 })

	oldAddress, oldName := address, store.names()
	address = fmt.Sprint("127.0.0.1:", testnet.StablePort(t))
	relay.Stop()
	relay.Restart()
	assert.Equal(t, "http://"+address, relay.URL)
	relaytest.Until(t, "the new socket alone to be kept", func() bool { return store.names() != "" && !strings.Contains(store.names(), oldName) })
	_, err = net.Dial("tcp", oldAddress)
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
}
