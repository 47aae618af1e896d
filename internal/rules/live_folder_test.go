package rules

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newFolderFixture watches the whole of a folder that is laid out as Kubernetes does.
func newFolderFixture(t *testing.T) *liveFixture {
	f := newLiveFixture(t)
	require.NoError(t, os.Rename(f.at("v1"), f.at("..v1")))
	f.swap("..v1")
	var err error
	f.Live, err = NewLive(f.dir, Options{})
	require.NoError(t, err)
	f.Subscribe(func(state State) { f.heard = append(f.heard, state) })
	return f
}

func (f *liveFixture) swap(version string) {
	require.NoError(f.t, os.Symlink(version, f.at("..data_tmp")))
	require.NoError(f.t, os.Rename(f.at("..data_tmp"), f.at("..data")))
}

func TestLiveSeesFilesComeAndGo(t *testing.T) {
	f := newFolderFixture(t)
	f.write(".a.yaml.swp", "draft")
	f.expect("first", 0)
	f.write("a.yaml", liveRules("added"))
	f.expect("added", 1)
	require.NoError(t, os.Rename(f.at("a.yaml"), f.at("a.yaml.off")))
	f.expect("first", 2)
	f.expect("first", 2)
	assert.Len(t, f.Current().Rules, 1)
}

func TestLiveFollowsAConfigMapWhoseKeysChange(t *testing.T) {
	f := newFolderFixture(t)
	f.write("..v2/renamed.yaml", liveRules("second"))
	f.swap("..v2")
	f.poll()
	require.NoError(t, os.Symlink("..data/renamed.yaml", f.at("renamed.yaml")))
	f.poll()
	require.NoError(t, os.Remove(f.at("rules.yaml")))
	f.expect("second", 1)
}

func TestLiveOutlastsAnEmptyFolder(t *testing.T) {
	f := newFolderFixture(t)
	require.NoError(t, os.Remove(f.at("rules.yaml")))
	f.expect("first", 1)
	assert.ErrorContains(t, f.State().Err, "has no rules")
	require.NoError(t, os.RemoveAll(f.dir))
	f.expect("first", 2)
	f.write("new.yaml", liveRules("second"))
	f.expect("second", 3)
}

func TestLivePassesOverADeployInProgress(t *testing.T) {
	f := newFolderFixture(t)
	require.NoError(t, os.Remove(f.at("rules.yaml")))
	for _, name := range []string{"a", "b", "rules"} {
		for range settlingPollsAfterLoss {
			f.poll()
		}
		f.write(name+".yaml", liveRules(name))
	}
	assert.Empty(t, f.heard)
	f.expect("a", 1)
	assert.Len(t, f.Current().Rules, 3)
}

func TestLiveSeesAFaultOfTheFolderItselfComeAndGo(t *testing.T) {
	f := newFolderFixture(t)
	require.NoError(t, os.Symlink(os.DevNull, f.at("z.yaml")))
	f.expect("first", 1)
	assert.ErrorContains(t, f.State().Err, "not a regular file")
	f.write("a.yaml", liveRules("added"))
	f.expect("first", 1)
	require.NoError(t, os.Remove(f.at("z.yaml")))
	f.expect("added", 2)
}
