package rules

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// liveFixture is a Live whose polls the test makes itself.
type liveFixture struct {
	*Live
	t     *testing.T
	dir   string
	heard []State
}

func liveRules(name string) string {
	return fmt.Sprintf("rules:\n- {name: %s, source: relay, to: 'http://service'}\n", name)
}

// newLiveFixture lays the files out as Kubernetes does: each is a link through the link "..data".
func newLiveFixture(t *testing.T) *liveFixture {
	t.Parallel()
	f := &liveFixture{t: t, dir: t.TempDir()}
	f.write("v1/rules.yaml", liveRules("first"))
	require.NoError(t, os.Symlink("v1", f.at("..data")))
	require.NoError(t, os.Symlink("..data/rules.yaml", f.at("rules.yaml")))
	var err error
	f.Live, err = NewLive(f.at("rules.yaml"), Options{})
	require.NoError(t, err)
	f.Subscribe(func(state State) {
		assert.Same(t, f.Current(), state.Set)
		f.heard = append(f.heard, state)
	})
	return f
}

func (f *liveFixture) at(name string) string { return filepath.Join(f.dir, name) }

func (f *liveFixture) write(name, content string) {
	require.NoError(f.t, os.MkdirAll(filepath.Dir(f.at(name)), 0o700))
	require.NoError(f.t, os.WriteFile(f.at(name), []byte(content), 0o600))
}

// expect polls more often than any change needs, and checks the rule in force and the calls so far.
func (f *liveFixture) expect(rule string, calls int) {
	f.t.Helper()
	for range 5 {
		f.poll()
	}
	require.Equal(f.t, rule, f.Current().Rules[0].Name)
	require.Len(f.t, f.heard, calls)
}

func TestLiveIgnoresARewriteOfTheSameContent(t *testing.T) {
	f := newLiveFixture(t)
	f.write("rules.yaml", liveRules("first"))
	f.expect("first", 0)
}

func TestLiveFollowsARename(t *testing.T) {
	f := newLiveFixture(t)
	f.write("rules.yaml~", liveRules("second"))
	require.NoError(t, os.Rename(f.at("rules.yaml~"), f.at("rules.yaml")))
	f.expect("second", 1)
}

func TestLiveFollowsASymlinkSwap(t *testing.T) {
	f := newLiveFixture(t)
	f.write("v2/rules.yaml", liveRules("second"))
	require.NoError(t, os.Symlink("v2", f.at("..data_tmp")))
	require.NoError(t, os.Rename(f.at("..data_tmp"), f.at("..data")))
	require.NoError(t, os.RemoveAll(f.at("v1")))
	f.expect("second", 1)
}

func TestLiveOutlastsAMissingFile(t *testing.T) {
	f := newLiveFixture(t)
	require.NoError(t, os.Remove(f.at("rules.yaml")))
	f.expect("first", 1)
	assert.ErrorIs(t, f.State().Err, os.ErrNotExist)

	f.write("rules.yaml", liveRules("first"))
	f.expect("first", 2)
	assert.NoError(t, f.State().Err)
}

func TestLivePassesOverAWriteInProgress(t *testing.T) {
	f := newLiveFixture(t)
	require.NoError(t, os.Remove(f.at("rules.yaml")))
	for _, sofar := range []string{"", "rules:\n", "rules:\n- {name: sec", liveRules("second")} {
		f.poll()
		f.write("rules.yaml", sofar)
	}
	assert.Empty(t, f.heard)
	f.expect("second", 1)
}

func TestLiveReportsABadFileOnce(t *testing.T) {
	f := newLiveFixture(t)
	loadedAt := f.State().LoadedAt
	f.write("rules.yaml", "rulez: []")
	f.expect("first", 1)
	assert.ErrorContains(t, f.heard[0].Err, `rules.yaml:1:1: unknown key "rulez"`)
	assert.Equal(t, loadedAt, f.State().LoadedAt)

	assert.Equal(t, f.State().Err, f.Reload())
	f.expect("first", 1)

	f.write("rules.yaml", "")
	f.expect("first", 2)
	f.write("rules.yaml", liveRules("mended"))
	f.expect("mended", 3)
}

func TestLiveWatchesTheFilesThatTheRulesName(t *testing.T) {
	f := newLiveFixture(t)
	f.write("rules.yaml", "rules: [{name: second, source: relay, to: '${file:url}'}]")
	f.expect("first", 1)
	f.write("url", "http://old\n")
	f.expect("second", 2)
	f.write("url", "http://new\n")
	f.expect("second", 3)
	assert.Equal(t, "new", f.Current().Destinations["second"].URL.Host)

	f.write("rules.yaml", liveRules("third"))
	f.expect("third", 4)
	f.write("url", "http://unused\n")
	f.expect("third", 4)

	f.write("rules.yaml", "destinations: {d: {url: 'https://a', tls: {ca: ca.pem}}}")
	f.expect("third", 5)
	f.write("ca.pem", "not yet")
	f.expect("third", 6)
	assert.ErrorContains(t, f.State().Err, "holds no PEM certificate")
}

func TestLiveReadsAPipeOnce(t *testing.T) {
	f := newLiveFixture(t)
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	_, err = writer.WriteString("http://piped")
	require.NoError(t, errors.Join(err, writer.Close()))
	f.write("rules.yaml", fmt.Sprintf("rules: [{name: second, source: relay, to: '${file:/dev/fd/%d}'}]", reader.Fd()))
	f.expect("second", 1)
}

func TestWatch(t *testing.T) {
	for name, interval := range map[string]time.Duration{"polls": time.Millisecond, "obeys a request": time.Hour} {
		t.Run(name, func(t *testing.T) {
			f := newLiveFixture(t)
			ctx, cancel := context.WithCancel(t.Context())
			requests, done := make(chan os.Signal), make(chan struct{})
			go func() {
				defer close(done)
				f.Watch(ctx, interval, requests)
			}()
			f.write("next", liveRules("second"))
			require.NoError(t, os.Rename(f.at("next"), f.at("rules.yaml")))
			if interval == time.Hour {
				requests <- syscall.SIGHUP
			}
			assert.Eventually(t, func() bool { return f.Current().Rule("second") != nil }, time.Minute, time.Millisecond)
			cancel()
			<-done
		})
	}
}
